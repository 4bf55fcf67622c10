"""The interval in which each element of a right result lies, for the indexer's loss and its gradients."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.attention_bounds import Interval
from ascend_attention.reference.indexer_loss import (
    Gradients,
    Selection,
    indexer_kl_loss,
    indexer_kl_loss_grad,
    score_slopes,
    selections,
)

# What fp32 arithmetic may do to a sum: a part that is fixed (exp, log) and a part in proportion to its terms.
_FIXED_ERROR, _RELATIVE_ERROR = 1e-5, 5e-7
_LEAST_PROBABILITY = 2.0**-79  # The CPU's exponential gives 0 below half of this.
_LEAST_SHARE = 2.0**-32  # The same over the least sum of a target, for the most heads.
_FACTORS = ("index_query", "index_key", "weights", "query", "key", "query_rope", "key_rope", "scale_value")


class NamedBounds(NamedTuple):
    intervals: Mapping[str, Interval]

    def mismatch(self, result: torch.Tensor | Sequence[torch.Tensor]) -> str | None:
        """Describe the first wrong element."""
        pairs = zip(self.intervals.items(), [result] if isinstance(result, torch.Tensor) else result, strict=True)
        return next(filter(None, (bounds.mismatch(name, each) for (name, bounds), each in pairs)), None)


def _sizes(inputs: Mapping[str, Any]) -> dict[tuple[int, int], Selection]:
    """Each selection with all factors positive. The error of an fp32 sum follows its terms, even where they cancel."""
    names = inspect.signature(selections).parameters
    arguments = {name: abs(each) if name in _FACTORS else each for name, each in inputs.items() if name in names}
    return {(each.row, each.head): each for each in selections(**arguments)}


def _slack(size: Selection) -> tuple[torch.Tensor, torch.Tensor]:
    """How far a logit and a score may be off."""
    return _FIXED_ERROR + _RELATIVE_ERROR * size.logits.max(), _FIXED_ERROR + _RELATIVE_ERROR * size.scores.max()


def _around(exact: torch.Tensor, radius: torch.Tensor | float) -> Interval:
    return Interval(*((exact.double() + sign * radius).to(exact.dtype) for sign in (-1, 1)))


def loss_bounds(inputs: dict[str, Any]) -> NamedBounds:
    """For the keyword arguments of `indexer_kl_loss`."""
    arguments: dict[str, Any] = {**inputs, "return_statistics": True}
    loss, target_sum, index_lse, target, lse = indexer_kl_loss(**arguments)
    of_logits, of_scores, of_loss = torch.zeros(3, *target_sum.shape, dtype=torch.float64)
    for at, size in _sizes(inputs).items():
        logit, score = _slack(size)
        of_logits.flatten(0, -2)[at], of_scores.flatten(0, -2)[at] = logit, score
        # A change of the target by some share changes the loss by that share of the terms |ln P - ln softmax I|.
        terms = 1 + 2 * torch.tensor(len(size.entries)).log() + target_sum.shape[-1] * loss.flatten()[at[0]]
        of_loss.flatten(0, -2)[at] = 2 * logit * terms + 2 * score
    intervals = {"loss": _around(loss, of_loss.mean(-1))}
    if inputs.get("return_statistics"):
        intervals["target_sum"] = _around(target_sum, 2 * of_logits * target_sum)
        intervals["index_lse"] = _around(index_lse, of_scores)
        if inputs["sparse_indices"] is None:
            by_key_head = of_logits.repeat_interleave(lse.shape[-3] // of_logits.shape[-1], -1).mT[..., None]
            radii = 0.0, by_key_head + _RELATIVE_ERROR * lse.abs()
        else:
            radii = 2 * of_logits[..., None] * target + inputs["query"].shape[-2] * _LEAST_PROBABILITY, 0.0
        intervals |= {"target": _around(target, radii[0]), "attention_lse": _around(lse, radii[1])}
    return NamedBounds(intervals)


def gradient_bounds(inputs: dict[str, Any], exact: Sequence[torch.Tensor] | None = None) -> NamedBounds:
    """For those of `indexer_kl_loss_grad`. They lie around `exact`, if that is given.

    A backend may round to the inputs' dtype the slope at each product, and a row's term of a key's gradient.
    """
    tensors = [inputs[name] for name in _FACTORS[:3]]
    limits, sizes, radii = torch.finfo(tensors[0].dtype), _sizes(inputs), Gradients.zeros_like(*tensors)
    for each, factor, predicted, wanted in score_slopes(**inputs):
        size = sizes[each.row, each.head]
        logit, score = _slack(size)
        d_scores = (factor * (predicted - wanted)).abs()
        error = factor.abs() * (2 * score * predicted + 2 * logit * wanted + _LEAST_SHARE)
        products, doubt = each.products, _RELATIVE_ERROR * size.products
        slopes = size.weights[:, None] * d_scores
        rounding = slopes.clamp(min=limits.smallest_normal) * limits.eps
        # ReLU may or may not pass a product that is 0 to within rounding.
        of_slopes = (size.weights[:, None] * error + rounding) * (products > -doubt) + slopes * (products.abs() < doubt)
        radii.add(size, of_slopes, products.relu() @ error + 4 * doubt @ d_scores)
        least = torch.full(each.index_keys.shape, limits.smallest_normal * limits.eps, dtype=torch.float64)
        radii.d_index_key.flatten(0, -3)[:, each.head].index_add_(0, each.key_rows, least)
    if exact is None:
        exact = indexer_kl_loss_grad(**inputs | {name: inputs[name].double() for name in _FACTORS[:2]})
    return NamedBounds(
        {
            name: Interval((middle - radius).to(like.dtype), (middle + radius).to(like.dtype))
            for name, middle, radius, like in zip(Gradients._fields, exact, radii, tensors, strict=True)
        }
    )
