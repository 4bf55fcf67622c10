"""Takes an fp32 model's tensors through an fp16 operator without losing small gradients.

A mean over many tokens has gradients that fp16 would flush to zero. So the backward pass multiplies them by a power of
two before the operator, and divides by it afterwards. The factor travels as the gradient of a token.
"""

from typing import Any

import torch
from torch import Tensor

_LARGEST_GRADIENT = 4.0  # Leaves room for the sum over the rows that picked a key.


class _Narrow(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dtypes: tuple[torch.dtype, ...], *tensors: Tensor) -> tuple[Tensor, ...]:
        narrow = [each.to(dtype, copy=True) for each, dtype in zip(tensors, dtypes, strict=True)]
        return tensors[0].new_zeros(()), *narrow

    @staticmethod
    def backward(ctx: Any, factor: Tensor, *gradients: Tensor) -> Any:
        return None, *[each.float() / factor for each in gradients]


class _Widen(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, token: Tensor, result: Tensor) -> Tensor:
        ctx.dtype = result.dtype
        return result.to(torch.float32, copy=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        factor = (_LARGEST_GRADIENT / gradient.abs().amax()).log2().floor().clamp(-100, 100).exp2()
        return factor, (gradient * factor).to(ctx.dtype)


def narrowed(tensors: list[Tensor], dtypes: list[torch.dtype]) -> tuple[Tensor | None, list[Tensor]]:
    """A token for `widened`, and the tensors in their dtypes. Their whole gradient must come through that call."""
    needs_gradient = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    if not needs_gradient or (tensors[0].dtype, dtypes[0]) != (torch.float32, torch.float16):
        return None, [each.to(dtype) for each, dtype in zip(tensors, dtypes, strict=True)]
    token, *narrow = _Narrow.apply(tuple(dtypes), *tensors)  # type: ignore[no-untyped-call]
    return token, narrow


def widened(token: Tensor | None, result: Tensor) -> Tensor:
    return result if token is None else _Widen.apply(token, result)  # type: ignore[no-untyped-call]
