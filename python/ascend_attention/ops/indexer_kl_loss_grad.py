"""The gradients of the indexer's loss."""

from typing import NamedTuple

import torch

from ascend_attention._torch.gradients import follow_deterministic_mode
from ascend_attention._torch.registration import torch_operator
from ascend_attention.arguments import INT64_MAX, Lengths

LENGTHS = ["actual_seq_lengths_query", "actual_seq_lengths_kv"]
ACTIVATIONS = ["index_query", "index_key", "query", "key", "query_rope", "key_rope"]


class IndexerGradients(NamedTuple):
    d_index_query: torch.Tensor
    d_index_key: torch.Tensor
    d_weights: torch.Tensor


def widened(weights: torch.Tensor) -> torch.Tensor:
    """The kernels take fp32 weights. Anything but a 16-bit tensor is left for the checks to refuse."""
    return weights.float() if getattr(weights, "dtype", None) in (torch.float16, torch.bfloat16) else weights


@torch_operator(
    "indexer_kl_loss_grad",
    "AaIndexerKlLossGrad",
    lists=LENGTHS,
    autocasts=ACTIVATIONS,
    adjust=follow_deterministic_mode,
)
def _indexer_kl_loss_grad(
    index_query: torch.Tensor,
    index_key: torch.Tensor,
    weights: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor | None,
    scale_value: float,
    d_loss: torch.Tensor,
    target_sum: torch.Tensor,
    index_lse: torch.Tensor,
    target: torch.Tensor,
    attention_lse: torch.Tensor,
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
    deterministic: bool = False,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return (
        index_query.new_empty(index_query.shape),
        index_key.new_empty(index_key.shape),
        weights.new_empty(weights.shape),
    )


def indexer_kl_loss_grad(
    index_query: torch.Tensor,
    index_key: torch.Tensor,
    weights: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor | None,
    scale_value: float,
    d_loss: torch.Tensor,
    target_sum: torch.Tensor,
    index_lse: torch.Tensor,
    target: torch.Tensor,
    attention_lse: torch.Tensor,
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
    deterministic: bool = False,
) -> IndexerGradients:
    """The backward pass of `indexer_kl_loss`, for callers that do not use autograd.

    Args:
        d_loss: fp32, the gradient that arrives for each row's loss.
        target_sum: from `indexer_kl_loss` with `return_statistics`, as are the next three.
        deterministic: adds up the keys' gradients in a fixed order, as `torch.use_deterministic_algorithms` does.

    The other arguments are those of the forward call.

    Returns:
        The gradients of index_query and index_key in their dtype, and that of weights in fp32.

    Example:
        loss, *statistics = aa.indexer_kl_loss(*arguments, return_statistics=True)
        d_query, d_key, d_weights = aa.indexer_kl_loss_grad(*arguments, torch.ones_like(loss), *statistics)
    """
    return IndexerGradients(
        *_indexer_kl_loss_grad(
            index_query=index_query,
            index_key=index_key,
            weights=widened(weights),
            query=query,
            key=key,
            sparse_indices=sparse_indices,
            scale_value=scale_value,
            d_loss=d_loss,
            target_sum=target_sum,
            index_lse=index_lse,
            target=target,
            attention_lse=attention_lse,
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
            deterministic=deterministic,
        )
    )
