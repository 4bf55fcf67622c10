"""Quantising, and the products of 8-bit values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_attention._simulated_card.fused import microscaling
from ascend_attention._simulated_card.fused.layers import npu_add_rms_norm_bias
from ascend_attention._simulated_card.fused.options import dtype_of, require

_E8M0 = 293


def _narrowed(values: Tensor, dtype: torch.dtype) -> Tensor:
    return (values.round().clamp(-128, 127) if dtype is torch.int8 else values).to(dtype)


def npu_dynamic_quant(
    x: Tensor, *, smooth_scales: Tensor | None = None, dst_type: int | torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    dtype = dtype_of(dst_type)
    require(dtype.itemsize == 1, f"dst_type={dtype}")
    wide = x.float() if smooth_scales is None else x.float() * smooth_scales.float()
    scale = wide.abs().amax(-1, keepdim=True) / (127 if dtype is torch.int8 else torch.finfo(dtype).max)
    return _narrowed(wide / scale.masked_fill(scale == 0, 1), dtype), scale[..., 0]


def npu_dynamic_block_quant(
    x: Tensor, *, dst_type: int | torch.dtype = 1, col_block_size: int = 128
) -> tuple[Tensor, Tensor]:
    blocks = torch.unflatten(torch.nn.functional.pad(x, (0, -x.shape[-1] % col_block_size)), -1, (-1, col_block_size))
    values, scales = npu_dynamic_quant(blocks, dst_type=dst_type)
    return values.flatten(-2)[..., : x.shape[-1]].contiguous(), scales


def npu_quantize(
    x: Tensor, scales: Tensor, zero_points: Tensor | None, dtype: int, axis: int = 1, div_mode: bool = True
) -> Tensor:
    require(dtype_of(dtype).itemsize == 1, f"dtype={dtype_of(dtype)}")
    shape = [-1, *[1] * (x.dim() - 1 - axis % x.dim())]
    scaled = (torch.div if div_mode else torch.mul)(x.float(), scales.float().reshape(shape))
    return _narrowed(scaled if zero_points is None else scaled + zero_points.reshape(shape), dtype_of(dtype))


def npu_add_rms_norm_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    beta: Tensor | None = None,
    *,
    epsilon: float = 1e-6,
    div_mode: bool = True,
) -> tuple[Tensor, Tensor, Tensor]:
    """The second result belongs to a second scale."""
    normed, _, total = npu_add_rms_norm_bias(x1, x2, gamma, beta, epsilon)
    values = npu_quantize(normed, scales, zero_points, 1, -1, div_mode)
    return values, torch.empty_like(values), total


def npu_add_rms_norm_dynamic_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    *,
    beta: Tensor | None = None,
    epsilon: float = 1e-6,
    output_mask: Sequence[bool] = (),
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Without smoothing, both quantised results are the same."""
    normed, _, total = npu_add_rms_norm_bias(x1, x2, gamma, beta, epsilon)
    values, scale = npu_dynamic_quant(normed)
    return values, values.clone(), total, scale, scale.clone()


def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: int | None = None,
    pertoken_scale_dtype: int | None = None,
    scale_dtype: int | None = None,
    group_sizes: Sequence[int] | None = None,
) -> Tensor:
    if x1.is_floating_point():
        require(pertoken_scale_dtype == scale_dtype == _E8M0 and offset is None, "fp8 inputs other than MXFP8")
        product = torch.matmul(*microscaling.operands(x1, x2, pertoken_scale, scale, group_sizes))
        return _narrowed(product if bias is None else product + bias, dtype_of(output_dtype))
    require(not (pertoken_scale_dtype or scale_dtype or group_sizes), "int8 inputs and grouped scales")
    require(x1.dtype == x2.dtype == torch.int8 and scale.is_floating_point(), "other than int8 inputs and float scales")
    dtype, product = dtype_of(output_dtype), x1.int() @ x2.int()
    if bias is not None and not bias.is_floating_point():
        product, bias = product + bias, None
    if dtype is torch.int32:
        return product
    scaled = product * scale.float() * (1 if pertoken_scale is None else pertoken_scale[..., None])
    return _narrowed(scaled + sum(each for each in (offset, bias) if each is not None), dtype)
