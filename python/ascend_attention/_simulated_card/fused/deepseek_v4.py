"""What vllm-ascend's extension does around DeepSeek-V4's compressor, indexer and attention."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_attention._simulated_card.fused.layers import npu_rms_norm, npu_rotary_mul
from ascend_attention._simulated_card.fused.memory import npu_scatter_nd_update_, write_slots
from ascend_attention._simulated_card.fused.options import require
from ascend_attention._simulated_card.fused.quantizing import npu_dynamic_quant
from ascend_attention._simulated_card.host import HostViews
from ascend_attention._simulated_card.runtime import CurrentStream
from ascend_attention.reference.packed import pack_640

_FLAT_SLOTS, _SLOT_PAIRS = 1, 2
_SCHEDULE_WORDS = 1024


def npu_sparse_attn_sharedkv_metadata(*_: object) -> Tensor:
    """It shares out the work of a kernel of the vendor's, which the card cannot run."""
    return torch.zeros(_SCHEDULE_WORDS, dtype=torch.int32, device="npu")


npu_kv_quant_sparse_attn_sharedkv_metadata = npu_sparse_attn_sharedkv_metadata
npu_vllm_quant_lightning_indexer_metadata = npu_sparse_attn_sharedkv_metadata


def compressor_metadata(
    cos: Tensor,
    sin: Tensor,
    cu_seqlens: Tensor,
    start_pos: Tensor,
    block_table: Tensor,
    page_size: int,
    slot_format: int,
    ratio: int,
    row_count: int,
    request_count: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The cosines, sines and slot of each entry that a step finishes. The other rows get no turn, and the slot -1."""
    require(slot_format in (_FLAT_SLOTS, _SLOT_PAIRS), f"slot_mapping_format={slot_format}")
    require(request_count > 0, "no requests")
    starts = start_pos[:request_count].long()
    ends = starts + cu_seqlens[: request_count + 1].diff()
    totals = torch.where(starts >= 0, ends // ratio - starts // ratio, 0).cumsum(0)
    rows = torch.arange(row_count, device=cos.device)
    owners = torch.searchsorted(totals, rows, right=True).clamp(max=request_count - 1)
    entries = (ends // ratio - totals)[owners] + rows
    exists = (rows < totals[-1]) & (entries < block_table.shape[1] * page_size) & (entries * ratio < len(cos))
    entries = entries * exists
    pages = block_table[owners, entries // page_size]
    exists &= pages >= 0
    slots = torch.where(exists, pages * page_size + entries % page_size, -1).int()
    return (
        torch.where(exists[:, None], cos[entries * ratio], 1)[:, None, None],
        torch.where(exists[:, None], sin[entries * ratio], 0)[:, None, None],
        slots if slot_format == _FLAT_SLOTS else torch.stack((slots // page_size, slots % page_size), -1),
    )


def inplace_partial_rotary_mul(x: Tensor, cos: Tensor, sin: Tensor, rotary_mode: str, channels: Sequence[int]) -> None:
    part = x[..., channels[0] : channels[1]]
    part.copy_(npu_rotary_mul(part, cos, sin, rotary_mode))


def npu_rms_norm_dynamic_quant(
    x: Tensor, gamma: Tensor, smooth_scale: Tensor | None = None, beta: Tensor | None = None, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor]:
    normed, _ = npu_rms_norm(x.float(), gamma, epsilon)
    return npu_dynamic_quant(normed if beta is None else normed + beta, smooth_scales=smooth_scale)


def npu_scatter_nd_update_v2(target: Tensor, indices: Tensor, updates: Tensor) -> None:
    npu_scatter_nd_update_(target, indices, updates.reshape(*indices.shape[:-1], *target.shape[indices.shape[-1] :]))


def kv_compress_epilog(
    cache: Tensor, x: Tensor, slots: Tensor, group_size: int, quant_mode: int, rounds_scales: bool, layout: int
) -> None:
    form = (cache.shape[-1], group_size, quant_mode, rounds_scales, layout)
    require(form == (640, 64, 2, True, 1), "other than rows of 640 bytes, with an e8m0 scale for each 64 values")
    packed = torch.empty(len(x), 640, dtype=torch.uint8, device=x.device)
    target, source = map(HostViews(), (packed, x))  # The reference needs float64, which a card lacks.
    CurrentStream().submit(lambda: target.copy_(pack_640(source).view(torch.uint8)))
    write_slots(cache.view(torch.uint8), slots, packed)


def indexer_compress_epilog_v2(cache: Tensor, x: Tensor, slots: Tensor, layout: int = 2) -> None:
    """A page of bytes holds its fp8 keys, and then their fp32 scales."""
    page_size, width = cache.shape[1], x.shape[-1]
    require(layout == 2 and width <= 128 and cache.shape[-1] == width + 4, "other than one fp32 scale for each key")
    keys, scales = npu_dynamic_quant(x, dst_type=torch.float8_e4m3fn)
    for part, rows in zip(cache.flatten(1).tensor_split([page_size * width], 1), (keys, scales), strict=True):
        write_slots(torch.unflatten(part, 1, (page_size, -1)), slots, rows.view(torch.uint8))


def npu_hc_pre_v2(
    x: Tensor, weight: Tensor, scales: Tensor, bias: Tensor, streams: int, rounds: int, norm_eps: float, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Hyper-connections: a layer's input from the residual streams, and the two weights that `npu_hc_post` takes."""
    flat, sizes = x.float().flatten(-2), [streams, streams, streams**2]
    mixes = flat @ weight.mT * (flat.square().mean(-1, keepdim=True) + norm_eps).rsqrt()
    reading, writing, mixing = (
        mix * scale + shift
        for mix, scale, shift in zip(torch.split(mixes, sizes, -1), scales, torch.split(bias, sizes), strict=True)
    )
    mixing = torch.unflatten(mixing, -1, (streams, streams)).softmax(-1) + eps
    for axis in [-2, *[-1, -2] * (rounds - 1)]:  # Sinkhorn's iteration.
        mixing = mixing / (mixing.sum(axis, keepdim=True) + eps)
    return ((reading.sigmoid() + eps)[..., None] * x).sum(-2).to(x.dtype), 2 * writing.sigmoid(), mixing


def npu_hc_post(x: Tensor, residual: Tensor, writing: Tensor, mixing: Tensor) -> Tensor:
    return (writing[..., None] * x[..., None, :] + mixing.mT @ residual.float()).to(x.dtype)
