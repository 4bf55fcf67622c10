"""The lightning indexer on int8 queries and keys."""

import torch

from ascend_attention.ops import arguments, registration
from ascend_attention.ops.arguments import INT64_MAX, Lengths, PageTable
from ascend_attention.ops.registration import Call
from ascend_attention.runtime import package
from ascend_attention.runtime.operator import Operator


def _operator() -> Operator:
    return package.operator("Int8LightningIndexer", "int8_lightning_indexer")


def _call(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_dequant_scale: torch.Tensor,
    key_dequant_scale: torch.Tensor,
    query_quant_mode: int = 0,
    key_quant_mode: int = 0,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_key: torch.Tensor | None = None,
    block_table: torch.Tensor | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
) -> Call:
    scored = [query, key, weights, query_dequant_scale, key_dequant_scale]
    return Call(
        [*scored, actual_seq_lengths_query, actual_seq_lengths_key, block_table],
        {
            "query_quant_mode": query_quant_mode,
            "key_quant_mode": key_quant_mode,
            "layout_query": layout_query,
            "layout_key": layout_key,
            "sparse_count": sparse_count,
            "sparse_mode": sparse_mode,
            "pre_tokens": pre_tokens,
            "next_tokens": next_tokens,
        },
        paged=["key", "key_dequant_scale"] if layout_key.upper() == "PA_BSND" else [],
    )


def _fake(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_dequant_scale: torch.Tensor,
    key_dequant_scale: torch.Tensor,
    layout_query: str,
    layout_key: str,
    sparse_count: int,
    **_: object,
) -> torch.Tensor:
    # Sizes may be symbolic, so the C++ inference is asked only for its refusals.
    given = (query, key, weights, query_dequant_scale, key_dequant_scale)
    count = sparse_count if isinstance(sparse_count, int) else 1
    _operator().infer(
        [*(([-1] * tensor.dim(), tensor.dtype) for tensor in given), None, None, None],
        {"layout_query": layout_query, "layout_key": layout_key, "sparse_count": count},
    )
    return query.new_empty((*query.shape[:-2], key.shape[-2], sparse_count), dtype=torch.int32)


_quant_lightning_indexer = registration.define("quant_lightning_indexer", _operator, _call, _fake)


def quant_lightning_indexer(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_dequant_scale: torch.Tensor,
    key_dequant_scale: torch.Tensor,
    query_quant_mode: int = 0,
    key_quant_mode: int = 0,
    *,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_key: Lengths | None = None,
    block_table: PageTable | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    query_dtype: torch.dtype | None = None,
    key_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """Pick each row's top keys by key scale * the sum over heads of weight * query scale * relu(query . key).

    Args:
        query, key: int8, shaped as for `lightning_indexer`, whose other arguments mean the same here.
        weights: query's shape without the last axis; fp16, bf16 or fp32.
        query_dequant_scale, key_dequant_scale: their tensor's shape without the last axis; fp16 or fp32.
        query_quant_mode, key_quant_mode: 0, a scale for each token and head.
        query_dtype, key_dtype: None or torch.int8.

    Returns:
        int32 positions [B, S1, N2, k] or [T, N2, k], best first, ties by lower position, then -1.

    Example:
        query, query_scale = aa.quantize(torch.randn(1, 4, 64, 128))
        key, key_scale = aa.quantize(torch.randn(1, 8192, 1, 128))
        indices = aa.quant_lightning_indexer(query, key, torch.rand(1, 4, 64), query_scale, key_scale)
    """
    for name, dtype in (("query_dtype", query_dtype), ("key_dtype", key_dtype)):
        if dtype is not None and dtype is not torch.int8:
            raise ValueError(f"{name} is {dtype!r}; allowed: None, torch.int8")
    indices: torch.Tensor = _quant_lightning_indexer(
        query,
        key,
        weights,
        query_dequant_scale,
        key_dequant_scale,
        arguments.integer("query_quant_mode", query_quant_mode),
        arguments.integer("key_quant_mode", key_quant_mode),
        arguments.tensor_if_list("actual_seq_lengths_query", actual_seq_lengths_query, query),
        arguments.tensor_if_list("actual_seq_lengths_key", actual_seq_lengths_key, query),
        arguments.tensor_if_list("block_table", block_table, query),
        arguments.text("layout_query", layout_query),
        arguments.text("layout_key", layout_key),
        arguments.integer("sparse_count", sparse_count),
        arguments.integer("sparse_mode", sparse_mode),
        arguments.integer("pre_tokens", pre_tokens),
        arguments.integer("next_tokens", next_tokens),
    )
    return indices
