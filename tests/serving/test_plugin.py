"""The plugin in the real vLLM and vllm-ascend, on the simulated card."""

import json
import re
import sys
from importlib.metadata import version

import pytest

from support.backends import ROOT
from support.card_runner import TOOL

LOAD = "from vllm.plugins import load_general_plugins; load_general_plugins()\n"
# The model, vLLM's options, the tests, and our kernels that they must reach.
ENGINES = {
    "V3.2 with graphs": ("deepseek_v32", {}, "", "AaLightningIndexer"),
    "V3.2 with the int8 indexer": (
        "deepseek_v32",
        {"enforce_eager": True, "additional_config": {"enable_sparse_li_c8": True}},
        "test_backend.py",
        "Int8LightningIndexer",
    ),
    "GLM": ("glm_moe_dsa", {"enforce_eager": True}, "test_generate.py", "AaLightningIndexer"),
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
    kind, options, tests, indexer = ENGINES[name]
    arguments = ["-m", "pytest", "-qs", "-p", "no:cacheprovider", ROOT / "tests/serving/in_vllm" / tests]
    status, printed = run(*arguments, flags=["--summary"], KIND=kind, OPTIONS=json.dumps(options))
    assert status == 0, printed
    assert printed.count("replaces these in vllm-ascend 0.23.0: indexer, int8_indexer, attention") == 1
    assert set(re.findall(r"^(\w+) +\d+ +[\d.]+$", printed, re.MULTILINE)) == {indexer, "IndexedFlashAttention"}


def test_a_subset_leaves_the_rest_to_the_vendor(run):
    script = """
import types, torch
from vllm_ascend.device.device_op import DeviceOperator as D
from vllm_ascend.utils import enable_custom_op
enable_custom_op()
assert not hasattr(D.execute_sparse_flash_attention_process, "__wrapped__")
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
