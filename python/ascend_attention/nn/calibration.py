"""The ranges of a float OPT attention module's activations."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F

from ascend_attention.nn.quantized import scale_for


class FloatAttention(NamedTuple):
    q_proj: torch.nn.Linear
    k_proj: torch.nn.Linear
    v_proj: torch.nn.Linear
    out_proj: torch.nn.Linear
    num_heads: int

    @classmethod
    def of(cls, module: torch.nn.Module) -> "FloatAttention":
        kinds = {**dict.fromkeys(cls._fields, torch.nn.Linear), "num_heads": int}
        for name, kind in kinds.items():
            if not isinstance(getattr(module, name, None), kind):
                raise TypeError(
                    f"module has no {name} of type {kind.__name__}; allowed: a float OPT attention module, "
                    f"with {', '.join(cls._fields)}"
                )
        return cls(*(getattr(module, name) for name in cls._fields))


class Steps(NamedTuple):
    """The int8 step of each activation."""

    input: float
    query: float
    key: float
    value: float
    context: float


def _largest_activations(module: FloatAttention, hidden_states: object) -> torch.Tensor:
    """In the order of `Steps`, under causal attention."""
    width = module.q_proj.in_features
    if not isinstance(hidden_states, torch.Tensor) or not hidden_states.is_floating_point():
        kind = getattr(hidden_states, "dtype", type(hidden_states).__name__)
        raise TypeError(f"calibration holds {kind}; allowed: float hidden states")
    if hidden_states.dim() not in (2, 3) or hidden_states.shape[-1] != width or hidden_states.numel() == 0:
        raise ValueError(
            f"calibration has shape {list(hidden_states.shape)}; allowed: [B, S, {width}] or [S, {width}], not empty"
        )
    query, key, value = (
        part(hidden_states.to(part.weight)).float().unflatten(-1, (module.num_heads, -1)).transpose(-2, -3)
        for part in (module.q_proj, module.k_proj, module.v_proj)
    )
    context = F.scaled_dot_product_attention(query, key, value, is_causal=True)
    return torch.tensor([float(each.abs().max()) for each in (hidden_states, query, key, value, context)])


def calibrate(module: FloatAttention, calibration: torch.Tensor | Iterable[torch.Tensor]) -> Steps:
    single = isinstance(calibration, torch.Tensor) or not isinstance(calibration, Iterable)
    with torch.no_grad():
        largest = [_largest_activations(module, batch) for batch in ([calibration] if single else calibration)]
    if not largest:
        raise ValueError("calibration is empty; allowed: at least one batch of float hidden states")
    by_activation = zip(Steps._fields, torch.stack(largest).T, strict=True)
    return Steps(*(scale_for(f"calibration's {name}", each) for name, each in by_activation))
