"""DeepSeek-V4's attention: one softmax over a window of raw tokens, compressed entries and sinks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention._torch.attention_backward import by_parameter, saved_results
from ascend_attention._torch.gradients import Backward
from ascend_attention._torch.registration import torch_operator
from ascend_attention.arguments import Lengths, PageTable
from ascend_attention.ops.sparse_attn_sharedkv_grad import sparse_attn_sharedkv_grad

_OPTIONS = (
    "cmp_sparse_indices",
    "seqused_q",
    "seqused_kv",
    "softmax_scale",
    "cmp_ratio",
    "ori_win_left",
    "ori_win_right",
)


class SharedKVOutput(NamedTuple):
    out: torch.Tensor
    softmax_lse: torch.Tensor


def _gradients(results: Sequence[torch.Tensor], grads: Sequence[torch.Tensor], **given: Any) -> dict[str, torch.Tensor]:
    lse = results[1][..., 0]
    saved = saved_results(results[0], grads[0], lse, grads[1][..., 0] if given["return_softmax_lse"] else None)
    inputs = {name: given[name] for name in ("q", "ori_kv", "cmp_kv")}
    found = sparse_attn_sharedkv_grad(**inputs, **saved, **{name: given[name] for name in _OPTIONS})
    return by_parameter(found, inputs, given["sinks"], lse)


def _obstacle(given: Mapping[str, Any]) -> str | None:
    if given["ori_kv"].itemsize == 1:
        return "packed rows"
    return f"layout_kv {given['layout_kv']}" if given["layout_kv"].upper().startswith("PA_") else None


@torch_operator(
    "sparse_attn_sharedkv",
    "AaSparseAttnSharedkv",
    lists=["ori_block_table", "cmp_block_table", "cu_seqlens_q", "seqused_q", "seqused_kv"],
    paged=lambda given: ("ori_kv", "cmp_kv") if given["layout_kv"].upper().startswith("PA_") else (),
    autocasts=["ori_kv", "cmp_kv", "q"],
    backward=Backward(_gradients, keeps=(0, 1), statistics="return_softmax_lse", refuses=_obstacle),
)
def _sparse_attn_sharedkv(
    q: torch.Tensor,
    ori_kv: torch.Tensor,
    cmp_kv: torch.Tensor | None = None,
    ori_sparse_indices: torch.Tensor | None = None,
    cmp_sparse_indices: torch.Tensor | None = None,
    ori_block_table: torch.Tensor | None = None,
    cmp_block_table: torch.Tensor | None = None,
    cu_seqlens_q: torch.Tensor | None = None,
    seqused_q: torch.Tensor | None = None,
    seqused_kv: torch.Tensor | None = None,
    sinks: torch.Tensor | None = None,
    softmax_scale: float = 0.0,
    cmp_ratio: int = 0,
    ori_mask_mode: int = 4,
    cmp_mask_mode: int = 3,
    ori_win_left: int = 128,
    ori_win_right: int = 0,
    layout_q: str = "BSND",
    layout_kv: str = "PA_ND",
    return_softmax_lse: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    return q.new_empty(q.shape), q.new_empty((*q.shape[:-1], 1) if return_softmax_lse else (0,), dtype=torch.float32)


def sparse_attn_sharedkv(
    q: torch.Tensor,
    *,
    ori_kv: torch.Tensor | None = None,
    cmp_kv: torch.Tensor | None = None,
    ori_sparse_indices: torch.Tensor | None = None,
    cmp_sparse_indices: torch.Tensor | None = None,
    ori_block_table: PageTable | None = None,
    cmp_block_table: PageTable | None = None,
    cu_seqlens_q: Lengths | None = None,
    cu_seqlens_ori_kv: Lengths | None = None,
    cu_seqlens_cmp_kv: Lengths | None = None,
    seqused_q: Lengths | None = None,
    seqused_kv: Lengths | None = None,
    sinks: torch.Tensor | None = None,
    metadata: torch.Tensor | None = None,
    softmax_scale: float = 0.0,
    cmp_ratio: int = 0,
    ori_mask_mode: int = 4,
    cmp_mask_mode: int = 3,
    ori_win_left: int = 128,
    ori_win_right: int = 0,
    layout_q: str = "BSND",
    layout_kv: str = "PA_ND",
    return_softmax_lse: bool = False,
    kv_quant_mode: int = 1,
    tile_size: int = 64,
    rope_head_dim: int = 64,
) -> SharedKVOutput:
    """softmax(softmax_scale * q . kv) . kv, over a window of raw tokens and the compressed entries before the row.

    One head is both key and value. The signature is that of vllm-ascend's `npu_sparse_attn_sharedkv`, with its
    defaults: give `softmax_scale` and `ori_win_left` yourself. A request's rows are its last tokens. With
    unpaged 16-bit caches, it gives gradients to q, both caches and the sinks.

    Args:
        q: fp16 or bf16 [B, S1, N, D] (BSND) or [T, N, D] (TND). D is a multiple of 16 up to 512.
        ori_kv: the raw tokens in q's dtype, [pages, page_size, 1, D] (PA_ND) or [B, S2, 1, D] (BSND). Or packed rows,
            fp8 [..., 1, 640], for a bf16 q of width 512.
        cmp_kv: the compressed entries, laid out in the same way. Without it there is only the window.
        ori_sparse_indices: [B, S1, 1, k] or [T, 1, k], slots of a paged ori_kv that replace the window; -1 is skipped.
        cmp_sparse_indices: in the same shape, the entries that a row reads; -1 is skipped. Without it, a row reads all
            that it sees.
        ori_block_table: [B, pages of a request], for PA_ND. Pages that no window reaches may hold anything.
        cmp_block_table: the same for cmp_kv.
        cu_seqlens_q: [B + 1], a 0 and then the running totals of the rows, for TND.
        cu_seqlens_ori_kv: ignored, as the vendor does with these layouts.
        cu_seqlens_cmp_kv: the same.
        seqused_q: [B], each request's rows, for BSND.
        seqused_kv: [B], each request's raw tokens.
        sinks: fp32 [N], one more logit for each head that enters the denominator only.
        metadata: ignored. The kernel shares out its own work.
        cmp_ratio: the tokens of an entry, 1 to 128. The row at position p sees the first (p + 1) // cmp_ratio entries.
        ori_mask_mode: 4, a window.
        cmp_mask_mode: 3, causal.
        ori_win_left: how far before its own position a row sees. DeepSeek-V4 has 127.
        ori_win_right: how far after it.
        kv_quant_mode: 1. This and the next two describe the packed rows, as the vendor's form for the 950 does.
        tile_size: 64.
        rope_head_dim: 64.

    Returns:
        The output in q's shape, and the log-sum-exp of the logits and the sink. That is fp32 [..., N, 1] with
        `return_softmax_lse`, and else of shape [0]. A row that sees no key gives zeros and -inf.

    Example:
        q, tokens, entries = (torch.randn(1, n, heads, 512).half() for n, heads in ((4, 64), (1024, 1), (8, 1)))
        options = {"softmax_scale": 512**-0.5, "cmp_ratio": 128, "ori_win_left": 127, "layout_kv": "BSND"}
        out, _ = aa.sparse_attn_sharedkv(q, ori_kv=tokens, cmp_kv=entries, **options)
    """
    packing = (("kv_quant_mode", kv_quant_mode, 1), ("tile_size", tile_size, 64), ("rope_head_dim", rope_head_dim, 64))
    for name, given, allowed in packing:
        if given != allowed:
            raise ValueError(f"{name} is {given!r}; allowed: {allowed}, as in the packed rows of 640 bytes")
    return SharedKVOutput(
        *_sparse_attn_sharedkv(
            q=q,
            ori_kv=ori_kv,
            cmp_kv=cmp_kv,
            ori_sparse_indices=ori_sparse_indices,
            cmp_sparse_indices=cmp_sparse_indices,
            ori_block_table=ori_block_table,
            cmp_block_table=cmp_block_table,
            cu_seqlens_q=cu_seqlens_q,
            seqused_q=seqused_q,
            seqused_kv=seqused_kv,
            sinks=sinks,
            softmax_scale=softmax_scale,
            cmp_ratio=cmp_ratio,
            ori_mask_mode=ori_mask_mode,
            cmp_mask_mode=cmp_mask_mode,
            ori_win_left=ori_win_left,
            ori_win_right=ori_win_right,
            layout_q=layout_q,
            layout_kv=layout_kv,
            return_softmax_lse=return_softmax_lse,
        )
    )
