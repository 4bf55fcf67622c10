"""The benchmark of `set_rows`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import set_rows
from ascend_attention.bench.harness import DisagreementError, Row, Settings, Table
from ascend_attention.bench.int8_tables import BANDWIDTH, OF_MEMORY, peer_columns, time_beside_memory
from ascend_attention.bench.suites.quantize import torch_quantize
from ascend_attention.bench.vendor import Vendor, VendorCall
from ascend_attention.samples.record import DTYPES, INT8, Inputs
from ascend_attention.samples.set_rows import set_rows_inputs

_CASTS = [("fp32", "bf16"), ("fp32", "fp16"), ("bf16", "fp16"), ("bf16", "bf16"), ("bf16", "int8"), ("bf16", "fp8")]
# The width, the two dtypes, and what else the case is called.
_FORMS = [
    *((576, *cast, "") for cast in _CASTS),
    (576, "bf16", "fp8", "unscaled"),
    (576, "fp8", "fp8", ""),
    (576, "fp8", "bf16", ""),
    (576, "bf16", "bf16", "pairs"),
    (576, "bf16", "int8", "packed"),
    (576, "bf16", "fp8", "packed"),
    (512, "bf16", "fp8", "packed"),
]


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    cases = [(64 if settings.quick else 4096, *form) for form in _FORMS] + [(16, *_FORMS[0])]
    rows: list[Row] = []
    for count, width, source, target, form in cases:
        case = f"{count} x {width}, {source} to {target}, {form}".removesuffix(", ")
        sizes = count, width, DTYPES[target], DTYPES[source]
        ours, theirs = (set_rows_inputs(*sizes, pairs=form == "pairs", packed=form == "packed") for _ in range(2))
        if form == "unscaled":
            ours["scales"] = theirs["scales"] = None
        candidates: dict[str, Callable[[], object]] = {
            "ours": partial(set_rows, **ours),
            "index_copy_": _peer(**theirs),
        }
        for candidate in candidates.values():
            candidate()
        for name in ("dst", "scales"):
            if ours[name] is not None and not torch.equal(ours[name].view(INT8), theirs[name].view(INT8)):
                raise DisagreementError(f"{case}: ours and PyTorch write different caches")
        read, written = ours["rows"].nbytes, count * ours["dst"][0, 0].nbytes
        rows.append({"case": case, **time_beside_memory(candidates, settings.repeats, read, written)})
    yield Table("peers", "set_rows, rows x width", [*peer_columns(["index_copy_"]), BANDWIDTH, OF_MEMORY], rows)


def _peer(
    dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, scales: torch.Tensor | None, pairs: bool, packed: bool
) -> Callable[[], object]:
    """It casts into reused buffers. Rows move as int64, which is quickest, and `index_copy_` takes no fp8."""
    floats, stored = torch.empty(rows.shape), torch.empty(len(rows), dst.shape[-1], dtype=dst.dtype)
    words = dst.view(-1, dst.shape[-1]).view(torch.int64)

    def write() -> None:
        slots = torch.add(indices[:, 1], indices[:, 0], alpha=dst.shape[1]) if pairs else indices
        if packed:
            ready = (_pack_656 if dst.shape[-1] == 656 else _pack_640)(rows, floats.view(-1), stored)
        elif scales is not None:
            ready, row_scales = torch_quantize(rows, floats, dst.dtype)
            scales.view(-1).index_copy_(0, slots, row_scales)
        else:
            ready = rows if rows.dtype == dst.dtype else stored.copy_(rows)
        words.index_copy_(0, slots, ready.view(torch.int64))

    return write


def _pack_656(rows: torch.Tensor, floats: torch.Tensor, packed: torch.Tensor) -> torch.Tensor:
    work = floats[: len(rows) * 512].view(-1, 4, 128)
    latents, scales = torch_quantize(rows[:, :512].view(work.shape), work, packed.dtype)
    parts = [each.view(INT8) for each in (latents.flatten(1), rows[:, 512:], scales)]
    return torch.cat(parts, 1, out=packed.view(INT8))


def _pack_640(rows: torch.Tensor, floats: torch.Tensor, packed: torch.Tensor) -> torch.Tensor:
    work = floats[: len(rows) * 448].view(-1, 7, 64)
    work.copy_(rows[:, :448].view(work.shape))
    scales = torch.maximum(work.amax(-1), -work.amin(-1)).clamp_(min=1e-4).div_(448)
    exponents = (scales.view(torch.int32) + 0x7FFFFF) >> 23
    packed[:, 128:576] = work.mul_(((254 - exponents) << 23).view(torch.float32)[..., None]).flatten(1)
    as_bytes = packed.view(torch.uint8)
    as_bytes[:, :128], as_bytes[:, 576:583], as_bytes[:, 583:] = rows[:, 448:].view(torch.uint8), exponents, 0
    return packed


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    slots = arguments["indices"].reshape(-1, 1).to("npu")
    rows = arguments["rows"].reshape(len(slots), -1).to("npu")
    cache = arguments["dst"].reshape(-1, rows.shape[1]).to("npu")
    return lambda: peer(cache, slots, rows.to(cache.dtype))


VENDOR = Vendor("npu_scatter_nd_update_", _vendor_call)
