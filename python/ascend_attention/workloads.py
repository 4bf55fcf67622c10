"""Seeded inputs for the demo, the profiler and the benchmarks."""

from typing import Any

import torch


def indexer_inputs(
    *,
    requests: int,
    rows: int,
    keys: int,
    heads: int = 64,
    head_dim: int = 128,
    dtype: torch.dtype = torch.bfloat16,
    page_size: int | None = 128,
    seed: int = 0,
) -> dict[str, Any]:
    """Keyword arguments for `lightning_indexer`: Gaussian data, with the keys on shuffled pages or else BSND."""
    generator = torch.Generator().manual_seed(seed)

    def gaussian(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator).to(dtype)

    inputs = {"query": gaussian(requests, rows, heads, head_dim), "weights": gaussian(requests, rows, heads)}
    if page_size is None:
        return {**inputs, "key": gaussian(requests, keys, 1, head_dim)}
    pages = -(-keys // page_size)
    return {
        **inputs,
        "key": gaussian(requests * pages, page_size, 1, head_dim),
        "layout_key": "PA_BSND",
        "block_table": torch.randperm(requests * pages, generator=generator).int().view(requests, pages),
        "actual_seq_lengths_key": torch.full((requests,), keys, dtype=torch.int32),
    }
