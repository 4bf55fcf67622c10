from collections.abc import Sequence

import torch


def uniform_causal_attention(
    features: torch.Tensor,
    state: torch.Tensor,
    step: torch.Tensor | int,
    selected_beams: torch.Tensor | Sequence[int],
    *,
    input_scale: float | None = None,
    input_zero_point: int = 0,
    output_scale: float | None = None,
    output_zero_point: int = 0,
) -> tuple[torch.Tensor, torch.Tensor]:
    """See `ascend_attention.uniform_causal_attention`."""
    values = (features.reshape(state.shape).float() - input_zero_point) * (input_scale or 1.0)
    sums = values if int(step) == 1 else state[torch.as_tensor(selected_beams, dtype=torch.int64)] + values
    out = sums * (1 / (torch.tensor(output_scale or 1.0, dtype=torch.float32) * int(step)))
    if features.dtype == torch.uint8:
        out = ((out.double() + 0.5 * out.sign()).trunc() + output_zero_point).clamp(0, 255)
    return out.to(features.dtype).reshape(features.shape), sums
