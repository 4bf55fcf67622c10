"""What the attention operators' backward passes do in PyTorch, on one number for each row and head."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor


def saved_results(out: Tensor, out_grad: Tensor, lse: Tensor, lse_grad: Tensor | None) -> dict[str, Any]:
    """Arguments of a gradient operator. A row without keys has no gradient, whatever log(0) has made of it."""
    lse_grad = None if lse_grad is None else lse_grad.masked_fill(lse == -torch.inf, 0)
    return {"out": out, "out_grad": out_grad, "softmax_lse": lse, "lse_grad": lse_grad}


def by_parameter(
    found: Sequence[Tensor], inputs: Mapping[str, Any], sinks: Tensor | None, lse: Tensor
) -> dict[str, Tensor]:
    """`found` has a gradient for each of `inputs`, and then delta."""
    gradients = {name: each for (name, given), each in zip(inputs.items(), found, strict=False) if given is not None}
    if sinks is not None:  # A sink is a key whose value is zero.
        terms = ((sinks - lse).exp() * found[-1]).masked_fill(lse == -torch.inf, 0)
        gradients["sinks"] = -terms.flatten(0, -2).sum(0)
    return gradients
