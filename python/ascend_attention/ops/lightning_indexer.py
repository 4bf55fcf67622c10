"""DeepSeek's lightning indexer."""

from typing import NamedTuple

import torch

from ascend_attention import arguments
from ascend_attention._torch import indexer_backward
from ascend_attention._torch.registration import Arguments, if_paged, torch_operator
from ascend_attention.arguments import INT64_MAX, Lengths, PageTable
from ascend_attention.runtime import package


class IndexerOutput(NamedTuple):
    sparse_indices: torch.Tensor
    sparse_values: torch.Tensor


def picks_shape(
    cann_type: str, inputs: list[torch.Tensor], layout_query: str, layout_key: str, sparse_count: int
) -> tuple[int, ...]:
    """For the fakes of both indexers. Sizes may be symbolic, so the C++ inference is asked only for its refusals."""
    known_count = sparse_count if isinstance(sparse_count, int) else 1
    attributes: Arguments = {"layout_query": layout_query, "layout_key": layout_key, "sparse_count": known_count}
    package.operator(cann_type).infer([([-1] * each.dim(), each.dtype) for each in inputs], attributes)
    query, key = inputs[:2]
    return (*query.shape[:-2], key.shape[-2], sparse_count)


@torch_operator(
    "lightning_indexer",
    "AaLightningIndexer",
    lists=["actual_seq_lengths_query", "actual_seq_lengths_key", "block_table"],
    paged=if_paged("layout_key", "key"),
    autocasts=["key", "query"],
    renamed={"return_value": "return_values"},
    backward=indexer_backward.BACKWARD,
)
def _lightning_indexer(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_key: torch.Tensor | None = None,
    block_table: torch.Tensor | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    return_value: bool = False,
    cmp_ratio: int = 1,
    ordered: bool = True,
) -> tuple[torch.Tensor, torch.Tensor]:
    shape = picks_shape("AaLightningIndexer", [query, key, weights], layout_query, layout_key, sparse_count)
    return query.new_empty(shape, dtype=torch.int32), query.new_empty(shape if return_value else (0,))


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
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    return_value: bool = False,
    return_values: bool = False,
    cmp_ratio: int = 1,
    ordered: bool = True,
) -> IndexerOutput:
    """Pick each query row's top `sparse_count` keys by the sum over heads of weight * relu(query . key).

    Args:
        query: [B, S1, N1, D] (BSND) or [T, N1, D] (TND), bf16 or fp16.
        key: [B, S2, N2, D], [T2, N2, D], or [pages, page_size, N2, D] (PA_BSND).
        weights: query's shape without the last axis; query's dtype or fp32.
        actual_seq_lengths_query: [B], each request's rows; running totals for a TND tensor.
        actual_seq_lengths_key: [B], each request's keys; running totals for a TND tensor.
        block_table: [B, pages of a request], for PA_BSND.
        sparse_mode: 3 is causal, aligned at the end; 0 sees every key.
        pre_tokens: how far before its own position a row sees.
        next_tokens: how far after it.
        return_value: give the scores too. `return_values` means the same.
        cmp_ratio: the tokens that each key stands for, 1 to 128. Above 1, `actual_seq_lengths_key` counts tokens.
        ordered: False gives the same picks in rising position, which is faster and is all that attention needs.

    Returns:
        int32 positions [B, S1, N2, k] or [T, N2, k], then -1; and their scores in query's dtype, with -inf for
        padding, or a tensor of shape [0]. By default the best comes first. Ties go to the lower position. Gradients
        flow from the scores to query, key and weights.

    Example:
        query, key = torch.randn(1, 4, 64, 128).bfloat16(), torch.randn(1, 8192, 1, 128).bfloat16()
        indices, _ = aa.lightning_indexer(query, key, torch.rand(1, 4, 64))
    """
    wants_values = arguments.flag("return_value", return_value) | arguments.flag("return_values", return_values)
    return IndexerOutput(
        *_lightning_indexer(
            query=query,
            key=key,
            weights=weights,
            actual_seq_lengths_query=actual_seq_lengths_query,
            actual_seq_lengths_key=actual_seq_lengths_key,
            block_table=block_table,
            layout_query=layout_query,
            layout_key=layout_key,
            sparse_count=sparse_count,
            sparse_mode=sparse_mode,
            pre_tokens=pre_tokens,
            next_tokens=next_tokens,
            return_value=wants_values,
            cmp_ratio=cmp_ratio,
            ordered=ordered,
        )
    )
