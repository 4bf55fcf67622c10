"""The cases that reach the synchronisation of joined and packed keys: each with a chip and a number of cube cores."""

from ascend_attention.samples.record import FP8
from ops.kv_quant_sparse_flash_attention.cases import case as packed
from ops.sparse_attn_sharedkv.cases import Case

JOINED_AND_PACKED_RUNS = [
    ("ascend910b", Case([(20, 150)], ratio=4, width=16), 1),
    ("ascend910b", Case([(7, 60)], ratio=4, k=40, width=16, sinks=False), 1),
    ("ascend910b", packed([(2, 500)], k=400), 1),
    ("ascend950", Case([(7, 60)], ratio=128, k=9, width=16), 1),
    ("ascend950", Case([(7, 60)], ratio=4, k=40, dtype=FP8), 1),
]
