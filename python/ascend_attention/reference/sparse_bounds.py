"""The interval in which each element of a right `sparse_flash_attention` result lies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.attention_bounds import Interval, logit_error, weighted_interval
from ascend_attention.reference.sparse_attention import as_statistics, listed_rows, row_statistics

_FACTORS = ("query", "key", "query_rope", "key_rope", "scale_value")


class SparseBounds(NamedTuple):
    attention_out: Interval
    softmax_max: Interval
    softmax_sum: Interval

    def mismatch(self, result: Sequence[torch.Tensor]) -> str | None:
        """Describe the first wrong element."""
        found = (bounds.mismatch(name, each) for bounds, name, each in zip(self, self._fields, result, strict=True))
        return next(filter(None, found), None)


def sparse_bounds(inputs: dict[str, Any], *, random_values: bool = False) -> SparseBounds:
    """Bounds for these keyword arguments. They are tighter if the values' signs are known to be random.

    A backend may round exp(logit - a running maximum) to the key's dtype before it multiplies the values.
    """
    query, limits = inputs["query"], torch.finfo(inputs["query"].dtype)
    out, statistics = torch.zeros(2, *query.shape), torch.zeros(2, 2, *query.shape[:-1])
    arguments = {name: each for name, each in inputs.items() if name != "return_softmax_lse"}
    # The error of an fp32 sum follows the size of its terms, even where they cancel.
    magnitudes = arguments | {name: abs(inputs[name]) for name in _FACTORS if inputs.get(name) is not None}
    for row, sizes in zip(listed_rows(**arguments), listed_rows(**magnitudes), strict=True):
        weights, slack = row.probabilities, logit_error(sizes)
        spacing = weights.maximum(weights.amax(-1, keepdim=True) * limits.smallest_normal) * limits.eps
        spacing.clamp_(min=2 * torch.finfo(torch.float32).smallest_normal)  # A subnormal fp32 weight may become 0.
        ends = weighted_interval(row, weights.minimum(spacing / 2), slack, random_values)
        out.flatten(1, -3)[:, row.number] = torch.stack(ends).flatten(1, 2)
        exact = row_statistics(row)
        error = slack[..., 0] * torch.stack([exact[1].sign(), 2 * exact[1]])
        statistics.flatten(2, -2)[:, :, row.number] = torch.stack([exact - error, exact + error], 1).flatten(2)
    statistics = as_statistics(statistics, inputs["key"].shape[-2])
    maxima, sums = statistics if inputs.get("return_softmax_lse") else torch.empty(2, 2, 0)
    return SparseBounds(Interval(*out.to(query.dtype)), Interval(*maxima), Interval(*sums))
