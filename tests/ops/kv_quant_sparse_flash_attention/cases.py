"""The table of kv_quant_sparse_flash_attention cases that drives every backend."""

import functools

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.reference.sparse_bounds import packed_bounds
from ascend_attention.samples import kv_quant_sparse_flash_attention as samples
from ascend_attention.samples import sparse_flash_attention as sparse
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.record import FP8, FP16, INT8
from ops.sparse_flash_attention.cases import NOT_CAUSAL, RAGGED, SHORT


class Case(samples.Case):
    @functools.cached_property
    def bounds(self):
        with use_threads(1):
            return packed_bounds(self.inputs())

    def check(self, attention=None):
        mismatch = self.bounds.mismatch((attention or aa.kv_quant_sparse_flash_attention)(**self.inputs()))
        assert mismatch is None, mismatch


def case(lengths, layouts=PAGED, cache_dtype=INT8, **fields):
    return Case(sparse.Case(lengths, layouts, **fields), cache_dtype)


CASES = {
    "one key": case([(1, 1)], k=2, group=1),
    **{f"{q} with {k}": case(RAGGED, (q, k), k=100, spare_rows=1, sinks=True) for q, k in LAYOUT_PAIRS},
    **{f"{heads} heads": case([(2, 400)], k=300, group=heads) for heads in (1, 7, 16, 128)},
    "fp16": case(SHORT, k=150, dtype=FP16, options=NOT_CAUSAL),
    "decode": case([(1, 3000)], k=2048, group=16, page_size=128),
    "blocks": case([(2, 333)], k=9, block=16, page_size=48),
    "pages of 2": case(SHORT, page_size=2),
    "a window": case([(6, 200)], k=150, options={"pre_tokens": 70, "return_softmax_lse": False}),
}
FP8_CASES = {
    "fp8": case(RAGGED, cache_dtype=FP8, k=100, sinks=True),
    "fp8 under fp16": case([(1, 900)], cache_dtype=FP8, k=700, group=16, dtype=FP16),
}
