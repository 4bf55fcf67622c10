"""The benchmark of `uniform_causal_attention`, and its workload."""

from collections.abc import Iterator
from functools import partial

import torch

from ascend_attention import uniform_causal_attention
from ascend_attention.bench.harness import Row, Settings, Table
from ascend_attention.bench.int8_tables import BANDWIDTH, OF_MEMORY, peer_columns, relative_error, time_beside_memory
from ascend_attention.samples.uniform_causal_attention import SCALE, STEP, ZERO_POINT, running_mean_inputs

_DTYPES = {"fp32": torch.float32, "uint8": torch.uint8}
_FULL = [(8, 512), (256, 4096)]
_QUICK = [(4, 64)]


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
            cells = time_beside_memory({"ours": ours, "eager": peer}, settings.repeats, moved, moved)
            rows.append({"case": case, **cells})
    columns = [*peer_columns(["eager"]), BANDWIDTH, OF_MEMORY]
    yield Table("peers", "uniform_causal_attention, beams x features", columns, rows)


def _peer(
    features: torch.Tensor, state: torch.Tensor, selected_beams: torch.Tensor, **_: object
) -> tuple[torch.Tensor, torch.Tensor]:
    """Rounds ties to even, which is cheaper than the operator's rule."""
    sums = state.index_select(0, selected_beams)
    if features.dtype != torch.uint8:
        return sums.add_(features) * (1 / STEP), sums
    work = features.float().sub_(ZERO_POINT)
    torch.mul(sums.add_(work, alpha=SCALE), 1 / (SCALE * STEP), out=work)
    return work.round_().add_(ZERO_POINT).clamp_(0, 255).to(torch.uint8), sums
