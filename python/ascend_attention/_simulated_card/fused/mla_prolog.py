"""All that comes before MLA's attention, in the two forms that vllm-ascend calls on the 950: 16-bit and MXFP8."""

import torch
from torch import Tensor

from ascend_attention._simulated_card.fused import microscaling
from ascend_attention._simulated_card.fused.layers import npu_interleave_rope, npu_rms_norm
from ascend_attention._simulated_card.fused.memory import write_slots
from ascend_attention._simulated_card.fused.options import require
from ascend_attention._simulated_card.fused.quantizing import npu_dynamic_block_quant

_FP8 = torch.float8_e4m3fn
_MXFP8_WEIGHTS = 3
_PLAIN_ROWS, _PACKED_ROWS = (0, 0, 0), (3, 1, 1)


def _widened(values: Tensor, scales: Tensor | None) -> Tensor:
    """[..., K], with a row of K / 32 scales for each of its rows if it is MXFP8."""
    if scales is None:
        return values.float()
    return microscaling.widened(values, scales.view(torch.uint8).reshape(*values.shape[:-1], -1, 2))


def npu_mla_prolog_v3(
    x: Tensor,
    query_down: Tensor,
    query_up: Tensor,
    key_up: Tensor,
    kv_down: Tensor,
    query_gamma: Tensor,
    kv_gamma: Tensor,
    sin: Tensor,
    cos: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    *,
    cache_index: Tensor,
    dequant_scale_x: Tensor | None = None,
    dequant_scale_w_dq: Tensor | None = None,
    dequant_scale_w_uq_qr: Tensor | None = None,
    dequant_scale_w_dkv_kr: Tensor | None = None,
    rmsnorm_epsilon_cq: float = 1e-5,
    rmsnorm_epsilon_ckv: float = 1e-5,
    query_norm_flag: bool = False,
    weight_quant_mode: int = 0,
    kv_cache_quant_mode: int = 0,
    ckvkr_repo_mode: int = 0,
    quant_scale_repo_mode: int = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Gives the absorbed query, its rope part, no scale for them, and the normed low-rank query with its scales."""
    row_form, dtype = (kv_cache_quant_mode, ckvkr_repo_mode, quant_scale_repo_mode), key_up.dtype
    require(weight_quant_mode in (0, _MXFP8_WEIGHTS), f"weight_quant_mode={weight_quant_mode}")
    is_packed = row_form == _PACKED_ROWS and kv_cache.dtype == _FP8
    require(is_packed or row_form == _PLAIN_ROWS, "a quantised cache other than packed fp8 rows")
    x, nothing = _widened(x, dequant_scale_x), x.new_empty(0, dtype=torch.float32)

    latent, rope = (x @ _widened(kv_down.mT, dequant_scale_w_dkv_kr).mT).tensor_split([len(kv_gamma)], -1)
    latent, _ = npu_rms_norm(latent, kv_gamma, rmsnorm_epsilon_ckv)
    rope = npu_interleave_rope(rope, cos, sin).to(dtype)
    if is_packed:
        values, scales = npu_dynamic_block_quant(latent, dst_type=_FP8)
        rows = torch.cat([each.view(torch.uint8) for each in (values, rope, scales)], -1)
        write_slots(kv_cache.view(torch.uint8), cache_index, rows)
    else:
        write_slots(kv_cache, cache_index, latent)
        write_slots(rope_cache, cache_index, rope)

    normed, _ = npu_rms_norm(x @ _widened(query_down.mT, dequant_scale_w_dq).mT, query_gamma, rmsnorm_epsilon_cq)
    normed, normed_scales = normed.to(dtype), None
    if weight_quant_mode == _MXFP8_WEIGHTS:
        normed, normed_scales = microscaling.npu_dynamic_mx_quant(normed, dst_type=_FP8)
        normed_scales = normed_scales.flatten(-2).flatten(0, -2).view(torch.float8_e8m0fnu)
    heads = _widened(normed, normed_scales) @ _widened(query_up.mT, dequant_scale_w_uq_qr).mT
    query, query_rope = torch.unflatten(heads, -1, (len(key_up), -1)).tensor_split([key_up.shape[1]], -1)
    return (
        torch.einsum("...nd,ndl->...nl", query, key_up.float()).to(dtype).contiguous(),
        npu_interleave_rope(query_rope, cos[..., None, :], sin[..., None, :]).to(dtype),
        nothing,
        normed if query_norm_flag else normed.new_empty(0),
        normed_scales if query_norm_flag and normed_scales is not None else nothing,
    )
