"""The lightning indexer in plain PyTorch, written for speed: the peer that the CPU kernel is measured against."""

from functools import partial
from typing import Any, NamedTuple

import torch

from ascend_attention.bench.harness import time_in_turns


class Chunking(NamedTuple):
    """The block of per-head scores that exists at one time. It should stay in cache."""

    rows: int
    keys: int
    keys_first: bool = False  # Multiply as key @ query.T, which some BLAS builds prefer.


_PREFILL_CHUNKINGS = [
    *(Chunking(rows, keys) for rows, keys in [(2, 2048), (4, 1024), (8, 512), (8, 1024), (16, 512), (32, 512)]),
    *(Chunking(rows, keys) for rows, keys in [(4, 8192), (16, 2048)]),
    Chunking(8, 1024, keys_first=True),
]
_DECODE_CHUNKINGS = [Chunking(1, keys, first) for keys in (2048, 4096, 8192, 16384, 32768) for first in (False, True)]


def indexer(inputs: dict[str, Any], sparse_count: int, dtype: torch.dtype, chunking: Chunking) -> torch.Tensor:
    """Causal top-k positions `[B,S,k]`, computed in `dtype`.

    Takes BSND queries and one paged key head. Every request fills its row of the page table.
    """
    query, weights = inputs["query"].to(dtype), inputs["weights"].to(dtype)
    cache, block_table = inputs["key"], inputs["block_table"]
    requests, rows, heads, head_dim = query.shape
    page_size = cache.shape[1]
    keys = block_table.shape[1] * page_size

    # Buffers are reused, which saves page faults and keeps them in cache.
    gathered = cache.new_empty(chunking.keys // page_size, *cache.shape[1:])
    converted = query.new_empty(chunking.keys, head_dim)
    products = query.new_empty(chunking.rows * heads * chunking.keys)
    scores = query.new_empty(requests, rows, 1, keys)

    for request in range(requests):
        query_chunks = query[request].split(chunking.rows)
        weight_chunks = weights[request, :, None].split(chunking.rows)
        page_chunks = block_table[request].split(len(gathered))
        for pages, columns in zip(page_chunks, scores[request].split(chunking.keys, dim=-1), strict=True):
            key = torch.index_select(cache, 0, pages, out=gathered[: len(pages)]).view(-1, head_dim)
            if key.dtype != dtype:
                key = converted[: len(key)].copy_(key)
            for chunk, weight, out in zip(query_chunks, weight_chunks, columns.split(chunking.rows), strict=True):
                out.copy_(torch.bmm(weight, _head_scores(chunk, key, products, chunking.keys_first)))

    scores = scores.squeeze(2)
    scores[:, :, keys - rows :].masked_fill_(torch.ones(rows, rows, dtype=torch.bool).triu_(1), -torch.inf)
    positions: torch.Tensor = scores.topk(sparse_count).indices
    return positions


def _head_scores(query: torch.Tensor, key: torch.Tensor, buffer: torch.Tensor, keys_first: bool) -> torch.Tensor:
    """relu(query . key) as `[rows, heads, keys]`, held in `buffer`."""
    rows, heads, _ = query.shape
    keys = key.shape[0]
    out = buffer[: rows * heads * keys]
    if keys_first:
        return torch.bmm(key.expand(rows, -1, -1), query.mT, out=out.view(rows, keys, heads)).relu_().mT
    return torch.mm(query.flatten(0, 1), key.T, out=out.view(-1, keys)).relu_().view(rows, heads, keys)


def best_chunkings(inputs: dict[str, Any], sparse_count: int, dtype: torch.dtype, repeats: int) -> list[Chunking]:
    """The two chunkings that do best on this machine, on a slice of the inputs. Two, since timing is noisy."""
    sample = {
        "query": inputs["query"][:2, -32:],
        "weights": inputs["weights"][:2, -32:],
        "key": inputs["key"],
        "block_table": inputs["block_table"][:2],
    }
    chunkings = _DECODE_CHUNKINGS if inputs["query"].shape[1] == 1 else _PREFILL_CHUNKINGS
    times = time_in_turns({each: partial(indexer, sample, sparse_count, dtype, each) for each in chunkings}, repeats)
    return sorted(times, key=times.__getitem__)[:2]
