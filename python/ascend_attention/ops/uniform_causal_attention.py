"""A running mean under beam search."""

from typing import NamedTuple

import torch

from ascend_attention.ops import arguments, registration
from ascend_attention.ops.integers import required_integers
from ascend_attention.ops.registration import Call
from ascend_attention.runtime import package
from ascend_attention.runtime.operator import Operator

_LAST_STEP = 2**24


class RunningMean(NamedTuple):
    out: torch.Tensor
    state: torch.Tensor


def _operator() -> Operator:
    return package.operator("UniformCausalAttention", "uniform_causal_attention")


def _call(
    features: torch.Tensor,
    state: torch.Tensor,
    step: torch.Tensor,
    selected_beams: torch.Tensor,
    *,
    input_scale: float | None = None,
    input_zero_point: int = 0,
    output_scale: float | None = None,
    output_zero_point: int = 0,
) -> Call:
    return Call(
        [features, state, step, selected_beams],
        {
            "input_scale": input_scale or 0.0,
            "input_zero_point": input_zero_point,
            "output_scale": output_scale or 0.0,
            "output_zero_point": output_zero_point,
        },
    )


def _fake(features: torch.Tensor, state: torch.Tensor, **_: object) -> tuple[torch.Tensor, torch.Tensor]:
    return features.new_empty(features.shape), state.new_empty(state.shape)


_uniform_causal_attention = registration.define("uniform_causal_attention", _operator, _call, _fake)


def uniform_causal_attention(
    features: torch.Tensor,
    state: torch.Tensor,
    step: torch.Tensor | int,
    selected_beams: arguments.Lengths,
    *,
    input_scale: float | None = None,
    input_zero_point: int = 0,
    output_scale: float | None = None,
    output_zero_point: int = 0,
) -> RunningMean:
    """One step of the mean of each beam's features along its ancestry. `nn.UniformCausalAttention` keeps the state.

    Args:
        features: [beams, F], perhaps with further axes of size 1 before F; fp32, fp16, bf16 or uint8.
        state: fp32 [beams, F], the sums so far. It is not changed, and step 1 does not read it.
        step: Counts from 1. An int, or an integer tensor with one element, which lets one graph serve every step.
        selected_beams: [beams], the beam of the step before that each beam continues.
        input_scale: For uint8 only. The features stand for (x - input_zero_point) * input_scale.
        input_zero_point: 0..255.
        output_scale: For uint8 only. The result is round(mean / output_scale) + output_zero_point, saturated.
        output_zero_point: 0..255.

    Returns:
        The means, in the shape and dtype of features, and the new state.

    Example:
        out, state = aa.uniform_causal_attention(torch.randn(4, 64), torch.zeros(4, 64), 1, [0, 0, 0, 0])
        out, state = aa.uniform_causal_attention(torch.randn(4, 64), state, 2, [1, 1, 0, 3])
    """
    arguments.require_tensors(features=features)
    if not isinstance(selected_beams, torch.Tensor):
        selected_beams = required_integers("selected_beams", selected_beams, features=features)
    if not isinstance(step, torch.Tensor):
        number = arguments.integer("step", step)
        if not 1 <= number <= _LAST_STEP:  # op_host would say the same, but cannot on a card.
            raise ValueError(f"step is {number}; allowed: 1..{_LAST_STEP}")
        step = torch.tensor(number, dtype=torch.int32, device=features.device)
    return RunningMean(
        *_uniform_causal_attention(
            features,
            state,
            step,
            selected_beams,
            input_scale=None if input_scale is None else arguments.real("input_scale", input_scale),
            input_zero_point=arguments.integer("input_zero_point", input_zero_point),
            output_scale=None if output_scale is None else arguments.real("output_scale", output_scale),
            output_zero_point=arguments.integer("output_zero_point", output_zero_point),
        )
    )
