"""Flash attention over int8 keys and values."""

from typing import Any, NamedTuple

import torch

from ascend_attention import arguments
from ascend_attention._torch.registration import Arguments, if_paged, torch_operator
from ascend_attention.arguments import Lengths, PageTable, Scale


class AttentionOutput(NamedTuple):
    out: torch.Tensor
    lse: torch.Tensor


def _adjust(given: Arguments) -> None:
    if given["output_scale"] == 0:  # The OpDef spells None as 0.
        raise ValueError("output_scale is 0; allowed: a positive number, with out_dtype int8")
    given["output_scale"] = given["output_scale"] or 0.0
    if given["softmax_scale"] is None:
        query = given["query"]  # One without a head width is op_host's to refuse.
        given["softmax_scale"] = float(max(query.shape[-1], 1) ** -0.5) if query.dim() > 0 else 1.0
    # Undo `expand`, so that making the mask contiguous does not write its repeats out.
    if (mask := given["attn_mask"]) is not None and 0 in mask.stride():
        given["attn_mask"] = mask[tuple(slice(1 if stride == 0 else None) for stride in mask.stride())]


@torch_operator(
    "int8_attention",
    "Int8FlashAttention",
    lists=["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table"],
    paged=if_paged("layout_kv", "key", "value", "key_scale", "value_scale"),
    autocasts=["query"],
    adjust=_adjust,
)
def _int8_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    query_scale: torch.Tensor | None = None,
    key_scale: torch.Tensor | None = None,
    value_scale: torch.Tensor | None = None,
    attn_mask: torch.Tensor | None = None,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_kv: torch.Tensor | None = None,
    block_table: torch.Tensor | None = None,
    sparse_indices: torch.Tensor | None = None,
    uniform_query_scale: float = 1.0,
    uniform_key_scale: float = 1.0,
    uniform_value_scale: float = 1.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    probs: str = "block",
    out_dtype: torch.dtype = torch.float16,
    output_scale: float | None = None,
    return_lse: bool = False,
    key_channel_scale: torch.Tensor | None = None,
    value_channel_scale: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    lse = query.new_empty(query.shape[:-1] if return_lse else (0,), dtype=torch.float32)
    return query.new_empty(query.shape, dtype=out_dtype), lse


def int8_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    query_scale: Scale | None,
    key_scale: Scale | None,
    value_scale: Scale | None,
    *,
    softmax_scale: float | None = None,
    causal: bool = False,
    attn_mask: torch.Tensor | None = None,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    block_table: PageTable | None = None,
    sparse_indices: torch.Tensor | None = None,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    probs: str = "block",
    out_dtype: torch.dtype = torch.float16,
    output_scale: float | None = None,
    return_lse: bool = False,
    key_channel_scale: torch.Tensor | None = None,
    value_channel_scale: torch.Tensor | None = None,
) -> Any:
    """softmax(query . key * softmax_scale + mask) . value, over int8 keys and values, with the softmax in fp32.

    Args:
        query: int8, fp16 or bf16 [B, S1, N1, D] (BSND) or [T, N1, D] (TND).
        key: int8 [B, S2, N2, D], [T2, N2, D], or [pages, page_size, N2, D] (PA_BSND).
        value: like key.
        query_scale: a float, or fp32 in query's shape without the last axis. None for a 16-bit query.
        key_scale: the same for key. None if it has only a channel scale.
        value_scale: the same for value.
        softmax_scale: D ** -0.5 by default.
        causal: aligned at the end, so the last row sees every key.
        attn_mask: additive, or boolean with True for visible; broadcasts to [B, N1, S1, S2].
        actual_seq_lengths_query: [B], each request's rows; running totals for a TND tensor.
        actual_seq_lengths_kv: [B], each request's keys; running totals for a TND tensor.
        block_table: [B, pages of a request], for PA_BSND.
        sparse_indices: [B, S1, N2, k] or [T, N2, k], the positions that each row reads; -1 is skipped.
        probs: "block" keeps the probabilities in 16 bits, and is within 1% of float attention. "global" is
            SmoothQuant's round(127 p), which loses every probability under 1/254 and needs a float value_scale.
        out_dtype: fp16, bf16, fp32, or int8 in steps of `output_scale`.
        key_channel_scale: fp32 [N2, D], which multiplies every key.
        value_channel_scale: the same for value.

    Returns:
        out, in query's shape; with `return_lse`, an `AttentionOutput` of out and its fp32 log-sum-exp [..., N1].
        A row that sees no key gives zeros and -inf.

    Example:
        (q, q_scale), (k, k_scale), (v, v_scale) = (aa.quantize(torch.randn(1, 256, 8, 64)) for _ in range(3))
        out = aa.int8_attention(q, k, v, q_scale, k_scale, v_scale, causal=True)
    """
    if query_scale is None and getattr(query, "dtype", None) != torch.int8:
        query_scale = 1.0
    if key_scale is None and key_channel_scale is not None:
        key_scale = 1.0
    if value_scale is None and value_channel_scale is not None:
        value_scale = 1.0
    query_scales, uniform_query_scale = arguments.tensor_or_real("query_scale", query_scale)
    key_scales, uniform_key_scale = arguments.tensor_or_real("key_scale", key_scale)
    value_scales, uniform_value_scale = arguments.tensor_or_real("value_scale", value_scale)
    out, lse = _int8_attention(
        query=query,
        key=key,
        value=value,
        query_scale=query_scales,
        key_scale=key_scales,
        value_scale=value_scales,
        attn_mask=attn_mask,
        actual_seq_lengths_query=actual_seq_lengths_query,
        actual_seq_lengths_kv=actual_seq_lengths_kv,
        block_table=block_table,
        sparse_indices=sparse_indices,
        uniform_query_scale=uniform_query_scale,
        uniform_key_scale=uniform_key_scale,
        uniform_value_scale=uniform_value_scale,
        softmax_scale=softmax_scale,
        causal=causal,
        layout_query=layout_query,
        layout_kv=layout_kv,
        probs=probs,
        out_dtype=out_dtype,
        output_scale=output_scale,
        return_lse=return_lse,
        key_channel_scale=key_channel_scale,
        value_channel_scale=value_channel_scale,
    )
    return AttentionOutput(out, lse) if return_lse else out
