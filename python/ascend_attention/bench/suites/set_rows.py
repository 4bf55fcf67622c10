"""The benchmark of `set_rows`, and its workload."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import set_rows
from ascend_attention.bench.harness import DisagreementError, Row, Settings, Table
from ascend_attention.bench.int8_tables import BANDWIDTH, OF_MEMORY, peer_columns, time_beside_memory
from ascend_attention.bench.suites.quantize import torch_quantize
from ascend_attention.bench.vendor import Vendor, VendorCall
from ascend_attention.samples.record import DTYPES, Inputs
from ascend_attention.samples.set_rows import set_rows_inputs

_CASTS = [("fp32", "bf16"), ("fp32", "fp16"), ("bf16", "fp16"), ("bf16", "bf16"), ("bf16", "int8")]


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    cases = [(64 if settings.quick else 4096, 576, *cast) for cast in _CASTS] + [(16, 576, *_CASTS[0])]
    rows: list[Row] = []
    for count, width, source, target in cases:
        case = f"{count} x {width}, {source} to {target}"
        ours, theirs = (set_rows_inputs(count, width, DTYPES[target], DTYPES[source]) for _ in range(2))
        work = torch.empty(count, width, dtype=torch.float32 if target == "int8" else DTYPES[target])
        candidates = {"ours": partial(set_rows, **ours), "index_copy_": partial(_peer, work, **theirs)}
        for candidate in candidates.values():
            candidate()
        if not all(torch.equal(ours[name], theirs[name]) for name in ours if ours[name] is not None):
            raise DisagreementError(f"{case}: ours and PyTorch write different caches")
        read, written = ours["rows"].nbytes, count * width * ours["dst"].itemsize
        rows.append({"case": case, **time_beside_memory(candidates, settings.repeats, read, written)})
    yield Table("peers", "set_rows, rows x width", [*peer_columns(["index_copy_"]), BANDWIDTH, OF_MEMORY], rows)


def _peer(
    work: torch.Tensor, dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, scales: torch.Tensor | None
) -> torch.Tensor:
    """Casts into a reused buffer."""
    if scales is not None:
        rows, row_scales = torch_quantize(rows, work)
        scales.view(-1).index_copy_(0, indices, row_scales)
    elif rows.dtype != dst.dtype:
        rows = work.copy_(rows)
    return dst.view(-1, rows.shape[1]).index_copy_(0, indices, rows)


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    slots = arguments["indices"].reshape(-1, 1).to("npu")
    rows = arguments["rows"].reshape(len(slots), -1).to("npu")
    cache = arguments["dst"].reshape(-1, rows.shape[1]).to("npu")
    return lambda: peer(cache, slots, rows.to(cache.dtype))


VENDOR = Vendor("npu_scatter_nd_update_", _vendor_call)
