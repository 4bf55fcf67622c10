"""The interval in which each element of a right result lies, for the attention operators with 16-bit queries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.attention import Row
from ascend_attention.reference.attention_bounds import Interval, logit_error, weighted_interval
from ascend_attention.reference.shared_kv import shared_rows, unpacked
from ascend_attention.reference.sparse_attention import as_statistics, listed_rows, row_statistics, unpacked_arguments

_LEAST_WEIGHT = 2.0**-80  # The CPU's exponential gives 0 below this.
_FACTORS = ("query", "key", "query_rope", "key_rope", "scale_value")


class SparseBounds(NamedTuple):
    attention_out: Interval
    softmax_max: Interval
    softmax_sum: Interval

    def mismatch(self, result: Sequence[torch.Tensor]) -> str | None:
        """Describe the first wrong element."""
        found = (bounds.mismatch(name, each) for bounds, name, each in zip(self, self._fields, result, strict=True))
        return next(filter(None, found), None)


class SharedKVBounds(NamedTuple):
    out: Interval
    softmax_lse: Interval

    def mismatch(self, result: Sequence[torch.Tensor]) -> str | None:
        return self.out.mismatch("out", result[0]) or self.softmax_lse.mismatch("softmax_lse", result[1])


def _outputs(
    row: Row, slack: torch.Tensor, dtype: torch.dtype, unit: torch.Tensor | float, random_values: bool
) -> torch.Tensor:
    """The two ends, [2, heads, D], if weights are rounded to `dtype` as multiples of the probability `unit`."""
    weights, limits = row.probabilities, torch.finfo(dtype)
    spacing = weights.maximum(torch.as_tensor(unit * limits.smallest_normal)) * limits.eps
    spacing.clamp_(min=2 * _LEAST_WEIGHT)
    return torch.stack(weighted_interval(row, weights.minimum(spacing / 2), slack, random_values)).flatten(1, 2)


def sparse_bounds(inputs: dict[str, Any], *, random_values: bool = False) -> SparseBounds:
    """Bounds for these keyword arguments. They are tighter if the values' signs are known to be random.

    A backend may round exp(logit - a running maximum) to the key's dtype before it multiplies the values.
    """
    query = inputs["query"]
    out, statistics = torch.zeros(2, *query.shape), torch.zeros(2, 2, *query.shape[:-1])
    arguments = {name: each for name, each in inputs.items() if name != "return_softmax_lse"}
    # The error of an fp32 sum follows the size of its terms, even where they cancel.
    magnitudes = arguments | {name: abs(inputs[name]) for name in _FACTORS if inputs.get(name) is not None}
    for row, sizes in zip(listed_rows(**arguments), listed_rows(**magnitudes), strict=True):
        slack, largest = logit_error(sizes), row.probabilities.amax(-1, keepdim=True)
        out.flatten(1, -3)[:, row.number] = _outputs(row, slack, query.dtype, largest, random_values)
        exact = row_statistics(row)
        error = slack[..., 0] * torch.stack([exact[1].sign(), 2 * exact[1]])
        statistics.flatten(2, -2)[:, :, row.number] = torch.stack([exact - error, exact + error], 1).flatten(2)
    statistics = as_statistics(statistics, inputs["key"].shape[-2])
    maxima, sums = statistics if inputs.get("return_softmax_lse") else torch.empty(2, 2, 0)
    return SparseBounds(Interval(*out.to(query.dtype)), Interval(*maxima), Interval(*sums))


def packed_bounds(inputs: dict[str, Any]) -> SparseBounds:
    """For the keyword arguments of `kv_quant_sparse_flash_attention`."""
    return sparse_bounds(unpacked_arguments(**inputs))


def shared_kv_bounds(inputs: dict[str, Any]) -> SharedKVBounds:
    """For those of `sparse_attn_sharedkv`. A backend may round the probabilities after it has normalised them."""
    q = inputs["q"]
    out, lse = torch.zeros(2, *q.shape), torch.full((2, *q.shape[:-1], 1), -torch.inf)
    magnitudes: dict[str, Any] = {
        name: unpacked(inputs[name]).abs() for name in ("q", "ori_kv", "cmp_kv") if inputs.get(name) is not None
    }
    magnitudes["softmax_scale"] = abs(inputs["softmax_scale"])
    for row, sizes in zip(shared_rows(**inputs), shared_rows(**inputs | magnitudes), strict=True):
        slack, exact = logit_error(sizes), row.logits.logsumexp(-1, keepdim=True)
        out.flatten(1, -3)[:, row.number] = _outputs(row, slack, q.dtype, 1.0, random_values=False)
        lse.flatten(1, -3)[:, row.number] = torch.cat([exact - slack, exact + slack])
    return SharedKVBounds(
        Interval(*out.to(q.dtype)), Interval(*(lse if inputs.get("return_softmax_lse") else torch.empty(2, 0)))
    )
