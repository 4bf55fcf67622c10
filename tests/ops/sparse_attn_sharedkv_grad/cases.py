"""The table of sparse_attn_sharedkv_grad cases that drives every backend."""

from ascend_attention.samples.batches import DENSE
from ascend_attention.samples.record import FP16
from ascend_attention.samples.sparse_attn_sharedkv import Case
from ascend_attention.samples.sparse_attn_sharedkv_grad import turn
from support.backward_cases import BackwardCase


def case(lengths, lse_grad=False, deterministic=False, **fields):
    return BackwardCase(Case(lengths, DENSE, **fields), turn, lse_grad, deterministic)


RAGGED = [(3, 300), (0, 40), (1, 700), (2, 0), (5, 3), (2, 129)]

CASES = {
    "a window": case(RAGGED, spare_rows=1),
    "a window that looks ahead": case([(9, 30)], window=(5, 2), dtype=FP16, sinks=False),
    "all entries": case(RAGGED, ratio=4, lse_grad=True),
    "no entry yet": case([(4, 20)], ratio=128),
    "picks": case(RAGGED, ratio=4, k=150, spare_rows=1),
    "a whole prompt": case([(50, 50)], ratio=4, k=5, window=(7, 0), heads=3, width=16),
    "DeepSeek-V4's widths": case([(2, 900)], ratio=4, k=160, heads=64, width=512),
    "in order": case(RAGGED, ratio=2, deterministic=True, width=16),
}
