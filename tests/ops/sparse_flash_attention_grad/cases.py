"""The table of sparse_flash_attention_grad cases that drives every backend."""

import functools

from ascend_attention.samples.batches import DENSE
from ascend_attention.samples.record import BF16, FP16
from ascend_attention.samples.sparse_flash_attention import LATENT, Case
from ascend_attention.samples.sparse_flash_attention_grad import PACKED, turn
from support.backward_cases import BackwardCase


def case(*positional, lse_grad=False, deterministic=False, **fields):
    return BackwardCase(Case(*positional, **fields), turn, lse_grad, deterministic)


mla = functools.partial(case, width=LATENT, group=16, shared=True)
RAGGED = [(3, 300), (0, 40), (1, 400), (2, 0), (5, 3), (2, 129)]
SHORT = [(3, 200), (2, 33)]

CASES = {
    "two keys": case([(1, 2)], k=3, group=1),
    **{f"ragged {each[0]}": case(RAGGED, each, k=100, key_heads=2, spare_rows=2) for each in (DENSE, PACKED)},
    "ragged MLA": mla(RAGGED, PACKED, group=4, spare_rows=1, sinks=True, lse_grad=True),
    "not causal": case(RAGGED, key_heads=3, dtype=FP16, options={"sparse_mode": 0}),
    "a window": case(SHORT, k=150, options={"sparse_mode": 0, "pre_tokens": 20, "next_tokens": 1}),
    **{f"groups of {group}": case([(2, 300)], k=280, group=group) for group in (1, 3, 17, 65, 128)},
    **{f"width {width}": case(SHORT, k=70, width=width, group=5) for width in (16, 80, 144, 256)},
    "value is key": case(SHORT, key_heads=2, shared=True, width=144),
    "MLA with 128 heads": mla([(2, 300)], k=270, group=128),
    "MLA without rope": mla(SHORT, k=70, group=3, rope=False),
    **{f"MLA with values of their own, {t}": mla(SHORT, k=70, shared=False, dtype=t) for t in (BF16, FP16)},
    **{f"blocks of {size}": case([(3, 700)], k=600 // size, block=size) for size in (4, 128)},
    "a list longer than the CPU takes at once": case([(2, 2600)], k=2500, width=16, spread=1),
    "more rows than cores": case([(70, 90)], k=40, width=16, lse_grad=True),
    "empty lists": case(SHORT, k=0),
    "no keys": case([(2, 0)]),
    "no rows": case([(0, 20)]),
    "a negative scale": case(SHORT, options={"scale_value": -0.4}),
    "peaked": case(SHORT, k=150, spread=30, sinks=True),
    "in order": case([(30, 90), (4, 400)], PACKED, k=300, width=16, key_heads=2, deterministic=True),
    "MLA in order": mla(RAGGED, group=4, deterministic=True),
}

# Each with a chip and a number of cube cores.
MUTATION_RUNS = [
    ("ascend910b", case([(4, 300), (2, 0)], k=290, width=80, lse_grad=True), 1),
    ("ascend910b", case([(9, 40)], k=30, width=16, deterministic=True), 5),
    ("ascend910b", mla([(2, 40)], k=30, group=2), 1),
    ("ascend950", case([(5, 40)], k=30, width=16, deterministic=True), 2),
]
