"""The table of lightning_indexer cases that drives every backend."""

import dataclasses
import functools
import re

from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.samples import lightning_indexer as samples
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.lightning_indexer import DTYPE_COLUMNS
from support.backends import assert_same


class Case(samples.Case):
    @functools.cached_property
    def expected(self):
        return aa.reference.lightning_indexer(**self.inputs())

    def check(self, indexer=aa.lightning_indexer):
        for actual, expected in zip(indexer(**self.inputs()), self.expected, strict=True):
            assert_same(actual, expected)

    def unordered(self, return_value=False):
        return dataclasses.replace(self, options=self.options | {"ordered": False, "return_value": return_value})


RAGGED = [(5, 1300), (0, 40), (1, 2100), (3, 0), (9, 6), (2, 513)]
# In tokens. Rows cross the end of a tile of keys, and some rows and requests have too few tokens for one key.
COMPRESSED = [(11, 2055), (0, 43), (1, 4402), (2, 3), (9, 6), (14, 14), (1, 4)]

CASES = {
    **{f"{q} with {k}": Case(RAGGED, 100, layouts=(q, k), spare_rows=2) for q, k in LAYOUT_PAIRS},
    **{
        f"{data} with {weights} weights": Case([(3, 900)], 64, dtypes=(data, weights))
        for data, weights in DTYPE_COLUMNS
    },
    **{f"{group} heads": Case([(5, 700)], 50, group=group) for group in (1, 3, 8, 13, 33, 64)},
    **{f"width {width}": Case([(5, 600)], 50, group=40, width=width) for width in (16, 80, 144, 256)},
    **{f"k of {k}": Case([(2, 2 * k + 700)], k, group=2, width=16) for k in (1, 31, 33, 2047, 2753, 4096, 5505, 8192)},
    **{f"pages of {size}": Case([(2, 2500), (1, 47)], 70, PAGED, page_size=size) for size in (2, 4, 8, 48, 128, 1024)},
    "DeepSeek decode": Case([(1, 9000)], 2048, PAGED, group=64, width=128, page_size=128),
    "DeepSeek prefill": Case([(10, 2600)], 2048, PAGED, group=64, width=128, page_size=128),
    "one row on every core": Case([(1, 50000)], 300, group=2, width=16),
    "many rows for each core": Case([(330, 1700)], 40, group=2, width=16),
    "many requests": Case([(1 + i % 3, 37 * i) for i in range(70)], 64, PAGED, group=2, width=16),
    "prefill from the start": Case([(70, 70)], 16),
    "fewer keys than k": Case([(3, 100)], 2048),
    "every key visible": Case(RAGGED, 100, PAGED, options={"sparse_mode": 0}),
    "causal window": Case([(9, 2000), (6, 3)], 64, options={"pre_tokens": 460}),
    "window on both sides": Case(
        [(40, 1100), (9, 4)], 16, options={"sparse_mode": 0, "pre_tokens": 70, "next_tokens": 3}
    ),
    "window of one key": Case([(7, 516)], 8, options={"sparse_mode": 0, "pre_tokens": 0, "next_tokens": 0}),
    "causal ignores next_tokens": Case([(7, 200)], 32, options={"next_tokens": 5}),
    "grouped key heads": Case(RAGGED, 60, key_heads=3, spare_rows=1),
    "grouped paged key heads": Case(RAGGED, 60, PAGED, key_heads=2, group=17),
    "key rows over 65535 elements apart": Case([(1, 20)], 4, key_heads=257, group=1, width=256),
    **{f"ratio 4, {q} with {k}": Case(COMPRESSED, 100, (q, k), spare_rows=2, ratio=4) for q, k in LAYOUT_PAIRS},
    **{f"ratio {r}": Case([(r + 9, 5 * r + 2), (3, 70 * r)], 20, PAGED, group=1, ratio=r) for r in (2, 3, 128)},
    "ratio 4 with every key visible": Case(COMPRESSED, 100, ("TND", "TND"), options={"sparse_mode": 0}, ratio=4),
    "DeepSeek-V4 decode": Case([(1, 9003)], 512, PAGED, group=64, width=128, page_size=128, ratio=4),
    "small pages of grouped key heads": Case([(5, 700), (2, 3)], 60, PAGED, key_heads=2, page_size=4),
    "no values": Case(RAGGED, 100, PAGED, spare_rows=3, options={"return_value": False}),
}
# The order changes only the selection, so these leave out the cases of other heads, widths and dtypes.
SELECTING = (
    "ND with|k of (1|33|2047|8192)$|pages of 2$|DeepSeek|core|many|start|fewer|visible|window|grouped key|ratio 3"
)
CASES |= {f"unordered, {name}": case.unordered() for name, case in CASES.items() if re.search(SELECTING, name)}
CASES |= {
    "unordered values": Case(RAGGED, 600, PAGED, spare_rows=3).unordered(return_value=True),
    "unordered values of whole rows": Case([(130, 1700)], 1600, group=1).unordered(return_value=True),
    "unordered, rows on both sides of k": Case([(9, 604), (2, 0), (7, 3)], 600, key_heads=2, spare_rows=2).unordered(),
    "unordered, compressed rows on both sides of k": Case([(14, 90)], 20, ratio=4).unordered(),
    **{
        f"unordered, a window of {width} for k of 64": Case(
            [(9, 700)], 64, options={"pre_tokens": width - 1}
        ).unordered()
        for width in (64, 65)
    },
    "unordered, trimmed rows of one block": Case([(3, 40000)], 2048, group=1, width=16).unordered(),
}


@st.composite
def random_cases(draw):
    key_length = st.integers(0, 70) | st.integers(500, 530) | st.integers(0, 2600)
    window = st.just(2**63 - 1) | st.integers(0, 8) | st.integers(0, 900)
    return Case(
        lengths=draw(st.lists(st.tuples(st.integers(0, 10), key_length), min_size=1, max_size=4)),
        k=draw(st.integers(1, 70) | st.integers(1, 3000)),
        layouts=draw(st.sampled_from(LAYOUT_PAIRS)),
        dtypes=draw(st.sampled_from(DTYPE_COLUMNS)),
        group=draw(st.integers(1, 12) | st.integers(1, 64)),
        key_heads=draw(st.integers(1, 2)),
        width=16 * draw(st.integers(1, 3) | st.integers(1, 16)),
        page_size=16 * draw(st.integers(1, 9)),
        spare_rows=draw(st.integers(0, 3)),
        options={"sparse_mode": draw(st.sampled_from([0, 3])), "pre_tokens": draw(window), "next_tokens": draw(window)}
        | {"ordered": draw(st.booleans()), "return_value": draw(st.booleans())},
        seed=draw(st.integers(0, 99)),
    )


def assert_distinct_and_visible(row, count, visible):
    chosen = row[:count].tolist()
    assert len(set(chosen)) == count
    assert set(chosen) <= set(visible)
    assert (row[count:] == -1).all()
