"""Turns the sample calls of an attention operator into those of its backward pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ascend_attention.samples.record import Inputs


@dataclass(frozen=True, eq=False)
class BackwardCase:
    forward: Any
    """A case of the forward pass."""
    turn: Callable[[Inputs], Inputs]
    """From its arguments to those that the backward pass keeps, with `out` and `softmax_lse`."""
    lse_grad: bool = False
    deterministic: bool = False

    def inputs(self) -> Inputs:
        """Keyword arguments. The gradient of a padding row is NaN, as its query is."""
        inputs = self.turn(self.forward.inputs() | {"return_softmax_lse": True})
        generator, lse = torch.Generator().manual_seed(self.forward.seed + 1), inputs["softmax_lse"]
        query = inputs["query" if "query" in inputs else "q"]
        inputs["out_grad"] = torch.randn(query.shape, generator=generator).to(query.dtype) + 0 * query
        if self.lse_grad:
            inputs["lse_grad"] = torch.randn(lse.shape, generator=generator).masked_fill(lse == -torch.inf, 0)
        return inputs | {"deterministic": self.deterministic}


def typical_results(query: torch.Tensor, keys: int, deterministic: bool) -> Inputs:
    """Of the size that rows of Gaussian data with this many keys give, without the time of a forward pass."""
    out, out_grad = torch.randn(2, *query.shape, generator=torch.Generator().manual_seed(1), dtype=query.dtype)
    lse = torch.full(query.shape[:-1], math.log(max(keys, 1)) + 0.5)
    return {"out": out * max(keys, 1) ** -0.5, "out_grad": out_grad, "softmax_lse": lse, "deterministic": deterministic}


def without(inputs: Inputs, *names: str) -> Inputs:
    return {name: each for name, each in inputs.items() if name not in names}
