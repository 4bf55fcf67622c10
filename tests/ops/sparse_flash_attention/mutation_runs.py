"""The cases that reach the synchronisation of groups, merges and long steps, each with its chip and cube cores."""

from ops.sparse_flash_attention.cases import Case, mla

IN_PLACE = Case([(1, 30), (19, 130)], k=100, width=16, sinks=True)
UNION = Case([(7, 9000), (1, 30)], k=130, reach=140, width=16)
TWO_MERGES = Case([(1, 3100)] * 2, k=3072, group=40, width=16)
LONG_STEPS = mla([(4, 800)], k=790, group=96)
SHORT_STEPS = mla([(3, 800)], k=790, group=96)
GROUP_RUNS = [
    ("ascend910b", TWO_MERGES, 3),
    ("ascend910b", IN_PLACE, 1),
    ("ascend910b", UNION, 1),
    ("ascend950", IN_PLACE, 1),
    ("ascend910b", LONG_STEPS, 1),
    ("ascend910b", SHORT_STEPS, 1),
]
