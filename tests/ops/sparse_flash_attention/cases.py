"""The table of sparse_flash_attention cases that drives every backend."""

import functools

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.reference.sparse_bounds import sparse_bounds
from ascend_attention.samples import sparse_flash_attention as samples
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.record import BF16, FP16
from ascend_attention.samples.sparse_flash_attention import LATENT


class Case(samples.Case):
    @functools.cached_property
    def bounds(self):
        with use_threads(1):
            return sparse_bounds(self.inputs(), random_values=not self.shared)

    def check(self, attention=aa.sparse_flash_attention):
        mismatch = self.bounds.mismatch(attention(**self.inputs()))
        assert mismatch is None, mismatch


RAGGED = [(3, 300), (0, 40), (1, 700), (2, 0), (5, 3), (2, 129)]
SHORT = [(3, 400), (2, 33)]
NOT_CAUSAL = {"sparse_mode": 0}
mla = functools.partial(Case, width=LATENT, group=16, shared=True)

CASES = {
    "one key": Case([(1, 1)], k=2, group=1),
    "one tile": Case([(1, 64)], k=16, group=16, dtype=FP16),
    **{f"{q} with {k}": Case(RAGGED, (q, k), k=100, key_heads=2, spare_rows=2) for q, k in LAYOUT_PAIRS},
    **{f"MLA {q} with {k}": mla(RAGGED, (q, k), group=4, spare_rows=1) for q, k in LAYOUT_PAIRS},
    **{
        f"not causal {q} with {k}": Case(RAGGED, (q, k), key_heads=3, dtype=FP16, spare_rows=1, options=NOT_CAUSAL)
        for q, k in LAYOUT_PAIRS
    },
    **{f"groups of {group}": Case([(2, 300)], k=150, group=group, key_heads=2) for group in (1, 3, 13, 64, 65, 128)},
    **{f"width {width}": Case(SHORT, k=150, width=width, group=5) for width in (16, 48, 64, 80, 128, 144, 256)},
    "the widest group": Case([(1, 400)], k=300, width=256, group=128, dtype=FP16),
    **{f"MLA with {heads} heads": mla([(2, 400)], PAGED, k=150, group=heads) for heads in (1, 7, 16, 33, 64, 128)},
    **{f"MLA without rope, {heads} heads": mla(SHORT, PAGED, k=150, group=heads, rope=False) for heads in (3, 64)},
    "MLA in fp16": mla(SHORT, PAGED, k=150, dtype=FP16),
    **{f"MLA with values of their own, {t}": mla(SHORT, PAGED, k=150, shared=False, dtype=t) for t in (BF16, FP16)},
    "MLA decode": mla([(1, 3000)], PAGED, k=2048, page_size=128),
    "MLA with 128 heads on every core": mla([(1, 1200)], PAGED, k=1100, group=128, shared=False, sinks=True),
    "value is key": Case(SHORT, key_heads=2, shared=True),
    **{f"k of {k}": Case([(2, 2500)], group=8, k=k) for k in (1, 63, 65, 129, 513, 2048)},
    "one row on every core": Case([(1, 9000)], k=8192, width=16, spread=1),
    "k covers the context": Case([(20, 20), (2, 130)], PAGED, k=160),
    "more queries than keys": Case([(30, 9)], k=12),
    "many requests": Case([(1 + i % 2, 7 * i) for i in range(50)], PAGED, width=16, k=20),
    **{f"pages of {size}": Case([(2, 2500), (3, 47)], PAGED, page_size=size, key_heads=3) for size in (48, 128, 1024)},
    **{f"pages of {size}": Case([(2, 700), (3, 47)], PAGED, page_size=size, key_heads=2) for size in (2, 4, 8)},
    "key rows over 65535 elements apart": Case([(1, 6)], k=4, key_heads=257, group=1, width=256),
    **{
        f"blocks of {size}": Case([(3, 901), (2, 33)], PAGED, k=600 // size, block=size, page_size=128, key_heads=2)
        for size in (2, 16, 64, 128)
    },
    **{f"blocks in {q} with {k}": Case(RAGGED, (q, k), k=30, block=8, spare_rows=1) for q, k in LAYOUT_PAIRS},
    "blocks cut by causality": Case([(21, 37)], k=4, block=16),
    "blocks cut by the length": Case([(2, 37), (1, 130)], k=5, block=32, options=NOT_CAUSAL),
    "MLA in blocks": mla([(2, 333)], PAGED, k=9, block=16, page_size=48, shared=False),
    **{f"sinks {q} with {k}": Case(RAGGED, (q, k), key_heads=2, group=3, sinks=True) for q, k in LAYOUT_PAIRS},
    "sinks of a split row": Case([(1, 5000)], k=4096, group=8, sinks=True, dtype=FP16),
    "a window": Case([(6, 200)], PAGED, k=150, options={"pre_tokens": 70}),
    "a window on both sides": Case([(9, 90)], k=30, block=4, options=NOT_CAUSAL | {"pre_tokens": 5, "next_tokens": 2}),
    **{
        f"spread of {spread}, {dtype}": Case([(2, 900)], k=700, group=4, spread=spread, dtype=dtype)
        for spread in (0.3, 30, 3000)
        for dtype in (BF16, FP16)
    },
    "a prefill whose rows read in place": Case([(100, 300)], PAGED, k=150, width=16),
    "a prefill whose rows share a union": Case([(100, 3000)], PAGED, k=150, width=16, reach=200, sinks=True),
    "negative scale": Case(SHORT, sinks=True, options={"scale_value": -0.4}),
    "scale of 0": Case(SHORT, options={"scale_value": 0.0}),
    "no statistics": Case(RAGGED, PAGED, spare_rows=3, options={"return_softmax_lse": False}),
}

# For two cube cores, each of which then takes groups of rows.
MIXED = [(1, 500), (19, 2100), (0, 9), (1, 40), (1, 0), (7, 5), (11, 300)]
GROUP_CASES = {
    **{
        f"{q} with {k}": Case(MIXED, (q, k), k=130, reach=170, key_heads=2, group=6, spare_rows=2, sinks=True)
        for q, k in LAYOUT_PAIRS
    },
    **{f"MLA with {heads} heads": mla([(9, 200)], PAGED, k=130, group=heads, sinks=True) for heads in (2, 48, 64)},
    "MLA with values of their own": mla([(7, 200)], PAGED, k=130, shared=False, dtype=FP16),
    "MLA in long steps": mla([(14, 1681)], PAGED, k=1030, page_size=48),  # 657 keys just overflow a buffer.
    "MLA with a union in long steps": mla([(14, 5000)], PAGED, k=1030, reach=1100),
    "128 heads in long steps": mla([(6, 2100)], PAGED, k=1700, group=128, sinks=True),
    "a union of several parts": Case([(8, 70000)], k=2048, reach=2500, width=16),
    "picks with little in common": Case([(9, 9000)], k=100, group=64),
    "several waves": Case([(70, 70)], k=64, width=144),
    "a window": Case([(20, 1900)], PAGED, k=1500, options={"pre_tokens": 700}),
    "a window that hides all picks of some rows": Case([(20, 300)], k=64, reach=64, options={"pre_tokens": 3}),
    "not causal": Case([(9, 130)], k=100, options=NOT_CAUSAL | {"scale_value": -0.4, "return_softmax_lse": False}),
    "pages of 2": Case([(9, 130)], PAGED, k=100, page_size=2),
    "few rows in a large batch": Case([(2, 900)], PAGED, k=600, spare_rows=20),
}
