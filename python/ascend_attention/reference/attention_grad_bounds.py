"""The interval in which each element of a right gradient of attention lies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.attention import Row
from ascend_attention.reference.attention_bounds import Interval, logit_error
from ascend_attention.reference.attention_grad import (
    Differentiation,
    RowGrads,
    deltas,
    of_row,
    saved_probabilities,
)

_SUM_ERROR = 2e-6  # Of an fp32 sum, as a share of its terms' magnitudes.
_LEAST_WEIGHT = 2.0**-76  # The CPU's exponential gives 0 a little below this.
# No operand counts as smaller, so that the error of a subnormal weight also covers that of a subnormal product.
_LEAST_MAGNITUDE = 0.125


class GradBounds(NamedTuple):
    intervals: Mapping[str, Interval]

    def mismatch(self, result: Sequence[torch.Tensor]) -> str | None:
        """Describe the first wrong element."""
        pairs = zip(self.intervals.items(), result, strict=True)
        return next(filter(None, (bounds.mismatch(name, each) for (name, bounds), each in pairs)), None)


def grad_bounds(operator: Differentiation, inputs: dict[str, Any]) -> GradBounds:
    """A backend may round both kinds of weight to 16 bits, and then what each row adds to a key's gradient."""
    dtype, scale_name = inputs["out"].dtype, "scale_value" if "scale_value" in inputs else "softmax_scale"
    limits, scale = torch.finfo(dtype), abs(inputs[scale_name])
    floor = max(4 * limits.smallest_normal * limits.eps, _LEAST_WEIGHT)
    floats = (*operator.names, "out_grad", "out")
    sizes = inputs | {scale_name: scale}
    sizes |= {name: inputs[name].abs().clamp(min=_LEAST_MAGNITUDE) for name in floats if inputs.get(name) is not None}
    if inputs.get("lse_grad") is not None:
        sizes["lse_grad"] = -inputs["lse_grad"].abs()
    delta, delta_size = deltas(inputs), deltas(sizes)

    def errors_of(row: Row, size: Row) -> RowGrads:
        probabilities, out_grad = saved_probabilities(row, inputs), of_row(sizes["out_grad"], row)
        errors = probabilities * (1.01 * limits.eps + 2 * logit_error(size)) + floor
        differences = of_row(inputs["out_grad"], row) @ row.values.mT - of_row(delta[..., None], row)
        terms = out_grad @ size.values.mT + of_row(delta_size[..., None], row)
        of_logits = errors * differences.abs() + _SUM_ERROR * probabilities * terms + floor / (scale or 1.0)
        return RowGrads(of_logits, errors.mT @ out_grad)

    errors = operator.take_back(sizes, map(errors_of, operator.rows(inputs), operator.rows(sizes)))
    *exact, _ = operator.exact(inputs)
    intervals = {
        f"{name}_grad": Interval((each - error).to(dtype), (each + error).to(dtype))
        for name, each, error in zip(operator.names, exact, errors, strict=True)
    }
    slack = _SUM_ERROR * delta_size
    return GradBounds(intervals | {"delta": Interval((delta - slack).float(), (delta + slack).float())})
