"""The 950's MXFP8: fp8 values, with a power of two for each 32 of them. The scales come in pairs, as e8m0 bytes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from ascend_attention._simulated_card.fused.options import dtype_of, require

_FP8 = torch.float8_e4m3fn
_BLOCK, _BIAS, _LARGEST_EXPONENT = 32, 127, 8
_FP4 = 296


def npu_dynamic_mx_quant(x: Tensor, *, dst_type: int | torch.dtype = _FP4) -> tuple[Tensor, Tensor]:
    """The rule of the Open Compute Project's MX formats: a block's largest value gets fp8's largest exponent."""
    require(dtype_of(dst_type) is _FP8, f"dst_type={dtype_of(dst_type)}")
    blocks = torch.unflatten(pad(x.float(), (0, -x.shape[-1] % (2 * _BLOCK))), -1, (-1, 2, _BLOCK))
    exponents = (blocks.abs().amax(-1).log2().floor() - _LARGEST_EXPONENT).clamp(-_BIAS, _BIAS)
    values = (blocks * (-exponents).exp2()[..., None]).clamp(-448, 448).flatten(-3)[..., : x.shape[-1]]
    return values.to(_FP8), (exponents + _BIAS).to(torch.uint8)


def widened(values: Tensor, scales: Tensor) -> Tensor:
    """[..., K] with [..., ceil(K / 64), 2]."""
    powers = (scales.float() - _BIAS).exp2().flatten(-2)
    return values.float() * powers.repeat_interleave(_BLOCK, -1)[..., : values.shape[-1]]


def operands(
    x1: Tensor, x2: Tensor, x1_scale: Tensor | None, x2_scale: Tensor | None, group_sizes: Sequence[int] | None
) -> tuple[Tensor, Tensor]:
    """[..., M, K] and [..., K, N] in fp32. The second's scales are [..., ceil(K / 64), N, 2]."""
    scales = [each.view(torch.uint8) for each in (x1_scale, x2_scale) if each is not None and each.itemsize == 1]
    has_mx_groups = group_sizes is not None and max(group_sizes[:2]) <= 1 and group_sizes[2] == _BLOCK
    require(x1.dtype == x2.dtype == _FP8 and len(scales) == 2 and has_mx_groups, "fp8 inputs other than MXFP8")
    return widened(x1, scales[0]), widened(x2.mT, scales[1].transpose(-2, -3)).mT


def npu_transpose_quant_batchmatmul(
    x1: Tensor,
    x2: Tensor,
    dtype: int,
    *,
    x1_scale: Tensor | None = None,
    x2_scale: Tensor | None = None,
    group_sizes: Sequence[int] | None = None,
    perm_x1: Sequence[int] = (1, 0, 2),
    perm_x2: Sequence[int] = (0, 1, 2),
    perm_y: Sequence[int] = (1, 0, 2),
) -> Tensor:
    require([*perm_x1, *perm_x2, *perm_y] == [1, 0, 2, 0, 1, 2, 1, 0, 2], "other than the default permutations")
    left, right = operands(x1, x2, x1_scale, x2_scale, group_sizes)
    return (left.transpose(0, 1) @ right).transpose(0, 1).to(dtype_of(dtype)).contiguous()
