import torch

from ascend_attention.reference.sequences import Lengths, PageTable, request_rows


def indexer_scores(query: torch.Tensor, key: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """One row's fp32 scores [N2, keys], from query [N1, D], key [keys, N2, D] and weights [N1]."""
    key_heads = key.shape[1]
    products = query.float().reshape(key_heads, -1, query.shape[-1]) @ key.float().permute(1, 2, 0)
    return (weights.float().reshape(key_heads, -1, 1) * products.relu()).sum(1)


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
) -> tuple[torch.Tensor, torch.Tensor]:
    """See `ascend_attention.lightning_indexer`."""
    shape = (*query.shape[:-2], key.shape[-2], sparse_count)
    indices = query.new_full(shape, -1, dtype=torch.int32)
    values = query.new_full(shape, -torch.inf)
    by_query = [
        request_rows(each, layout_query, actual_seq_lengths_query) for each in (query, weights, indices, values)
    ]
    for queries, row_weights, picks, picked_scores, keys in zip(
        *by_query, request_rows(key, layout_key, actual_seq_lengths_key, block_table), strict=True
    ):
        for row in range(len(queries)):
            position = len(keys) - len(queries) + row
            begin = max(0, position - pre_tokens)
            end = max(begin, min(len(keys), position + 1 + (0 if sparse_mode == 3 else next_tokens)))
            scores = indexer_scores(queries[row], keys[begin:end], row_weights[row])
            best, order = scores.sort(dim=-1, descending=True, stable=True)
            count = min(sparse_count, end - begin)
            picks[row, :, :count] = begin + order[:, :count]
            picked_scores[row, :, :count] = best[:, :count]
    return indices, values if return_value or return_values else query.new_empty(0)
