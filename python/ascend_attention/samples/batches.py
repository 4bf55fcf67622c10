"""Lays requests out as the operators take them. Whatever no row may read is NaN, or 127 in an int8 tensor."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import torch

LAYOUT_PAIRS = [("BSND", "BSND"), ("BSND", "PA_BSND"), ("TND", "TND"), ("TND", "PA_BSND")]
DENSE, PAGED = ("BSND", "BSND"), ("TND", "PA_BSND")

Lengths = Sequence[tuple[int, int]]
"""The queries and the keys of each request."""
Requests = Sequence[torch.Tensor]
"""The rows of each request."""


def small_lengths(size: int) -> Lengths:
    return [(2 * size + 1, 16 * size * size + 7)] + [(1, 20)] * (size - 1)


def _junk(like: torch.Tensor, *leading: int) -> torch.Tensor:
    return like.new_full((*leading, *like.shape[1:]), torch.nan if like.is_floating_point() else 127)


def lengths_of(lengths: Sequence[int], layout: str) -> torch.Tensor:
    return torch.tensor(list(accumulate(lengths)) if layout == "TND" else lengths, dtype=torch.int32)


def pack(requests: Requests, layout: str, spare_rows: int) -> torch.Tensor:
    def padded(rows: torch.Tensor, length: int) -> torch.Tensor:
        return torch.cat([rows, _junk(rows, length + spare_rows - len(rows))])

    if layout == "TND":
        return padded(torch.cat(list(requests)), sum(map(len, requests)))
    return torch.stack([padded(rows, max(map(len, requests))) for rows in requests])


class Pages:
    """Shuffled pages for requests of these lengths, two to spare, and a table whose unused entries are junk."""

    def __init__(self, lengths: Sequence[int], page_size: int, generator: torch.Generator) -> None:
        counts = [-(-length // page_size) for length in lengths]
        self.size, self.count = page_size, sum(counts) + 2
        table = torch.tensor([-1, 2**31 - 1, 10**6], dtype=torch.int32).repeat(len(lengths), max(counts) + 1)
        self.table = table[:, : max(counts) + 1].contiguous()
        free = torch.randperm(self.count, generator=generator).tolist()
        for request, count in enumerate(counts):
            for entry in range(count):
                self.table[request, entry] = free.pop()

    def cache(self, requests: Requests) -> torch.Tensor:
        cache = _junk(requests[0], self.count, self.size)
        for rows, pages in zip(requests, self.table, strict=True):
            for start, page in zip(range(0, len(rows), self.size), pages.tolist(), strict=False):
                part = rows[start : start + self.size]
                cache[page, : len(part)] = part
        return cache


class Batch:
    """`as_queries` and `as_keys` lay out a list with each request's rows. `arguments` describe the result."""

    def __init__(
        self, lengths: Lengths, layouts: tuple[str, str], page_size: int, spare_rows: int, generator: torch.Generator
    ) -> None:
        self.query_lengths, self.key_lengths = (list(each) for each in zip(*lengths, strict=True))
        query_layout, key_layout = layouts
        self.arguments: dict[str, Any] = {
            "actual_seq_lengths_query": lengths_of(self.query_lengths, query_layout),
            "actual_seq_lengths_kv": lengths_of(self.key_lengths, key_layout),
            "layout_query": query_layout,
            "layout_kv": key_layout,
        }
        self.as_queries = partial(pack, layout=query_layout, spare_rows=spare_rows)
        self.as_keys: Callable[[Requests], torch.Tensor] = partial(pack, layout=key_layout, spare_rows=spare_rows)
        if key_layout == "PA_BSND":
            pages = Pages(self.key_lengths, page_size, generator)
            self.as_keys, self.arguments["block_table"] = pages.cache, pages.table

    def picks(self, key_heads: int, k: int, generator: torch.Generator, block_size: int = 1) -> torch.Tensor:
        """Distinct entries in any order, with -1 anywhere among them."""
        requests = []
        for rows, keys in zip(self.query_lengths, self.key_lengths, strict=True):
            blocks = -(-keys // block_size)
            picks = torch.rand(rows, key_heads, max(blocks + blocks // 8, k), generator=generator).argsort()
            requests.append(picks.masked_fill(picks >= blocks, -1)[..., :k].int())
        return self.as_queries(requests)
