"""The plugin in the real vLLM and vllm-ascend, on the simulated card."""

import json
import re
import sys
from importlib.metadata import version

import pytest

from ascend_attention_tools.vllm_plugin import PARTS
from support.backends import ROOT
from support.card_runner import TOOL

LOAD = "from vllm.plugins import load_general_plugins; load_general_plugins()\n"
EAGER = {"enforce_eager": True}
GRAPHS = {"compilation_config": {"cudagraph_mode": "FULL_DECODE_ONLY", "cudagraph_capture_sizes": [4]}}
BYTES = EAGER | {"additional_config": {"enable_sparse_li_c8": True, "enable_sparse_sfa_c8": True}}
PLAIN = {"AaLightningIndexer", "IndexedFlashAttention"}
PACKED = {"Int8LightningIndexer", "AaKvQuantSparseFlashAttention"}
V4 = {"AaCompressor", "Int8LightningIndexer", "AaSparseAttnSharedkv"}
# The chip, the model, vLLM's options, the tests, and our kernels that they must reach.
ENGINES = {
    "V3.2 with graphs": ("ascend910b", "deepseek_v32", {}, ["backend", "generate"], PLAIN),
    "V3.2 with int8 caches": ("ascend910b", "deepseek_v32", BYTES, ["backend", "generate"], PACKED),
    "V3.2 with fp8 caches": ("ascend950", "deepseek_v32", BYTES | {"quantization": "ascend"}, ["backend"], PACKED),
    "GLM": ("ascend910b", "glm_moe_dsa", EAGER, ["generate"], PLAIN),
    "V4 with graphs": ("ascend910b", "deepseek_v4", GRAPHS | {"block_size": 32}, ["deepseek_v4"], V4),
    "V4 on the 950": (
        "ascend950",
        "deepseek_v4",
        EAGER | {"block_size": 128},
        ["deepseek_v4", "extension"],
        V4 | {"AaSetPackedRows", "SetRows"},
    ),
}


@pytest.fixture
def run(card, tmp_path):
    def run(*arguments, flags=(), **variables):
        offline = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1"}
        # vllm-ascend writes logs and caches below the home folder.
        settings = {"HOME": str(tmp_path), "VLLM_ENABLE_V1_MULTIPROCESSING": "0", "ASCEND_ATTENTION_VLLM": "1"}
        command = [*TOOL, "simulate", *flags, "--", sys.executable, *arguments]
        result = card.start(*command, cwd=tmp_path, env=offline | settings | variables)
        return result.returncode, result.stdout + result.stderr

    return run


def test_the_extras_left_the_pins_alone():
    assert (version("torch").partition("+")[0], version("transformers")) == ("2.10.0", "5.14.1")


@pytest.mark.parametrize("name", ENGINES)
def test_an_engine(run, name):
    soc, kind, options, tests, kernels = ENGINES[name]
    files = [ROOT / f"tests/serving/in_vllm/test_{each}.py" for each in tests]
    arguments = ["-m", "pytest", "-qs", "-p", "no:cacheprovider", *files]
    status, printed = run(*arguments, flags=["--summary", "--soc", soc], KIND=kind, OPTIONS=json.dumps(options))
    assert status == 0, printed
    assert printed.count(f"replaces these in vllm-ascend 0.23.0: {', '.join(PARTS)}") == 1
    assert "leaves a form of the fp8_writes" not in printed  # The simulated card would answer it.
    assert set(re.findall(r"^(\w+) +\d+ +[\d.]+$", printed, re.MULTILINE)) == kernels


def test_a_subset_leaves_the_rest_to_the_vendor(run):
    script = """
import sys, types, torch
assert "vllm_ascend.vllm_ascend_C" not in sys.modules
from vllm_ascend.device.device_op import DeviceOperator as D
from vllm_ascend.utils import enable_custom_op
enable_custom_op()
assert not hasattr(D.execute_sparse_flash_attention_process, "__wrapped__")
assert isinstance(torch.ops._C_ascend.compressor, type(torch.ops.aten.add))
one = torch.ones(1).int().npu()
given = types.SimpleNamespace(enable_sparse_sfa_c8=False, use_torch_npu_lightning_indexer=False)
given.block_table = one[None] - 1
query, keys = torch.ones(1, 8, 128).half().npu(), torch.ones(1, 128, 1, 128).half().npu()
D.indexer_select_post_process(given, query, None, None, query[..., 0], [keys] * 3, given, one, one, False, False)
"""
    _, printed = run("-c", LOAD + script, ASCEND_ATTENTION_VLLM="int8_indexer")
    assert "vllm-ascend 0.23.0: int8_indexer\n" in printed
    assert "lacks the built-in operator _C_ascend.npu_lightning_indexer" in printed


def test_another_signature_is_refused_by_name_and_nothing_is_replaced(run):
    script = """
import vllm_ascend.ops
from vllm_ascend.device.device_op import DeviceOperator as D
from ascend_attention_tools.vllm_plugin import register
D.execute_sparse_flash_attention_process = staticmethod(lambda sfa_impl, query: None)
try:
    register()
finally:
    print("replaced:", hasattr(D.indexer_select_post_process, "__wrapped__"))
"""
    status, printed = run("-c", script)
    assert status == 1 and "replaced: False" in printed
    assert re.search(r"needs DeviceOperator.execute_sparse.*; vllm-ascend 0.23.0 has \(sfa_impl, query\)", printed)


def test_doctor_reports_it(run):
    _, printed = run(*TOOL[1:], "doctor", ASCEND_ATTENTION_VLLM="attention")
    assert re.search("vLLM plugin +ok +replaces these in vllm-ascend 0.23.0: attention\n", printed)
