"""A running mean under beam search."""

from typing import NamedTuple

import torch

from ascend_attention import arguments
from ascend_attention._torch.registration import Arguments, torch_operator

_LAST_STEP = 2**24


class RunningMean(NamedTuple):
    out: torch.Tensor
    state: torch.Tensor


def _adjust(given: Arguments) -> None:
    for name in ("input_scale", "output_scale"):  # The OpDef spells None as 0.
        given[name] = given[name] or 0.0


@torch_operator("uniform_causal_attention", "UniformCausalAttention", lists=["selected_beams"], adjust=_adjust)
def _uniform_causal_attention(
    features: torch.Tensor,
    state: torch.Tensor,
    step: torch.Tensor,
    selected_beams: torch.Tensor,
    *,
    input_scale: float | None = None,
    input_zero_point: int = 0,
    output_scale: float | None = None,
    output_zero_point: int = 0,
) -> tuple[torch.Tensor, torch.Tensor]:
    return features.new_empty(features.shape), state.new_empty(state.shape)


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
    if not isinstance(step, torch.Tensor):
        arguments.require_tensors(features=features)
        number = arguments.integer("step", step)
        if not 1 <= number <= _LAST_STEP:  # op_host would say the same, but cannot on a card.
            raise ValueError(f"step is {number}; allowed: 1..{_LAST_STEP}")
        step = torch.tensor(number, dtype=torch.int32, device=features.device)
    return RunningMean(
        *_uniform_causal_attention(
            features=features,
            state=state,
            step=step,
            selected_beams=selected_beams,
            input_scale=input_scale,
            input_zero_point=input_zero_point,
            output_scale=output_scale,
            output_zero_point=output_zero_point,
        )
    )
