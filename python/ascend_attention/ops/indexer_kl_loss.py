"""The loss that teaches an indexer to predict attention."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention import arguments
from ascend_attention._torch.gradients import Backward
from ascend_attention._torch.registration import torch_operator
from ascend_attention.arguments import INT64_MAX, Lengths
from ascend_attention.ops.indexer_kl_loss_grad import ACTIVATIONS, LENGTHS, indexer_kl_loss_grad, widened
from ascend_attention.ops.sparse_flash_attention import empty_results

_STATISTICS = (1, 2, 3, 4)


class IndexerLossOutput(NamedTuple):
    loss: torch.Tensor
    target_sum: torch.Tensor
    index_lse: torch.Tensor
    target: torch.Tensor
    attention_lse: torch.Tensor


def _gradients(
    results: Sequence[torch.Tensor], incoming: Sequence[torch.Tensor], **given: Any
) -> dict[str, torch.Tensor]:
    for name in ("softmax_lse", "sinks", "return_statistics"):
        del given[name]
    statistics: dict[str, Any] = dict(zip(IndexerLossOutput._fields[1:], results[1:], strict=True))
    found = indexer_kl_loss_grad(d_loss=incoming[0], **statistics, **given)
    return dict(zip(("index_query", "index_key", "weights"), found, strict=True))


@torch_operator(
    "indexer_kl_loss",
    "AaIndexerKlLoss",
    lists=LENGTHS,
    autocasts=ACTIVATIONS,
    backward=Backward(_gradients, keeps=_STATISTICS, statistics="return_statistics", constants=_STATISTICS),
)
def _indexer_kl_loss(
    index_query: torch.Tensor,
    index_key: torch.Tensor,
    weights: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor | None,
    scale_value: float,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    attention_mode: int = 0,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_kv: torch.Tensor | None = None,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    sinks: torch.Tensor | None = None,
    softmax_lse: torch.Tensor | None = None,
    return_statistics: bool = False,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    def empty(shape: Sequence[int], is_returned: bool = return_statistics) -> torch.Tensor:
        return query.new_empty(shape if is_returned else [0], dtype=torch.float32)

    rows = query.shape[:-2]
    by_selection = (*rows, *index_key.shape[-2:-1])
    target = empty([0] if sparse_indices is None else sparse_indices.shape)
    lse = empty_results(query, key, 0, return_statistics and sparse_indices is None)[1]
    return empty(rows, True), empty(by_selection), empty(by_selection), target, lse


def _log_sum_exp(maxima: torch.Tensor | None, sums: torch.Tensor | None) -> torch.Tensor | None:
    if maxima is None and sums is None:
        return None
    if maxima is None or sums is None:
        raise ValueError(f"softmax_{'max' if maxima is None else 'sum'} is None; allowed: both statistics or neither")
    arguments.require_tensors(softmax_max=maxima, softmax_sum=sums)
    if sums.shape != maxima.shape:
        raise ValueError(f"softmax_sum has shape {list(sums.shape)}; allowed: {list(maxima.shape)}, as softmax_max has")
    return maxima.detach() + sums.detach().log()


def indexer_kl_loss(
    index_query: torch.Tensor,
    index_key: torch.Tensor,
    weights: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor | None,
    scale_value: float,
    *,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    attention_mode: int = 0,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    sinks: torch.Tensor | None = None,
    softmax_max: torch.Tensor | None = None,
    softmax_sum: torch.Tensor | None = None,
    return_statistics: bool = False,
) -> Any:
    """KL(P || softmax I) for each row, where P is attention's probabilities averaged over the heads.

    I is the scores of `lightning_indexer`. Gradients reach index_query, index_key and weights; P is a constant.
    The arguments from `query` to `sinks` are those of `sparse_flash_attention`, without pages.

    Args:
        index_query: query's dtype, [B, S1, Ni, Di] (BSND) or [T, Ni, Di] (TND).
        index_key: [B, S2, G, Di] or [T2, G, Di]. G is 1 for one selection in all, or N2 for one for each key head.
        weights: fp32 or 16-bit, index_query's shape without the last axis.
        query: fp16 or bf16 [B, S1, N1, D] or [T, N1, D].
        key: [B, S2, N2, D] or [T2, N2, D].
        sparse_indices: [B, S1, G, k] or [T, G, k], in which -1 is skipped. None stands for every visible key.
        softmax_max: what `sparse_flash_attention` returned for these keys. It saves a pass over them.
        softmax_sum: likewise.
        return_statistics: also returns what `indexer_kl_loss_grad` needs, as an `IndexerLossOutput`.

    Returns:
        The loss, fp32 [B, S1] or [T], averaged over the G selections. It is 0 for a row without keys.

    Example:
        query, key = torch.randn(1, 32, 8, 64).half(), torch.randn(1, 32, 2, 64).half()
        index_query = torch.randn(1, 32, 4, 32).half().requires_grad_()
        index_key, weights = torch.randn(1, 32, 1, 32).half(), torch.rand(1, 32, 4)
        aa.indexer_kl_loss(index_query, index_key, weights, query, key, None, 64**-0.5).mean().backward()
    """
    results = _indexer_kl_loss(
        index_query=index_query,
        index_key=index_key,
        weights=widened(weights),
        query=query,
        key=key,
        sparse_indices=sparse_indices,
        scale_value=scale_value,
        query_rope=query_rope,
        key_rope=key_rope,
        attention_mode=attention_mode,
        actual_seq_lengths_query=actual_seq_lengths_query,
        actual_seq_lengths_kv=actual_seq_lengths_kv,
        layout_query=layout_query,
        layout_kv=layout_kv,
        sparse_mode=sparse_mode,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        sinks=sinks,
        softmax_lse=_log_sum_exp(softmax_max, softmax_sum),
        return_statistics=return_statistics,
    )
    return IndexerLossOutput(*results) if return_statistics else results[0]
