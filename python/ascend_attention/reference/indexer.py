from typing import Any

import torch

from ascend_attention.reference.sequences import Lengths, PageTable, request_rows, request_tokens


def indexer_scores(query: torch.Tensor, key: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """One row's fp32 scores [N2, keys], from query [N1, D], key [keys, N2, D] and weights [N1]."""
    key_heads = key.shape[1]
    products = query.float().reshape(key_heads, -1, query.shape[-1]) @ key.float().permute(1, 2, 0)
    return (weights.float().reshape(key_heads, -1, 1) * products.relu()).sum(1)


def ranked_keys(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    key_scale: torch.Tensor,
    *,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_key: Lengths | None = None,
    block_table: PageTable | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = 2**63 - 1,
    next_tokens: int = 2**63 - 1,
    cmp_ratio: int = 1,
    ordered: bool = True,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's best positions and their fp32 scores, which are `indexer_scores` times the key's scale."""
    shape = (*query.shape[:-2], key.shape[-2], sparse_count)
    indices = query.new_full(shape, -1, dtype=torch.int32)
    values = query.new_full(shape, -torch.inf, dtype=torch.float32)
    by_query = [
        request_rows(each, layout_query, actual_seq_lengths_query) for each in (query, weights, indices, values)
    ]
    by_key = [
        request_rows(each, layout_key, actual_seq_lengths_key, block_table, cmp_ratio) for each in (key, key_scale)
    ]
    lengths = request_tokens(key, layout_key, actual_seq_lengths_key)
    for queries, row_weights, picks, picked_scores, keys, scales, tokens in zip(
        *by_query, *by_key, lengths, strict=True
    ):
        for row in range(len(queries)):
            position = tokens - len(queries) + row
            begin = max(0, position - pre_tokens)
            end = max(begin, min(tokens, position + 1 + (0 if sparse_mode == 3 else next_tokens)) // cmp_ratio)
            scores = indexer_scores(queries[row], keys[begin:end], row_weights[row]) * scales[begin:end].float().T
            best = scores.argsort(dim=-1, descending=True, stable=True)[:, :sparse_count]
            if not ordered:
                best = best.sort().values
            picks[row, :, : best.shape[1]] = begin + best
            picked_scores[row, :, : best.shape[1]] = scores.gather(1, best)
    return indices, values


def lightning_indexer(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    *,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_key: Lengths | None = None,
    block_table: PageTable | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = 2**63 - 1,
    next_tokens: int = 2**63 - 1,
    return_value: bool = False,
    return_values: bool = False,
    cmp_ratio: int = 1,
    ordered: bool = True,
) -> tuple[torch.Tensor, torch.Tensor]:
    """See `ascend_attention.lightning_indexer`."""
    indices, values = ranked_keys(
        query,
        key,
        weights,
        key.new_ones(key.shape[:-1]),
        actual_seq_lengths_query=actual_seq_lengths_query,
        actual_seq_lengths_key=actual_seq_lengths_key,
        block_table=block_table,
        layout_query=layout_query,
        layout_key=layout_key,
        sparse_count=sparse_count,
        sparse_mode=sparse_mode,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        cmp_ratio=cmp_ratio,
        ordered=ordered,
    )
    return indices, values.to(query.dtype) if return_value or return_values else query.new_empty(0)


def quant_lightning_indexer(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_dequant_scale: torch.Tensor,
    key_dequant_scale: torch.Tensor,
    query_quant_mode: int = 0,
    key_quant_mode: int = 0,
    *,
    query_dtype: torch.dtype | None = None,
    key_dtype: torch.dtype | None = None,
    **options: Any,
) -> torch.Tensor:
    """See `ascend_attention.quant_lightning_indexer`. Dot products of int8 are exact in fp32, and of fp8 each term."""
    return ranked_keys(query, key, weights.float() * query_dequant_scale.float(), key_dequant_scale, **options)[0]
