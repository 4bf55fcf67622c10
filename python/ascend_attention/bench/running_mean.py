"""The benchmark of `uniform_causal_attention`, and its workload."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import uniform_causal_attention
from ascend_attention.bench.harness import Row, Settings, Table
from ascend_attention.bench.int8_tables import BANDWIDTH, OF_MEMORY, peer_columns, race_with_memory, relative_error

_DTYPES = {"fp32": torch.float32, "uint8": torch.uint8}
_FULL = [(8, 512), (256, 4096)]
_QUICK = [(4, 64)]
_STEP = 5
_SCALE = 0.03
_ZERO_POINT = 128


def running_mean_inputs(beams: int, width: int, dtype: torch.dtype) -> dict[str, Any]:
    """A later step, with random parents."""
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(beams, width, generator=generator)
    inputs: dict[str, Any] = {
        "state": torch.randn(beams, width, generator=generator),
        "step": torch.tensor(_STEP, dtype=torch.int32),
        "selected_beams": torch.randint(beams, (beams,), generator=generator, dtype=torch.int32),
    }
    if dtype == torch.uint8:
        features = (features / _SCALE + _ZERO_POINT).clamp(0, 255)
        inputs |= dict.fromkeys(["input_scale", "output_scale"], _SCALE)
        inputs |= dict.fromkeys(["input_zero_point", "output_zero_point"], _ZERO_POINT)
    return {"features": features.to(dtype), **inputs}


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    rows: list[Row] = []
    for beams, width in _QUICK if settings.quick else _FULL:
        for name, dtype in _DTYPES.items():
            case = f"{beams} x {width}, {name}"
            inputs = running_mean_inputs(beams, width, dtype)
            ours, peer = partial(uniform_causal_attention, **inputs), partial(_peer, **inputs)
            for actual, expected in zip(ours(), peer(), strict=True):
                relative_error(f"{case}: ours", actual, expected, 1e-3)
            moved = inputs["features"].nbytes + inputs["state"].nbytes  # Each way.
            cells = race_with_memory({"ours": ours, "eager": peer}, settings.repeats, moved, moved)
            rows.append({"case": case, **cells})
    columns = [*peer_columns(["eager"]), BANDWIDTH, OF_MEMORY]
    yield Table("peers", "uniform_causal_attention, beams x features", columns, rows)


def _peer(
    features: torch.Tensor, state: torch.Tensor, selected_beams: torch.Tensor, **_: object
) -> tuple[torch.Tensor, torch.Tensor]:
    """Rounds ties to even, which is cheaper than the operator's rule."""
    sums = state.index_select(0, selected_beams)
    if features.dtype != torch.uint8:
        return sums.add_(features) * (1 / _STEP), sums
    work = features.float().sub_(_ZERO_POINT)
    torch.mul(sums.add_(work, alpha=_SCALE), 1 / (_SCALE * _STEP), out=work)
    return work.round_().add_(_ZERO_POINT).clamp_(0, 255).to(torch.uint8), sums
