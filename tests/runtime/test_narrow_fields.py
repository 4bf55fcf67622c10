"""Shapes at which an instruction's narrow fields are fullest. C++ would cut a larger value short without a word."""

import pytest
import torch

from ascend_attention.samples.batches import PAGED
from ops.int8_attention import cases as attention_cases
from ops.lightning_indexer import cases as indexer_cases
from ops.quant_lightning_indexer.cases import QuantCase
from ops.quantize.cases import QuantizeCase
from ops.set_rows.cases import SetRowsCase
from ops.sparse_flash_attention import cases as sparse_cases
from ops.uniform_causal_attention.cases import MeanCase
from ops.w8a8_linear import cases as linear_cases
from support.backends import running_on_cores

INT8, FP16, FP32 = torch.int8, torch.float16, torch.float32
LARGEST_PAGES = {"layouts": PAGED, "page_size": 1024}
INDEXER_CASES = {
    "most heads, width and k": indexer_cases.Case([(2, 8300)], 8192, group=64, width=256, **LARGEST_PAGES),
    "most rows and heads": indexer_cases.Case([(8, 1100)], 1, group=64, width=128, key_heads=2, **LARGEST_PAGES),
    "the longest pruned row": indexer_cases.Case([(2, 9300)], 7168, group=1, width=16, key_heads=2),
}
CASES = {
    **{f"indexer, {name}": case for name, case in INDEXER_CASES.items()},
    **{f"int8 indexer, {name}": QuantCase(case) for name, case in INDEXER_CASES.items()},
    "attention, most heads and width": attention_cases.Case([(2, 1100)], group=64, width=256, **LARGEST_PAGES),
    "attention, most lines": attention_cases.Case([(128, 520)], group=1, width=16, causal=True, mask=(FP32, "SK")),
    "attention, a mask over a full step of picks": attention_cases.Case([(1, 600)], k=513, mask=(torch.bool, "K")),
    "attention, keys 65520 elements apart": attention_cases.Case([(1, 3)], group=1, key_heads=273, width=240),
    "attention, queries 65536 elements apart": attention_cases.Case([(2, 3)], group=1, key_heads=256, width=256),
    "sparse, most heads for one core": sparse_cases.mla([(1, 600)], k=5, block=128, group=127, **LARGEST_PAGES),
    "sparse, most keys in a batch": sparse_cases.Case([(1, 1100)], k=9, block=128, width=16, shared=True),
    "linear, rows 65535 elements apart": linear_cases.Case(2, 65535, 2, FP32),
    "linear, most inputs": linear_cases.Case(2, 131071, 2, FP32),
    "linear, outputs over 65535 elements apart": linear_cases.Case(2, 1, 65700, FP32, per_output=True),
    "quantize, most rows in a tile": QuantizeCase((260, 64)),
    "quantize, rows over 65535 elements apart": QuantizeCase((3, 66000), FP16),
    "set_rows, most lines in a tile": SetRowsCase((300,), (2, 64), 200, FP32, INT8, FP16),
    "set_rows, lines over 65535 elements apart": SetRowsCase((2,), (2, 66000), 2, FP16, INT8, FP32),
    "mean, beams over 65535 elements apart": MeanCase(2, 66000),
    "mean, over 65535 beams": MeanCase(66000, 1),
}


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("name", CASES)
def test_the_result_is_right_with_full_fields(name, soc):
    with running_on_cores(soc, 1):  # Few cores take long stretches and full tiles.
        CASES[name].check()
