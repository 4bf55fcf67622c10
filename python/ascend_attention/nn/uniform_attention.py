"""seq_flow_lite's uniform causal attention, which keeps its own state."""

from typing import Any

import torch

from ascend_attention import arguments
from ascend_attention.nn.quantized import RunningModule, positive_size
from ascend_attention.nn.state import Load
from ascend_attention.ops.uniform_causal_attention import uniform_causal_attention


class UniformCausalAttention(RunningModule):
    """The mean of each beam's features over all steps so far, along the beams that it came from.

    Attributes:
        state: fp32 [beam_size, feature_size], the sums. Step 1 starts them again.

    Example:
        layer = aa.nn.UniformCausalAttention(feature_size=64, beam_size=4)
        layer(torch.randn(4, 1, 64), 1, [0, 0, 0, 0])
        layer(torch.randn(4, 1, 64), 2, [1, 1, 0, 3])
    """

    _version = 1  # Of the state dict: "state".
    state: torch.Tensor

    def __init__(self, feature_size: int, beam_size: int) -> None:
        super().__init__()
        self.feature_size = positive_size("feature_size", feature_size)
        self.beam_size = positive_size("beam_size", beam_size)
        with torch.inference_mode(False):  # So that the layer stays usable outside inference mode.
            self.register_buffer("state", torch.zeros(self.beam_size, self.feature_size, dtype=torch.float32))

    def forward(
        self,
        features: torch.Tensor,
        step: torch.Tensor | int,
        selected_beams: arguments.Lengths,
        *,
        input_scale: float | None = None,
        input_zero_point: int = 0,
        output_scale: float | None = None,
        output_zero_point: int = 0,
    ) -> torch.Tensor:
        """See `ascend_attention.uniform_causal_attention`. A call that fails leaves the state as it was."""
        out, state = uniform_causal_attention(
            features,
            self.state,
            step,
            selected_beams,
            input_scale=input_scale,
            input_zero_point=input_zero_point,
            output_scale=output_scale,
            output_zero_point=output_zero_point,
        )
        self.state.copy_(state.detach())  # In place, so that a captured graph carries it from step to step.
        return out

    def extra_repr(self) -> str:
        return f"feature_size={self.feature_size}, beam_size={self.beam_size}"

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[prefix + "state"] = self.state if keep_vars else self.state.clone()  # The next step overwrites it.

    def _prepare_load(self, load: Load) -> None:
        super()._prepare_load(load)
        if load.assigns and isinstance(stored := load.entries.get(key := load.prefix + "state"), torch.Tensor):
            with torch.inference_mode(False):
                load.entries[key] = stored.detach().clone()  # Or the next step would overwrite the state dict.
