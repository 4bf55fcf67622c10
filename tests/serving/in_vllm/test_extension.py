"""The plugin's stand-ins in `torch.ops._C_ascend`. An operator's `default` is the simulated card's definition."""

import logging

import pytest
import torch

import ascend_attention as aa
from ascend_attention.vllm.extension import Form
from ascend_attention.vllm.stand_in import StandIn
from support.backends import assert_same
from support.vllm_engine import load_plugins

SLOTS = [9, -1, 2, 31]


@pytest.fixture(scope="module")
def extension():
    load_plugins()
    import vllm_ascend.vllm_ascend_C  # noqa: F401

    return torch.ops._C_ascend


def written(write, cache_shape, width, *options):
    rows = torch.randn(len(SLOTS), width, generator=torch.Generator().manual_seed(0)).bfloat16()
    rows[:, 3] *= 50
    cache = torch.full(cache_shape, 7, dtype=torch.uint8, device="npu")
    write(cache.view(torch.float8_e4m3fn) if options else cache, rows.npu(), torch.tensor(SLOTS).int().npu(), *options)
    assert (cache.cpu() != 7).any()
    return cache.cpu()


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("kv_compress_epilog", ((32, 1, 640), 512, 64, 2, True, 1)),
        ("indexer_compress_epilog_v2", ((4, 8, 1, 132), 128)),
    ],
)
def test_our_writes_give_the_bytes_of_the_definitions(extension, name, form):
    ours = getattr(extension, name)
    assert_same(written(ours, *form), written(ours.default, *form))


def test_a_refused_form_stays_the_vendors_and_is_logged_once(extension, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("vllm"), "propagate", True)
    keys, scales = (each.npu() for each in aa.reference.quantize(torch.randn(1, 4, 1, 128)))
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"lacks the built-in operator _C_ascend\.npu_vllm_quant_lightning"):
            extension.npu_vllm_quant_lightning_indexer(keys, keys, scales, scales, scales, return_value=True)
    (record,) = {each for each in caplog.records if each.name == "vllm.ascend_attention"}
    assert "leaves a form of the int8_indexer to vllm-ascend: return_value is True" in record.getMessage()


def test_other_parameters_are_refused_by_name(extension, monkeypatch):
    monkeypatch.setattr(extension, "compressor", StandIn("compressor", Form("compressor", lambda x, wkv: None)))
    with pytest.raises(RuntimeError, match=r"needs _C_ascend.compressor with some of wkv, x; .* has \(x, wkv, wgate, "):
        extension.compressor()


def test_the_norm_that_int8_checkpoints_use(extension):
    x, gamma = torch.randn(3, 64).bfloat16(), torch.rand(64).bfloat16()
    values, scales = (each.cpu() for each in extension.npu_rms_norm_dynamic_quant(x.npu(), gamma.npu(), epsilon=0.1))
    expected = torch.rms_norm(x.float(), [64], gamma.float(), 0.1)
    torch.testing.assert_close(scales, expected.abs().amax(-1) / 127)
    torch.testing.assert_close(values.float(), expected / scales[:, None], atol=0.501, rtol=0)
