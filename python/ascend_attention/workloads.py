"""Seeded inputs for the demo, the profiler and the benchmarks."""

import math
from typing import Any

import torch

from ascend_attention.reference import quantize

_POOL_TOKENS = 65536
_LATENT_DIM, _ROPE_DIM = 512, 64
PICKS = ("scattered", "rising", "shared")


def indexer_inputs(
    *,
    requests: int,
    rows: int,
    keys: int,
    heads: int = 64,
    head_dim: int = 128,
    dtype: torch.dtype = torch.bfloat16,
    page_size: int | None = 128,
    cmp_ratio: int = 1,
    seed: int = 0,
) -> dict[str, Any]:
    """Keyword arguments for `lightning_indexer`: Gaussian data, with the keys on shuffled pages or else BSND.

    A request has `cmp_ratio` tokens for each of its `keys`.
    """
    generator = torch.Generator().manual_seed(seed)

    def gaussian(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator).to(dtype)

    inputs: dict[str, Any] = {
        "query": gaussian(requests, rows, heads, head_dim),
        "weights": gaussian(requests, rows, heads),
    }
    if cmp_ratio != 1:
        inputs["cmp_ratio"] = cmp_ratio
    if cmp_ratio != 1 or page_size is not None:
        inputs["actual_seq_lengths_key"] = torch.full((requests,), keys * cmp_ratio, dtype=torch.int32)
    if page_size is None:
        return {**inputs, "key": gaussian(requests, keys, 1, head_dim)}
    pages = -(-keys // page_size)
    return {
        **inputs,
        "key": gaussian(requests * pages, page_size, 1, head_dim),
        "layout_key": "PA_BSND",
        "block_table": _shuffled_pages(requests, pages, generator),
    }


def quantized_indexer_inputs(
    inputs: dict[str, Any], dtype: torch.dtype = torch.float16, key_dtype: torch.dtype = torch.int8
) -> dict[str, Any]:
    """`lightning_indexer`'s keyword arguments made into `quant_lightning_indexer`'s, weights and scales in `dtype`."""
    quantized = {**inputs, "weights": inputs["weights"].to(dtype)}
    for name in ("query", "key"):
        quantized[name], scale = quantize(inputs[name], key_dtype)
        quantized[f"{name}_dequant_scale"] = scale.to(dtype)
    return quantized


def attention_inputs(
    *,
    requests: int,
    rows: int,
    keys: int,
    heads: int,
    key_heads: int,
    head_dim: int,
    page_size: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Keyword arguments for `int8_attention`: Gaussian data quantised per token, BSND or on shuffled pages."""
    generator = torch.Generator().manual_seed(seed)
    inputs: dict[str, Any] = {}
    cache = (requests, keys, key_heads)
    if page_size is not None:
        pages = -(-keys // page_size)
        cache = (requests * pages, page_size, key_heads)
        inputs = {
            "layout_kv": "PA_BSND",
            "block_table": _shuffled_pages(requests, pages, generator),
            "actual_seq_lengths_kv": torch.full((requests,), keys, dtype=torch.int32),
        }
    for name, shape in {"query": (requests, rows, heads), "key": cache, "value": cache}.items():
        inputs[name], inputs[f"{name}_scale"] = _quantized_gaussian(shape, head_dim, generator)
    return inputs


def with_float_query(inputs: dict[str, Any], dtype: torch.dtype) -> dict[str, Any]:
    """`attention_inputs` with the query dequantised."""
    return inputs | {"query": (inputs["query"] * inputs["query_scale"][..., None]).to(dtype), "query_scale": None}


def with_channel_scales(inputs: dict[str, Any]) -> dict[str, Any]:
    """`attention_inputs` with static scales for each channel, in place of those of the tokens."""
    heads, width = inputs["key"].shape[-2:]
    for name in ("key", "value"):
        channels = inputs[f"{name}_scale"].mean() * torch.linspace(0.5, 1.5, width)
        inputs = inputs | {f"{name}_scale": None, f"{name}_channel_scale": channels.repeat(heads, 1)}
    return inputs


def scattered_picks(rows: tuple[int, ...], keys: int, count: int, seed: int = 0) -> torch.Tensor:
    """`sparse_indices` [*rows, count] in the indexer's form: distinct positions in no order, then -1."""
    generator = torch.Generator().manual_seed(seed)
    picks = torch.full((math.prod(rows), count), -1, dtype=torch.int32)
    for row in picks:
        row[:keys] = torch.randperm(keys, generator=generator)[:count]
    return picks.view(*rows, count)


def _causal_picks(kind: str, lists: tuple[int, int], visible: list[int], count: int, seed: int) -> torch.Tensor:
    """[requests, rows, key heads, count], for rows that see so many keys."""
    if kind not in PICKS:
        raise ValueError(f"picks is {kind!r}; allowed: {', '.join(PICKS)}")
    if kind == "shared":
        # Fitted to layer 4 of SmolLM2-135M: how many keys 2 to 64 rows pick between them, and in how many runs.
        neighbours, own_share = 8, 0.3
        generator = torch.Generator().manual_seed(seed)
        common = torch.randn(*lists, max(visible) + neighbours, generator=generator).unfold(-1, neighbours, 1)
        common = common.sum(-1) / neighbours**0.5
        scores = (common[..., :keys] + own_share * torch.randn(*lists, keys, generator=generator) for keys in visible)
        best = (each.topk(min(count, each.shape[-1])).indices.int() for each in scores)
        rows = [torch.nn.functional.pad(each, (0, count - each.shape[-1]), value=-1) for each in best]
    else:
        rows = [scattered_picks(lists, keys, count, seed + row) for row, keys in enumerate(visible)]
    picks = torch.stack(rows, 1)
    return picks if kind == "scattered" else picks.gather(-1, picks.where(picks >= 0, max(visible)).argsort())


def sparse_inputs(
    *,
    requests: int,
    rows: int,
    keys: int,
    heads: int,
    key_heads: int = 1,
    head_dim: int = _LATENT_DIM,
    sparse_count: int = 2048,
    sparse_block_size: int = 1,
    picks: str = "scattered",
    dtype: torch.dtype = torch.bfloat16,
    page_size: int = 128,
    seed: int = 0,
) -> dict[str, Any]:
    """Keyword arguments for `sparse_flash_attention`: Gaussian data on shuffled pages, and causal picks.

    A `head_dim` of 512 gives absorbed MLA, with key as value. The `picks` are random in no order ("scattered"), the
    same in rising position ("rising"), or rising and as alike from row to row as a real model's ("shared").
    """
    generator = torch.Generator().manual_seed(seed)
    pages, absorbed = -(-keys // page_size), head_dim == _LATENT_DIM
    query, cache = (requests, rows, heads), (requests * pages, page_size, key_heads)
    shapes = {"query": (*query, head_dim), "key": (*cache, head_dim)}
    if absorbed:
        shapes |= {"query_rope": (*query, _ROPE_DIM), "key_rope": (*cache, _ROPE_DIM)}
    else:
        shapes["value"] = shapes["key"]
    tensors = {name: torch.randn(shape, generator=generator, dtype=dtype) for name, shape in shapes.items()}
    visible = [-(-max(keys - rows + row + 1, 0) // sparse_block_size) for row in range(rows)]
    return {
        "value": tensors["key"],
        **tensors,
        "sparse_indices": _causal_picks(picks, (requests, key_heads), visible, sparse_count, seed),
        "scale_value": (head_dim + _ROPE_DIM * absorbed) ** -0.5,
        "sparse_block_size": sparse_block_size,
        "attention_mode": 2 if absorbed else 0,
        "layout_kv": "PA_BSND",
        "block_table": _shuffled_pages(requests, pages, generator),
        "actual_seq_lengths_kv": torch.full((requests,), keys, dtype=torch.int32),
    }


def indexer_loss_inputs(
    *,
    rows: int,
    keys: int,
    heads: int,
    key_heads: int = 1,
    head_dim: int = _LATENT_DIM,
    index_heads: int = 64,
    index_dim: int = 128,
    sparse_count: int = 2048,
    dtype: torch.dtype = torch.bfloat16,
) -> dict[str, Any]:
    """Keyword arguments for `indexer_kl_loss`: the attention of `sparse_inputs`, unpaged, and a Gaussian indexer.

    A `sparse_count` of 0 gives the dense loss.
    """
    sizes: dict[str, Any] = {"requests": 1, "rows": rows, "keys": keys, "dtype": dtype}
    attention = sparse_inputs(
        **sizes, heads=heads, key_heads=key_heads, head_dim=head_dim, sparse_count=sparse_count, page_size=keys
    )
    indexer = indexer_inputs(**sizes, heads=index_heads, head_dim=index_dim, page_size=None, seed=1)
    shared = ("query", "key", "query_rope", "key_rope", "scale_value", "attention_mode")
    return {name: attention[name] for name in shared if name in attention} | {
        "index_query": indexer["query"],
        "index_key": indexer["key"],
        "weights": indexer["weights"].float() * (index_heads * index_dim) ** -0.5,
        "sparse_indices": attention["sparse_indices"][:, :, :1].contiguous() if sparse_count else None,
    }


def linear_inputs(*, rows: int, in_features: int, out_features: int, seed: int = 0) -> dict[str, Any]:
    """Keyword arguments for `w8a8_linear`: uniform int8 data, and an alpha at which few int8 outputs saturate."""
    generator = torch.Generator().manual_seed(seed)
    shapes = {"x": (rows, in_features), "weight": (out_features, in_features), "bias": (out_features,)}
    tensors = {
        name: torch.randint(-128, 128, shape, generator=generator, dtype=torch.int8) for name, shape in shapes.items()
    }
    return {**tensors, "alpha": 0.01 / max(in_features, 1) ** 0.5, "beta": 0.3}


def _shuffled_pages(requests: int, pages: int, generator: torch.Generator) -> torch.Tensor:
    return torch.randperm(requests * pages, generator=generator).int().view(requests, pages)


def _quantized_gaussian(
    shape: tuple[int, ...], width: int, generator: torch.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Tokens come from a bounded pool, so a long cache never exists in floats."""
    tokens = math.prod(shape)
    pool, scales = quantize(torch.randn(min(tokens, _POOL_TOKENS), width, generator=generator))
    if tokens > _POOL_TOKENS:
        drawn = torch.randint(_POOL_TOKENS, (tokens,), generator=generator)
        pool, scales = pool.index_select(0, drawn), scales[drawn]
    return pool.view(*shape, width), scales.view(shape)
