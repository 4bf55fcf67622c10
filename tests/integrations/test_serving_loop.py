import runpy

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.compare import indexer_mismatch, quant_indexer_mismatch
from ascend_attention.reference.sparse_bounds import sparse_bounds
from support.backends import EACH_KIND, LEVELS, ROOT, SOCS, assert_same, running_on

EXAMPLE = runpy.run_path(str(ROOT / "examples/serving_loop.py"))


class CheckedOperators:
    """Holds each call against the reference. Arguments go by keyword only."""

    def set_rows(self, **inputs):
        expected = {name: each.clone() for name, each in inputs.items()}
        aa.reference.set_rows(**expected)
        aa.set_rows(**inputs)
        for name in {"dst", "scales"} & inputs.keys():
            assert_same(inputs[name].nan_to_num(99), expected[name].nan_to_num(99))

    def quantize(self, **inputs):
        result = aa.quantize(**inputs)
        for pair in zip(result, aa.reference.quantize(**inputs), strict=True):
            assert_same(*pair)
        return result

    def lightning_indexer(self, **inputs):
        result = aa.lightning_indexer(**inputs)
        assert not inputs["weights"].is_contiguous()
        assert indexer_mismatch(result.sparse_indices, inputs) is None
        return result

    def quant_lightning_indexer(self, **inputs):
        indices = aa.quant_lightning_indexer(**inputs)
        assert inputs["key_dequant_scale"].storage_offset() > 0
        assert quant_indexer_mismatch(indices, inputs) is None
        return indices

    def sparse_flash_attention(self, **inputs):
        result = aa.sparse_flash_attention(**inputs)
        assert sparse_bounds(inputs).mismatch(result) is None
        return result


@pytest.mark.parametrize("backend", [LEVELS[-1], *SOCS[::2]])
@pytest.mark.parametrize("int8_indexer", [False, True], ids=["16-bit", "int8"])
def test_every_call_matches_the_reference(int8_indexer, backend):
    requests, sparse_count = EXAMPLE["random_requests"](), 16
    with running_on(backend):
        outputs = EXAMPLE["serve"](EXAMPLE["Layer"](sparse_count, int8_indexer, CheckedOperators()), requests)
    for out, tokens in zip(outputs, requests, strict=True):
        is_dense = torch.isclose(out.float(), EXAMPLE["dense_attention"](tokens), atol=5e-3).flatten(1).all(1)
        assert is_dense[:sparse_count].all()
        assert not is_dense[2 * sparse_count - 4 :].any()


@pytest.mark.parametrize("backend", EACH_KIND)
def test_it_is_dense_attention_when_k_covers_the_context(backend, capsys):
    with running_on(backend):
        EXAMPLE["main"]()
    assert capsys.readouterr().out.count("match dense attention") == 2
