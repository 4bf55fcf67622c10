"""The sample calls of `lightning_indexer`."""

from dataclasses import dataclass, field
from typing import Any

import torch

from ascend_attention import workloads
from ascend_attention.samples.batches import (
    DENSE,
    PAGED,
    Lengths,
    Pages,
    Requests,
    lengths_of,
    pack,
    small_lengths,
)
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FP16, FP32, Inputs, Samples

DTYPE_COLUMNS = [(BF16, BF16), (FP16, FP16), (BF16, FP32), (FP16, FP32)]


@dataclass(frozen=True, eq=False)
class Case:
    """Its inputs are small integers, so scores are exact and ties abound."""

    lengths: Lengths
    k: int
    layouts: tuple[str, str] = DENSE
    dtypes: tuple[torch.dtype, torch.dtype] = (BF16, BF16)
    group: int = 4
    key_heads: int = 1
    width: int = 32
    page_size: int = 16
    spare_rows: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    ratio: int = 1
    """The key lengths count tokens, and a request has a key for each so many."""

    def inputs(self, gaussian: bool = False) -> Inputs:
        """Keyword arguments. Whatever no row may read is NaN, and unused page-table entries are junk."""
        generator = torch.Generator().manual_seed(self.seed)

        def draw(*shape: int) -> torch.Tensor:
            if gaussian:
                return torch.randn(shape, generator=generator)
            return torch.randint(-3, 4, shape, generator=generator).float()

        heads = self.group * self.key_heads
        query_lengths, key_lengths = (list(each) for each in zip(*self.lengths, strict=True))
        keys = [draw(length // self.ratio, self.key_heads, self.width) for length in key_lengths]
        query_layout, key_layout = self.layouts
        inputs = {
            "query": self._pack([draw(length, heads, self.width) for length in query_lengths], query_layout),
            "weights": self._pack([draw(length, heads) for length in query_lengths], query_layout).to(self.dtypes[1]),
            "actual_seq_lengths_query": lengths_of(query_lengths, query_layout),
            "actual_seq_lengths_key": lengths_of(key_lengths, key_layout),
        }
        if key_layout == "PA_BSND":
            pages = Pages(list(map(len, keys)), self.page_size, generator)
            inputs["key"], inputs["block_table"] = pages.cache(keys), pages.table
        else:
            inputs["key"] = self._pack(keys, key_layout)
        for name in ("query", "key"):
            inputs[name] = inputs[name].to(self.dtypes[0])
        attributes = {"layout_query": query_layout, "layout_key": key_layout, "sparse_count": self.k}
        if self.ratio != 1:
            attributes["cmp_ratio"] = self.ratio
        return {**inputs, **attributes, "return_value": True, **self.options}

    def _pack(self, requests: Requests, layout: str) -> torch.Tensor:
        return pack(requests, layout, self.spare_rows)


def _sized(sparse_count: int, unordered: bool, **sizes: Any) -> Inputs:
    return workloads.indexer_inputs(**sizes) | selection(sparse_count, unordered)


def selection(sparse_count: int, unordered: bool) -> Inputs:
    """The vendor's operator has no `ordered`, so the default is left out."""
    return {"sparse_count": sparse_count} | ({"ordered": False} if unordered else {})


def small_case(size: int, layouts: tuple[str, str], ratio: int = 1, **options: Any) -> Case:
    return Case(small_lengths(size), 9, layouts, key_heads=2, options=options, ratio=ratio)


def _with_int64(inputs: Inputs) -> Inputs:
    return {name: each.long() if getattr(each, "dtype", None) == torch.int32 else each for name, each in inputs.items()}


def random_case(dice: Dice) -> Case:
    batch, dtypes = dice.batch(64, 80), dice.choice(DTYPE_COLUMNS)
    window, ratio = dice.window(), dice.one_of(1, 1, 1, 4, dice.size(2, 128))
    if ratio > 1:
        window = {"sparse_mode": window["sparse_mode"]}
        batch["lengths"] = [(rows, keys * ratio + dice.randrange(ratio)) for rows, keys in batch["lengths"]]
    order = dice.one_of({}, {"ordered": False}, {"ordered": False, "return_value": False})
    return Case(**batch, k=dice.size(1, 8192), dtypes=dtypes, options=window | order, ratio=ratio)


SAMPLES = Samples(
    sized=_sized,
    typical={"requests": 1, "rows": 1, "keys": 32768, "heads": 64, "head_dim": 128, "page_size": 128}
    | {"sparse_count": 2048, "cmp_ratio": 1, "unordered": False, "dtype": "bf16"},
    tiny={"keys": 16, "heads": 4, "head_dim": 32, "page_size": 16, "sparse_count": 8},
    small={
        "dense": lambda size: small_case(size, DENSE, return_value=False, actual_seq_lengths_query=None).inputs(),
        "paged": lambda size: _with_int64(small_case(size, PAGED, sparse_mode=0, pre_tokens=70).inputs()),
        "compressed": lambda size: small_case(size, PAGED, ratio=4).inputs(),
        "unordered": lambda size: small_case(size, PAGED, ordered=False, return_value=False).inputs(),
    },
    random=random_case,
    device_integers=["actual_seq_lengths_query", "actual_seq_lengths_key", "block_table"],
)
