"""The benchmark of `compressor`, at DeepSeek-V4's sizes."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

from ascend_attention import compressor
from ascend_attention.bench.harness import Column, DisagreementError, Row, Settings, Table, time_in_turns
from ascend_attention.samples import SAMPLES
from ascend_attention.samples.record import BF16, FP32, Inputs

# Requests, tokens of each, start, width and ratio.
_FULL = [
    *((1, 1024, 0, width, ratio) for width, ratio in ((512, 4), (128, 4), (512, 128))),
    *((1, 1, 8195, 512, 4), (1, 1, 8195, 512, 128), (8, 3, 8193, 512, 128), (64, 1, 8195, 512, 4)),
]
_QUICK = [(1, 40, 0, 64, 4), (2, 1, 7, 64, 4)]
_COLUMNS = [
    Column("case", "Requests x tokens, width, ratio"),
    Column("ours_ms", "Ours, ms", "{:.3f}"),
    Column("bf16_ms", "PyTorch bf16, ms", "{:.3f}"),
    Column("fp32_ms", "PyTorch fp32, ms", "{:.3f}"),
    Column("speedup", "Against the best", "{:.2f}x"),
]
# The bf16 peer rounds its projections.
_TOLERANCE = 0.02


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    hidden, shapes = (128, _QUICK) if settings.quick else (4096, _FULL)
    rows = [_row(settings, hidden, *shape) for shape in shapes]
    yield Table("pytorch", f"compressor on bf16 tokens of width {hidden}, measured", _COLUMNS, rows)


def _row(settings: Settings, hidden: int, requests: int, tokens: int, start: int, width: int, ratio: int) -> Row:
    sizes = {"requests": requests, "tokens": tokens, "start": start, "width": width, "ratio": ratio}
    inputs = SAMPLES["compressor"].inputs(hidden=hidden, **sizes)
    ours = partial(compressor, **inputs)
    peers = {"bf16": _in_pytorch(inputs, BF16), "fp32": _in_pytorch(inputs, FP32)}
    for name, peer in peers.items():
        theirs = peer().float()
        if (ours()[: len(theirs)] - theirs).norm() > _TOLERANCE * theirs.norm():
            raise DisagreementError(f"compressor differs from PyTorch in {name} at {sizes}")
    seconds = time_in_turns({"ours": ours, **peers}, settings.repeats)
    return {
        "case": f"{requests} x {tokens}, {width}, {ratio}",
        **{f"{name}_ms": 1e3 * each for name, each in seconds.items()},
        "speedup": min(seconds[name] for name in peers) / seconds["ours"],
    }


def _in_pytorch(inputs: Inputs, dtype: torch.dtype) -> Callable[[], torch.Tensor]:
    """For requests of one start and length. The weights are joined and converted, and the slots found, beforehand."""
    ratio, coff, rope, width = inputs["cmp_ratio"], inputs["coff"], inputs["rope_head_dim"], len(inputs["norm_weight"])
    table, state = inputs["state_block_table"].long(), inputs["state_cache"].clone()
    x, start = inputs["x"].unflatten(0, (len(table), -1)), int(inputs["start_pos"][0])
    weights = torch.cat([inputs["wkv"], inputs["wgate"]]).to(dtype)
    end, page_size = start + x.shape[1], state.shape[1]
    groups, first = end // ratio - start // ratio, (start // ratio + 1 - coff) * ratio
    positions = torch.arange(max(first, 0), end)
    slots = table[:, positions // page_size] * page_size + positions % page_size
    old_slots, new_slots = slots[:, : -x.shape[1]], slots[:, -x.shape[1] :].flatten()
    bias, state = inputs["ape"][torch.arange(start, end) % ratio], state.flatten(0, 1)
    absent = torch.zeros(len(table), max(-first, 0), state.shape[1])
    absent[..., coff * width :] = -torch.inf
    sin, cos = (inputs[name][: len(table) * groups] for name in ("rope_sin", "rope_cos"))

    def run() -> torch.Tensor:
        fresh = torch.nn.functional.linear(x.to(dtype), weights).float()
        fresh[..., coff * width :] += bias
        state.index_copy_(0, new_slots, fresh.flatten(0, 1))
        if groups == 0:
            return torch.empty(0, width, dtype=BF16)
        tokens = torch.cat([absent, state[old_slots], fresh], 1)[:, : (groups + coff - 1) * ratio]
        tokens = tokens.view(len(table), -1, ratio, 2, coff, width)
        values, gates = torch.cat([tokens[:, i : i + groups, :, :, i] for i in range(coff)], 2).unbind(3)
        pooled = (gates.softmax(2) * values).sum(2).flatten(0, 1)
        entries = torch.nn.functional.rms_norm(pooled, (width,), inputs["norm_weight"], 1e-6)
        tail = entries[:, -rope:]
        entries[:, -rope:] = tail * cos + torch.stack([-tail[:, 1::2], tail[:, ::2]], -1).flatten(1) * sin
        return entries.to(BF16)

    return run
