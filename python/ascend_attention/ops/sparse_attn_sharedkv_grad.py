"""The backward pass of DeepSeek-V4's attention."""

from typing import NamedTuple

import torch

from ascend_attention._torch.gradients import empty_gradients, follow_deterministic_mode
from ascend_attention._torch.registration import torch_operator
from ascend_attention.arguments import Lengths


class SharedKVGrads(NamedTuple):
    q_grad: torch.Tensor
    ori_kv_grad: torch.Tensor
    cmp_kv_grad: torch.Tensor
    delta: torch.Tensor


@torch_operator(
    "sparse_attn_sharedkv_grad",
    "AaSparseAttnSharedkvGrad",
    lists=["seqused_q", "seqused_kv"],
    adjust=follow_deterministic_mode,
)
def _sparse_attn_sharedkv_grad(
    q: torch.Tensor,
    ori_kv: torch.Tensor,
    out_grad: torch.Tensor,
    out: torch.Tensor,
    softmax_lse: torch.Tensor,
    softmax_scale: float,
    lse_grad: torch.Tensor | None = None,
    cmp_kv: torch.Tensor | None = None,
    cmp_sparse_indices: torch.Tensor | None = None,
    seqused_q: torch.Tensor | None = None,
    seqused_kv: torch.Tensor | None = None,
    cmp_ratio: int = 0,
    ori_win_left: int = 128,
    ori_win_right: int = 0,
    deterministic: bool = False,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    return empty_gradients(q, ori_kv, cmp_kv)  # type: ignore[return-value]


def sparse_attn_sharedkv_grad(
    q: torch.Tensor,
    *,
    ori_kv: torch.Tensor,
    out_grad: torch.Tensor,
    out: torch.Tensor,
    softmax_lse: torch.Tensor,
    softmax_scale: float,
    lse_grad: torch.Tensor | None = None,
    cmp_kv: torch.Tensor | None = None,
    cmp_sparse_indices: torch.Tensor | None = None,
    seqused_q: Lengths | None = None,
    seqused_kv: Lengths | None = None,
    cmp_ratio: int = 0,
    ori_win_left: int = 128,
    ori_win_right: int = 0,
    deterministic: bool = False,
) -> SharedKVGrads:
    """The gradients of `sparse_attn_sharedkv` in the layout BSND, which autograd gets from here.

    The arguments are those of that operator, and `out_grad`, `out`, `softmax_lse` [B, S1, N], `lse_grad` and
    `deterministic` as in `sparse_flash_attention_grad`. The results have the same form as there.

    Example:
        q, tokens = torch.randn(1, 4, 64, 512).half(), torch.randn(1, 1024, 1, 512).half()
        given = {"ori_kv": tokens, "softmax_scale": 512**-0.5, "ori_win_left": 127}
        out, lse = aa.sparse_attn_sharedkv(q, **given, layout_kv="BSND", return_softmax_lse=True)
        saved = {"out": out, "softmax_lse": lse[..., 0]}
        grads = aa.sparse_attn_sharedkv_grad(q, **given, **saved, out_grad=torch.ones_like(out))
    """
    return SharedKVGrads(
        *_sparse_attn_sharedkv_grad(
            q=q,
            ori_kv=ori_kv,
            out_grad=out_grad,
            out=out,
            softmax_lse=softmax_lse,
            softmax_scale=softmax_scale,
            lse_grad=lse_grad,
            cmp_kv=cmp_kv,
            cmp_sparse_indices=cmp_sparse_indices,
            seqused_q=seqused_q,
            seqused_kv=seqused_kv,
            cmp_ratio=cmp_ratio,
            ori_win_left=ori_win_left,
            ori_win_right=ori_win_right,
            deterministic=deterministic,
        )
    )
