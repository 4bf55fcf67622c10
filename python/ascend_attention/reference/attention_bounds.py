"""How far a right `int8_attention` result may lie from float64 attention on the dequantised inputs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.attention import Row, attention_rows, global_output
from ascend_attention.reference.linear import to_output

# The contract for a head's row: a share of its own norm, or where its values cancel, a share of theirs.
_OF_THE_RESULT, _OF_THE_VALUES = 0.01, 0.001
# What fp32 arithmetic may do to a logit: a part that is fixed (exp, sums) and a part in proportion to the largest.
_FIXED_ERROR, _RELATIVE_ERROR = 1e-5, 1e-6
# By Hoeffding's inequality, a sum of terms with random signs passes 7 times their norm with probability under 5e-11.
_DEVIATIONS = 7
_OUTPUT_OPTIONS = ("probs", "out_dtype", "output_scale", "return_lse")


class Interval(NamedTuple):
    low: torch.Tensor
    high: torch.Tensor

    def mismatch(self, name: str, actual: torch.Tensor) -> str | None:
        if (actual.shape, actual.dtype) != (self.low.shape, self.low.dtype):
            return f"{name} is {actual.dtype} {list(actual.shape)}, expected {self.low.dtype} {list(self.low.shape)}"
        wrong = ~((actual >= self.low) & (actual <= self.high))
        if not wrong.any():
            return None
        at = tuple(wrong.nonzero()[0].tolist())
        return (
            f"{name} of row {at[:-1]}, position {at[-1]}: got {actual[at].item()}, "
            f"expected {self.low[at].item()}..{self.high[at].item()}; {int(wrong.sum())} of {wrong.numel()} are wrong"
        )


class Distance(NamedTuple):
    """Each head's row lies within `radius` of `exact`, before it is rounded to `dtype`."""

    exact: torch.Tensor
    radius: torch.Tensor
    dtype: torch.dtype

    @property
    def low(self) -> torch.Tensor:
        return to_output(self.exact - self.radius[..., None], self.dtype)

    @property
    def high(self) -> torch.Tensor:
        return to_output(self.exact + self.radius[..., None], self.dtype)

    def mismatch(self, name: str, actual: torch.Tensor) -> str | None:
        if found := Interval(self.low, self.high).mismatch(name, actual):
            return found
        if self.dtype == torch.int8:
            errors = (actual - self.exact.clamp(-128, 127)).abs() - 0.5
        else:
            limits = torch.finfo(self.dtype)
            rounding = actual.double().abs().clamp(min=limits.smallest_normal) * limits.eps / 2
            errors = ((actual - self.exact).abs() - rounding).masked_fill(actual.isinf(), 0)
        distances = errors.clamp(min=0).norm(dim=-1)
        if not (wrong := distances > self.radius).any():
            return None
        at = tuple(wrong.nonzero()[0].tolist())
        return f"{name} of row {at} is off by {distances[at]:.3g}; allowed: {self.radius[at]:.3g}"


class AttentionBounds(NamedTuple):
    out: Interval | Distance
    lse: Interval

    def mismatch(self, result: torch.Tensor | tuple[torch.Tensor, torch.Tensor]) -> str | None:
        """Describe the first wrong element of out, or of (out, lse)."""
        if isinstance(result, torch.Tensor):
            return self.out.mismatch("out", result)
        return self.lse.mismatch("lse", result[1]) or self.out.mismatch("out", result[0])


def logit_error(row: Row) -> torch.Tensor:
    """[N2, group, 1]. Keys of no weight do not count, since a mask may give them a huge logit."""
    largest = row.logits.abs().masked_fill(row.probabilities == 0, 0).amax(-1, keepdim=True)
    return _FIXED_ERROR + _RELATIVE_ERROR * largest


def weighted_interval(row: Row, errors: torch.Tensor, slack: torch.Tensor, random_values: bool) -> Interval:
    """Around float attention, if each weight is off by up to its entry of `errors` and each logit by `slack`."""
    weights = row.probabilities * row.value_scales
    error = errors @ row.values.abs()
    if random_values:
        error = error.minimum(_DEVIATIONS * (errors.square() @ row.values.square()).sqrt())
    error += 2 * slack * (weights @ row.values.abs())
    exact = weights @ row.values
    return Interval(exact - error, exact + error)


def _exact_and_radius(row: Row, slack: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    weights = row.probabilities * row.value_scales
    exact, values_norm = weights @ row.values, weights @ row.values.norm(dim=-1, keepdim=True)
    radius = (_OF_THE_RESULT * exact.norm(dim=-1, keepdim=True)).maximum(_OF_THE_VALUES * values_norm)
    return exact, (radius + 2 * slack * values_norm).expand_as(exact)


def _global_interval(row: Row, slack: torch.Tensor) -> Interval:
    """The integer sums. They are exact, except that 127 p may round either way when it is next to a half."""
    steps = 127 * row.probabilities
    fewest, most = (steps * (1 - 2 * slack)).round(), (steps * (1 + 2 * slack)).round()
    positive, negative = row.values.clamp(min=0), row.values.clamp(max=0)
    return Interval(fewest @ positive + most @ negative, most @ positive + fewest @ negative)


def _rows_and_slacks(arguments: dict[str, Any]) -> Iterator[tuple[Row, torch.Tensor]]:
    """An int8 product is exact. The error of one in fp32 follows the size of its terms, even where they cancel."""
    rows = attention_rows(**arguments)
    if arguments["query"].dtype == torch.int8 and arguments.get("key_channel_scale") is None:
        return ((row, logit_error(row)) for row in rows)
    factors = [name for name in ("query", "key", "key_channel_scale") if arguments.get(name) is not None]
    magnitudes = attention_rows(**arguments | {name: arguments[name].float().abs() for name in factors})
    return ((row, logit_error(row).maximum(logit_error(sizes))) for row, sizes in zip(rows, magnitudes, strict=True))


def attention_bounds(inputs: dict[str, Any], *, random_values: bool = False) -> AttentionBounds:
    """Bounds for these keyword arguments. They hold for any values, whatever `random_values` says."""
    shape, output_scale = inputs["query"].shape, inputs.get("output_scale")
    is_global, dtype = inputs.get("probs", "block").lower() == "global", inputs.get("out_dtype", torch.float16)
    out = torch.zeros(2, *shape, dtype=torch.float64)
    lse = torch.full((2, *shape[:-1]), -torch.inf)
    for row, slack in _rows_and_slacks({name: each for name, each in inputs.items() if name not in _OUTPUT_OPTIONS}):
        if is_global:
            ends = global_output(torch.stack(_global_interval(row, slack)), inputs["value_scale"], output_scale)
        else:
            ends = torch.stack(_exact_and_radius(row, slack)) / (output_scale or 1.0)
        out.flatten(1, -3)[:, row.number] = ends.flatten(1, 2)
        exact, error = row.logits.logsumexp(-1).flatten(), slack.flatten()
        lse.flatten(1, -2)[:, row.number] = torch.stack([exact - error, exact + error])
    of_out = Interval(*to_output(out, dtype)) if is_global else Distance(out[0], out[1, ..., 0], dtype)
    return AttentionBounds(of_out, Interval(*lse))
