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

    Takes the inputs of either indexer, with BSND queries and one paged key head in 16 bits or fp8. Every request fills
    its row of the page table, and ends with a whole key.
    """
    query = widen(inputs["query"], torch.empty(inputs["query"].shape, dtype=dtype))
    weights = (inputs["weights"] * inputs.get("query_dequant_scale", 1)).to(dtype)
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
        query_chunks = torch.split(query[request], chunking.rows)
        weight_chunks = weights[request, :, None].split(chunking.rows)
        page_chunks = block_table[request].split(len(gathered))
        for pages, columns in zip(page_chunks, torch.split(scores[request], chunking.keys, dim=-1), strict=True):
            key = torch.index_select(cache, 0, pages, out=gathered[: len(pages)]).view(-1, head_dim)
            if key.dtype != dtype:
                key = widen(key, converted[: len(key)])
            for chunk, weight, out in zip(
                query_chunks, weight_chunks, torch.split(columns, chunking.rows), strict=True
            ):
                out.copy_(torch.bmm(weight, _head_scores(chunk, key, products, chunking.keys_first)))

    scores = scores.squeeze(2)
    if "key_dequant_scale" in inputs:
        scores *= inputs["key_dequant_scale"][block_table].view(requests, 1, keys).to(dtype)
    ratio = inputs.get("cmp_ratio", 1)
    seen = (keys * ratio - rows + 1 + torch.arange(rows)) // ratio
    scores[:, :, keys - rows :].masked_fill_(torch.arange(keys - rows, keys) >= seen[:, None], -torch.inf)
    positions: torch.Tensor = scores.topk(sparse_count).indices
    return positions


def widen(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """fp8 becomes a 256th of itself. Moving its bits is many times faster than torch's cast."""
    if source.dtype == torch.float8_e4m3fn:
        source = source.view(torch.int8).short().mul_(128).bitwise_and_(~0x4000).view(torch.float16)
    return target.copy_(source)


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
    by_row = {name: inputs[name][:2, -32:] for name in ("query", "weights", "query_dequant_scale") if name in inputs}
    sample = inputs | by_row | {"block_table": inputs["block_table"][:2]}
    chunkings = _DECODE_CHUNKINGS if inputs["query"].shape[1] == 1 else _PREFILL_CHUNKINGS
    times = time_in_turns({each: partial(indexer, sample, sparse_count, dtype, each) for each in chunkings}, repeats)
    return sorted(times, key=times.__getitem__)[:2]
