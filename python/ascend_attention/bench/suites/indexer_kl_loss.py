"""The benchmark of indexer_kl_loss: both directions against PyTorch's autograd, in time and in memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch

from ascend_attention import indexer_kl_loss
from ascend_attention.bench.harness import Column, DisagreementError, Row, Settings, Table, peak_bytes, time_in_turns
from ascend_attention.bench.indexer_loss_peer import TRAINED, variants
from ascend_attention.samples.record import Inputs
from ascend_attention.workloads import indexer_loss_inputs

ON_REQUEST = True

_FULL, _QUICK = (512, 8192, 2048, 16), (16, 128, 32, 2)
_TOLERANCE = 0.05  # The bf16 peers round their logits, their scores and their sums.
_COLUMNS = [
    Column("form", "Form"),
    Column("ms", "ms", "{:,.0f}"),
    Column("mib", "Peak MiB", "{:,.0f}"),
    Column("slowdown", "Time / ours", "{:.2f}x"),
    Column("growth", "Memory / ours", "{:.1f}x"),
]


def _ours(inputs: Inputs) -> Sequence[torch.Tensor]:
    leaves = {name: inputs[name].detach().requires_grad_() for name in TRAINED}
    return torch.autograd.grad(indexer_kl_loss(**inputs | leaves).sum(), list(leaves.values()))


def _rows(inputs: Inputs, repeats: int) -> list[Row]:
    forms: dict[str, Callable[[], Sequence[torch.Tensor]]] = {"Ours": partial(_ours, inputs), **variants(inputs)}
    peaks, results = {}, {}
    for name, form in forms.items():
        peaks[name] = peak_bytes(lambda: results.update({name: form()}))  # noqa: B023 (called at once)
        for tensor, actual, expected in zip(TRAINED, results[name], results["Ours"], strict=True):
            error = float((actual.flatten() - expected.flatten()).float().norm() / expected.float().norm())
            if not error <= _TOLERANCE:
                raise DisagreementError(f"ours and '{name}' differ by {error:.1%} in the gradient of {tensor}")
    times = time_in_turns(forms, repeats)
    return [
        {
            "form": name,
            "ms": times[name] * 1e3,
            "mib": peaks[name] / 2**20,
            "slowdown": times[name] / times["Ours"],
            "growth": peaks[name] / peaks["Ours"],
        }
        for name in forms
    ]


@torch.inference_mode(False)
def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    rows, keys, count, heads = _QUICK if settings.quick else _FULL
    for name, label, listed in (("picks", f"k={count} of", count), ("dense", "all of", 0)):
        inputs = indexer_loss_inputs(rows=rows, keys=keys, heads=heads, sparse_count=listed)
        title = f"indexer_kl_loss and its gradients: {rows} rows over {label} {keys} keys, MLA of {heads} heads"
        yield Table(name, title, _COLUMNS, _rows(inputs, settings.repeats))
