"""The table of cases that drives every backend. Inputs are small integers, so scores are exact and ties abound."""

import functools
from dataclasses import dataclass, field
from itertools import product

import torch
from hypothesis import strategies as st

import ascend_attention as aa
from backends import assert_same
from batches import LAYOUT_PAIRS, PAGED, Pages, lengths_of, pack

BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32
DTYPE_COLUMNS = [(BF16, BF16), (FP16, FP16), (BF16, FP32), (FP16, FP32)]


@dataclass(frozen=True, eq=False)
class Case:
    lengths: list  # (queries, keys) of each request
    k: int
    layouts: tuple = ("BSND", "BSND")
    dtypes: tuple = (BF16, BF16)
    group: int = 4
    key_heads: int = 1
    width: int = 32
    page_size: int = 16
    spare_rows: int = 0
    options: dict = field(default_factory=dict)
    seed: int = 0

    def inputs(self, gaussian=False):
        """Keyword arguments. Whatever no row may read is NaN, and unused page-table entries are junk."""
        generator = torch.Generator().manual_seed(self.seed)

        def draw(*shape):
            if gaussian:
                return torch.randn(shape, generator=generator)
            return torch.randint(-3, 4, shape, generator=generator).float()

        heads = self.group * self.key_heads
        query_lengths, key_lengths = (list(each) for each in zip(*self.lengths, strict=True))
        keys = [draw(length, self.key_heads, self.width) for length in key_lengths]
        query_layout, key_layout = self.layouts
        inputs = {
            "query": self._pack([draw(length, heads, self.width) for length in query_lengths], query_layout),
            "weights": self._pack([draw(length, heads) for length in query_lengths], query_layout).to(self.dtypes[1]),
            "actual_seq_lengths_query": lengths_of(query_lengths, query_layout),
            "actual_seq_lengths_key": lengths_of(key_lengths, key_layout),
        }
        if key_layout == "PA_BSND":
            pages = Pages(key_lengths, self.page_size, generator)
            inputs["key"], inputs["block_table"] = pages.cache(keys), pages.table
        else:
            inputs["key"] = self._pack(keys, key_layout)
        for name in ("query", "key"):
            inputs[name] = inputs[name].to(self.dtypes[0])
        attributes = {"layout_query": query_layout, "layout_key": key_layout, "sparse_count": self.k}
        return {**inputs, **attributes, "return_value": True, **self.options}

    def _pack(self, requests, layout):
        return pack(requests, layout, self.spare_rows)

    @functools.cached_property
    def expected(self):
        return aa.reference.lightning_indexer(**self.inputs())

    def check(self, indexer=aa.lightning_indexer):
        for actual, expected in zip(indexer(**self.inputs()), self.expected, strict=True):
            assert_same(actual, expected)


RAGGED = [(5, 1300), (0, 40), (1, 2100), (3, 0), (9, 6), (2, 513)]

CASES = {
    **{f"{q} with {k}": Case(RAGGED, 100, layouts=(q, k), spare_rows=2) for q, k in LAYOUT_PAIRS},
    **{
        f"{data} with {weights} weights": Case([(3, 900)], 64, dtypes=(data, weights))
        for data, weights in DTYPE_COLUMNS
    },
    **{f"{group} heads": Case([(5, 700)], 50, group=group) for group in (1, 3, 8, 13, 33, 64)},
    **{f"width {width}": Case([(5, 600)], 50, group=40, width=width) for width in (16, 80, 144, 256)},
    **{f"k of {k}": Case([(2, 2 * k + 700)], k, group=2, width=16) for k in (1, 31, 33, 2047, 2753, 4096, 5505, 8192)},
    **{f"pages of {size}": Case([(2, 2500), (1, 47)], 70, PAGED, page_size=size) for size in (48, 128, 1024)},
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
    "no values": Case(RAGGED, 100, PAGED, spare_rows=3, options={"return_value": False}),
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
        options={"sparse_mode": draw(st.sampled_from([0, 3])), "pre_tokens": draw(window), "next_tokens": draw(window)},
        seed=draw(st.integers(0, 99)),
    )


def assert_distinct_and_visible(row, count, visible):
    chosen = row[:count].tolist()
    assert len(set(chosen)) == count
    assert set(chosen) <= set(visible)
    assert (row[count:] == -1).all()


# Of the weights, the query scale and the key scale.
QUANT_DTYPE_COLUMNS = list(product((FP16, BF16, FP32), (FP16, FP32), (FP16, FP32)))


@dataclass(frozen=True, eq=False)
class QuantCase:
    """A case for the int8 indexer. Its scales are small multiples of powers of two, so scores stay exact."""

    case: Case
    dtypes: tuple = (FP16, FP16, FP16)

    def inputs(self, gaussian=False):
        """Whatever no row may read is 127 with a scale of NaN."""
        inputs = self.case.inputs(gaussian)
        del inputs["return_value"]
        generator = torch.Generator().manual_seed(self.case.seed)
        inputs["weights"] = inputs["weights"].to(self.dtypes[0])
        for name, dtype in zip(("query", "key"), self.dtypes[1:], strict=True):
            unused = inputs[name][..., 0].isnan()
            if gaussian:
                inputs[name], scale = aa.reference.quantize(inputs[name].nan_to_num())
            else:
                inputs[name] = inputs[name].nan_to_num().to(torch.int8)
                scale = torch.randint(1, 7, unused.shape, generator=generator) / 8
            inputs[name][unused] = 127
            inputs[f"{name}_dequant_scale"] = scale.masked_fill(unused, torch.nan).to(dtype)
        return inputs

    @functools.cached_property
    def expected(self):
        return aa.reference.quant_lightning_indexer(**self.inputs())

    def check(self, indexer=aa.quant_lightning_indexer):
        assert_same(indexer(**self.inputs()), self.expected)


QUANT_CASES = {
    **{name: QuantCase(case) for name, case in CASES.items() if not name.endswith((" weights", "no values"))},
    **{str(dtypes): QuantCase(Case([(3, 600)], 64, PAGED), dtypes) for dtypes in QUANT_DTYPE_COLUMNS},
    **{f"k of {k} with two key heads": QuantCase(Case([(1, 8900)], k, key_heads=2, width=16)) for k in (6144, 8192)},
    "fp32 scales of grouped key heads": QuantCase(Case(RAGGED, 60, PAGED, key_heads=3), (FP32, FP32, FP32)),
    "many short pieces for each core": QuantCase(Case([(1 + i % 6, 3 + i % 40) for i in range(500)], 8, PAGED)),
}
