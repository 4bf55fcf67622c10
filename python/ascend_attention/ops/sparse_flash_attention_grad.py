"""The backward pass of 16-bit attention over the keys that each row lists."""

from typing import NamedTuple

import torch

from ascend_attention._torch.gradients import empty_gradients, follow_deterministic_mode
from ascend_attention._torch.registration import torch_operator
from ascend_attention.arguments import INT64_MAX, Lengths


class SparseAttentionGrads(NamedTuple):
    query_grad: torch.Tensor
    key_grad: torch.Tensor
    value_grad: torch.Tensor
    query_rope_grad: torch.Tensor
    key_rope_grad: torch.Tensor
    delta: torch.Tensor


@torch_operator(
    "sparse_flash_attention_grad",
    "AaSparseFlashAttentionGrad",
    lists=["actual_seq_lengths_query", "actual_seq_lengths_kv"],
    adjust=follow_deterministic_mode,
)
def _sparse_flash_attention_grad(
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor,
    out_grad: torch.Tensor,
    out: torch.Tensor,
    softmax_lse: torch.Tensor,
    scale_value: float,
    lse_grad: torch.Tensor | None = None,
    value: torch.Tensor | None = None,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_kv: torch.Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    attention_mode: int = 0,
    deterministic: bool = False,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    return empty_gradients(query, key, value, query_rope, key_rope)  # type: ignore[return-value]


def sparse_flash_attention_grad(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor | None,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    out_grad: torch.Tensor,
    out: torch.Tensor,
    softmax_lse: torch.Tensor,
    lse_grad: torch.Tensor | None = None,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    attention_mode: int = 0,
    deterministic: bool = False,
) -> SparseAttentionGrads:
    """The gradients of `sparse_flash_attention`, which autograd gets from here. Other arguments are as they are there.

    Args:
        value: None if the key is the value. `key_grad` is then the sum of the two gradients.
        out_grad: the gradient of the output, in query's shape and dtype.
        out: the output of the forward pass.
        softmax_lse: fp32 [B, S1, N1] or [T, N1], the log-sum-exp of each head's logits and its sink.
        lse_grad: its gradient, if the loss depends on it.
        layout_kv: BSND or TND.
        deterministic: adds the keys' gradients in a fixed order, as `torch.use_deterministic_algorithms` does too.

    Returns:
        Each tensor's gradient in its shape and dtype, or of shape [0] if it is None. Then `delta`, fp32 in the shape of
        `softmax_lse`, which is out_grad . out - lse_grad.

    Example:
        query, key = torch.randn(1, 1, 8, 64).half(), torch.randn(1, 4096, 1, 64).half()
        picks = torch.randperm(4096)[:256].view(1, 1, 1, 256)
        out, largest, total = aa.sparse_flash_attention(query, key, key, picks, 0.125, return_softmax_lse=True)
        saved = {"out": out, "softmax_lse": (largest + total.log()).transpose(1, 2).flatten(2)}
        grads = aa.sparse_flash_attention_grad(query, key, None, picks, 0.125, out_grad=torch.ones_like(out), **saved)
    """
    return SparseAttentionGrads(
        *_sparse_flash_attention_grad(
            query=query,
            key=key,
            sparse_indices=sparse_indices,
            out_grad=out_grad,
            out=out,
            softmax_lse=softmax_lse,
            scale_value=scale_value,
            lse_grad=lse_grad,
            value=value,
            query_rope=query_rope,
            key_rope=key_rope,
            actual_seq_lengths_query=actual_seq_lengths_query,
            actual_seq_lengths_kv=actual_seq_lengths_kv,
            sparse_block_size=sparse_block_size,
            layout_query=layout_query,
            layout_kv=layout_kv,
            sparse_mode=sparse_mode,
            pre_tokens=pre_tokens,
            next_tokens=next_tokens,
            attention_mode=attention_mode,
            deterministic=deterministic,
        )
    )
