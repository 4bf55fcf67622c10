"""W8A8 linears in plain PyTorch, in the ways that may be its fastest."""

from collections.abc import Callable

import torch

Product = Callable[[torch.Tensor], torch.Tensor]


def products(weight: torch.Tensor) -> dict[str, list[Product]]:
    """Ways to multiply int8 rows by `weight` [out, in] into fp32, which is exact up to 1024 inputs.

    The weight is converted and laid out beforehand.
    """

    def in_int8(columns: torch.Tensor) -> Product:
        return lambda x: torch._int_mm(x, columns).float()

    def in_fp32(columns: torch.Tensor) -> Product:
        return lambda x: x.float() @ columns

    layouts = [weight.T, weight.T.contiguous()]
    return {"int_mm": [in_int8(each) for each in layouts], "fp32": [in_fp32(each.float()) for each in layouts]}


def round_to_int8(y: torch.Tensor) -> torch.Tensor:
    """Overwrites `y`. Ties go to even, which takes PyTorch fewer passes than our rule, away from zero."""
    return y.round_().clamp_(-128, 127).to(torch.int8)


def linear(product: Product, x: torch.Tensor, alpha: float, bias: torch.Tensor) -> torch.Tensor:
    """The fp32 result, for a bias that is already multiplied by beta."""
    y = product(x)
    return torch.add(bias, y, alpha=alpha, out=y)
