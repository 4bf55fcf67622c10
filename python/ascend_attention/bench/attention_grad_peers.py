"""Attention over picks in plain PyTorch under autograd, and the table that compares a training step with it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ascend_attention.bench.harness import Column, DisagreementError, Row, Table, peak_bytes, time_in_turns

_MOST_ROUNDS = 3
_TOLERANCE = 0.01


class Step(NamedTuple):
    """One request in fp32. The first `width` columns of a key are its value."""

    query: Tensor  # [rows, heads, depth], already scaled.
    keys: Tensor  # [keys, depth]
    picks: Tensor  # [rows, k], distinct and never -1.
    out_grad: Tensor  # [rows, heads, width]


def _bias(keys: Tensor, picks: Tensor) -> Tensor:
    return keys.new_full((len(picks), len(keys)), -torch.inf).scatter_(1, picks, 0)


def _dense(query: Tensor, keys: Tensor, picks: Tensor, width: int) -> Tensor:
    return (query @ keys.T).add_(_bias(keys, picks)[:, None]).softmax(-1) @ keys[:, :width]


def _fused(query: Tensor, keys: Tensor, picks: Tensor, width: int) -> Tensor:
    """The fused kernel needs values as wide as the keys."""
    shared = keys[None, None]
    out = torch.nn.functional.scaled_dot_product_attention(
        query.transpose(0, 1)[None], shared, shared, _bias(keys, picks), scale=1.0, enable_gqa=True
    )
    return out[0, ..., :width].transpose(0, 1)


def _gathered(query: Tensor, keys: Tensor, picks: Tensor, width: int) -> Tensor:
    """Multiplying whole keys is quicker than padding the gradient of their slice."""
    picked = keys.index_select(0, picks.flatten()).view(*picks.shape, -1)
    return ((query @ picked.mT).softmax(-1) @ picked)[..., :width]


def _in_chunks(
    form: Callable[..., Tensor], rows: int, query: Tensor, keys: Tensor, picks: Tensor, width: int
) -> Tensor:
    chunks = zip(torch.split(query, rows), torch.split(picks, rows), strict=True)
    return torch.cat([checkpoint(form, own, keys, listed, width, use_reentrant=False) for own, listed in chunks])


# Gathering for all rows at once is slower than any of these, and takes gigabytes.
_FORMS: dict[str, Callable[..., Tensor]] = {
    "dense, masked": _dense,
    "dense, masked, SDPA": _fused,
    "dense, masked, checkpointed by 32 rows": partial(_in_chunks, _dense, 32),
    "gathered, checkpointed by 4 rows": partial(_in_chunks, _gathered, 4),
}


def _gradients(form: Callable[..., Tensor], step: Step) -> Sequence[Tensor]:
    leaves = [each.detach().requires_grad_() for each in (step.query, step.keys)]
    return torch.autograd.grad(form(*leaves, step.picks, step.out_grad.shape[-1]), leaves, step.out_grad)


def against_autograd(
    title: str, ours: Callable[[], Sequence[Tensor]], as_keys: Callable[..., Tensor], step: Step, repeats: int
) -> Table:
    """`ours` runs both passes, and `as_keys` turns its gradients into that of `step.keys`."""
    calls = {name: partial(_gradients, form, step) for name, form in _FORMS.items()} | {"ours": ours}
    results: dict[str, Sequence[Tensor]] = {}

    def keep(name: str) -> None:
        results[name] = calls[name]()

    peaks = {name: peak_bytes(partial(keep, name)) for name in calls}
    found = as_keys(*results.pop("ours")).float()
    for name, (_, expected) in results.items():
        if not (error := (found - expected).norm() / expected.norm()) < _TOLERANCE:
            raise DisagreementError(f"ours is {error:.1%} from the keys' gradient of '{name}'")
    seconds = time_in_turns(calls, min(repeats, _MOST_ROUNDS))
    rows: list[Row] = [
        {
            "form": name,
            "ms": seconds[name] * 1e3,
            "time": seconds[name] / seconds["ours"],
            "mib": peaks[name] / 2**20,
            "memory": peaks[name] / peaks["ours"],
        }
        for name in calls
    ]
    columns = [Column("form", "Form"), Column("ms", "ms", "{:.0f}"), Column("time", "Of ours", "{:.2f}x")]
    columns += [Column("mib", "Peak MiB", "{:.0f}"), Column("memory", "Of ours", "{:.1f}x")]
    return Table("training", title, columns, rows)
