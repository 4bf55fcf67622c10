"""The table of quant_lightning_indexer cases that drives every backend."""

import functools
import re

import ascend_attention as aa
from ascend_attention.samples import quant_lightning_indexer as samples
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.quant_lightning_indexer import DTYPE_COLUMNS
from ascend_attention.samples.record import FP8, FP32
from ops.lightning_indexer import cases as indexer
from ops.lightning_indexer.cases import RAGGED, Case
from support.backends import assert_same


class QuantCase(samples.Case):
    @functools.cached_property
    def expected(self):
        return aa.reference.quant_lightning_indexer(**self.inputs())

    def check(self, indexer=aa.quant_lightning_indexer):
        assert_same(indexer(**self.inputs()), self.expected)


QUANT_CASES = {
    **{name: QuantCase(case) for name, case in indexer.CASES.items() if not re.search(" weights$|values", name)},
    **{str(dtypes): QuantCase(Case([(3, 600)], 64, PAGED), dtypes) for dtypes in DTYPE_COLUMNS},
    **{f"k of {k} with two key heads": QuantCase(Case([(1, 8900)], k, key_heads=2, width=16)) for k in (6144, 8192)},
    "fp32 scales of grouped key heads": QuantCase(Case(RAGGED, 60, PAGED, key_heads=3), (FP32, FP32, FP32)),
    **{
        f"fp32 scales on pages of {size}": QuantCase(Case([(2, 700)], 60, PAGED, page_size=size), (FP32,) * 3)
        for size in (4, 8)
    },
    "k of 8192 on pages of 8": QuantCase(Case([(1, 8900)], 8192, PAGED, width=16, page_size=8)),
    "many short pieces for each core": QuantCase(Case([(1 + i % 6, 3 + i % 40) for i in range(500)], 8, PAGED)),
}

# Not every chip has fp8. Only the way to the scores differs, so these leave out most of the schedule's cases.
FP8_CASES = {
    **{
        name: QuantCase(case, (FP32,) * 3, FP8)
        for name, case in indexer.CASES.items()
        if re.search("ND with|heads|width|DeepSeek|pages of (2|128)|causal window", name)
    },
    **{str(dtypes): QuantCase(Case([(3, 600)], 64, PAGED), dtypes, FP8) for dtypes in DTYPE_COLUMNS[::5]},
}
