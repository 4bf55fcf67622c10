"""The sample calls of `indexer_kl_loss_grad`: those of the loss, with its statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from ascend_attention import reference
from ascend_attention.ops.indexer_kl_loss import IndexerLossOutput
from ascend_attention.reference.indexer_loss_bounds import gradient_bounds
from ascend_attention.samples import indexer_kl_loss as forward
from ascend_attention.samples.record import Inputs, gaussian

_FORWARD_ONLY = ("sinks", "softmax_max", "softmax_sum", "return_statistics")


def with_statistics(inputs: Inputs, loss_function: Callable[..., Any] = reference.indexer_kl_loss) -> Inputs:
    """From the loss's keyword arguments. The gradient of a row without keys is NaN."""
    loss, *statistics = loss_function(**inputs | {"return_statistics": True})
    d_loss = gaussian(*loss.shape).where(statistics[0].sum(-1) != 0, torch.nan)
    kept = {name: each for name, each in inputs.items() if name not in _FORWARD_ONLY}
    return kept | dict(zip(IndexerLossOutput._fields[1:], statistics, strict=True)) | {"d_loss": d_loss}


@dataclass(frozen=True)
class Case:
    forward: forward.Case
    deterministic: bool = False

    def inputs(self) -> Inputs:
        return with_statistics(self.forward.inputs()) | {"deterministic": self.deterministic}


def _sized(deterministic: bool, **options: Any) -> Inputs:
    return with_statistics(forward.SAMPLES.sized(**options)) | {"deterministic": deterministic}


def _small(name: str, size: int) -> Inputs:
    return Case(forward.SMALL_CASES[name](size), deterministic=True).inputs()


SAMPLES = replace(
    forward.SAMPLES,
    sized=_sized,
    typical={**forward.SAMPLES.typical, "deterministic": False},
    small={name: partial(_small, name) for name in forward.SMALL_CASES},
    random=lambda dice: Case(forward.random_case(dice), dice.chance(0.4)),
    bounds=gradient_bounds,
)
