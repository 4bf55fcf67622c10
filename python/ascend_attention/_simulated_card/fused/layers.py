"""Norms, rope, activations and products."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_attention._simulated_card.fused.options import require


def npu_rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    inverse_rms = (x.float().square().mean(list(range(-gamma.dim(), 0)), keepdim=True) + epsilon).rsqrt()
    return (x.float() * inverse_rms * gamma.float()).to(x.dtype), inverse_rms


def npu_rms_norm_backward(gradient: Tensor, x: Tensor, gamma: Tensor, inverse_rms: Tensor) -> tuple[Tensor, Tensor]:
    normed, scaled = x.float() * inverse_rms, gradient.float() * gamma.float()
    along = (scaled * normed).mean(list(range(-gamma.dim(), 0)), keepdim=True)
    return ((scaled - normed * along) * inverse_rms).to(x.dtype), (gradient.float() * normed).sum_to_size(gamma.shape)


def npu_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor, Tensor]:
    total = x1 + x2
    return *npu_rms_norm(total, gamma, epsilon), total


def npu_add_rms_norm_bias(
    x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor | None = None, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """vllm-ascend's."""
    normed, inverse_rms, total = npu_add_rms_norm(x1, x2, gamma, epsilon)
    return normed if beta is None else normed + beta, inverse_rms, total


def npu_swiglu(x: Tensor, dim: int = -1) -> Tensor:
    gate, up = x.float().chunk(2, dim)
    return (gate * gate.sigmoid() * up).to(x.dtype)


def _turned(x: Tensor, rotary_mode: str) -> Tensor:
    require(rotary_mode in ("half", "interleave"), f"rotary_mode={rotary_mode!r}")
    if rotary_mode == "interleave":
        return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    first, second = x.chunk(2, -1)
    return torch.cat((-second, first), -1)


def npu_rotary_mul(x: Tensor, cos: Tensor, sin: Tensor, rotary_mode: str = "half") -> Tensor:
    return (x.float() * cos + _turned(x.float(), rotary_mode) * sin).to(x.dtype)


def npu_rotary_mul_backward(
    gradient: Tensor, x: Tensor, cos: Tensor, sin: Tensor, rotary_mode: str = "half"
) -> tuple[Tensor, Tensor, Tensor]:
    wide = gradient.float()
    return (
        (wide * cos - _turned(wide * sin, rotary_mode)).to(x.dtype),
        (wide * x).sum_to_size(cos.shape).to(cos.dtype),
        (wide * _turned(x, rotary_mode)).sum_to_size(sin.shape).to(sin.dtype),
    )


def npu_interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return npu_rotary_mul(torch.cat((x[..., ::2], x[..., 1::2]), -1), cos, sin)


def npu_transpose_batchmatmul(
    x: Tensor,
    weight: Tensor,
    *,
    perm_x1: Sequence[int] = (0, 1, 2),
    perm_x2: Sequence[int] = (0, 1, 2),
    perm_y: Sequence[int] = (1, 0, 2),
) -> Tensor:
    return (x.permute(*perm_x1).float() @ weight.permute(*perm_x2).float()).permute(*perm_y).to(x.dtype).contiguous()


def batch_matmul_transpose(x: Tensor, weight: Tensor, out: Tensor) -> None:
    """vllm-ascend's."""
    out.copy_(npu_transpose_batchmatmul(x, weight, perm_x1=(1, 0, 2)))


def npu_matmul_add_fp32(x: Tensor, weight: Tensor, total: Tensor) -> None:
    total += x.float().mT @ weight.float()
