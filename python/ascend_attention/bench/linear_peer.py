"""W8A8 linears in plain PyTorch, in the ways that may be its fastest."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

from ascend_attention._torch import private
from ascend_attention.bench.harness import time_in_turns

Product = Callable[[torch.Tensor], torch.Tensor]

_SAMPLE_ROWS = 32
_FAR_BEHIND = 3


def products(weight: torch.Tensor, rows: int) -> dict[str, list[Product]]:
    """Ways to multiply int8 [rows, in] by `weight` [out, in] into fp32, which is exact up to 1024 inputs.

    The weight is converted and laid out beforehand, and the buffers are reused.
    """
    floats, y = torch.empty(rows, weight.shape[1]), torch.empty(rows, len(weight))
    sums = torch.empty_like(y, dtype=torch.int32)

    def in_int8(columns: torch.Tensor) -> Product:
        return lambda x: y[: len(x)].copy_(private.int8_matmul(x, columns, out=sums[: len(x)]))

    def in_fp32(columns: torch.Tensor) -> Product:
        return lambda x: torch.mm(floats[: len(x)].copy_(x), columns, out=y[: len(x)])

    # A copy, or the peer would find in the cache what our kernel has just read.
    layouts = [weight.clone().T, weight.T.contiguous()]
    return {"int_mm": [in_int8(each) for each in layouts], "fp32": [in_fp32(each.float()) for each in layouts]}


def contenders(ways: Sequence[Product], x: torch.Tensor) -> list[int]:
    """The ways that are not far behind on a few rows. Without VNNI, `_int_mm` can take seconds on all of them."""
    times = time_in_turns({i: partial(way, x[:_SAMPLE_ROWS]) for i, way in enumerate(ways)}, 3)
    return [i for i, seconds in times.items() if seconds <= _FAR_BEHIND * min(times.values())]


def round_to_int8(y: torch.Tensor) -> torch.Tensor:
    """Overwrites `y`. Ties go to even, which takes PyTorch fewer passes than our rule, away from zero."""
    return y.round_().clamp_(-128, 127).to(torch.int8)


def linear(product: Product, x: torch.Tensor, alpha: float, bias: torch.Tensor) -> torch.Tensor:
    """The fp32 result, for a bias that is already multiplied by beta."""
    y = product(x)
    return torch.add(bias, y, alpha=alpha, out=y)
