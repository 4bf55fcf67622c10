"""The benchmark of `set_rows`, and its workload."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import set_rows
from ascend_attention.bench.harness import DisagreementError, Row, Settings, Table
from ascend_attention.bench.int8_tables import BANDWIDTH, OF_MEMORY, peer_columns, race_with_memory
from ascend_attention.bench.row_quantize import torch_quantize

_PAGE_SIZE = 128
_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16, "int8": torch.int8}
_CASTS = [("fp32", "bf16"), ("fp32", "fp16"), ("bf16", "fp16"), ("bf16", "bf16"), ("bf16", "int8")]


def set_rows_inputs(rows: int, width: int, dtype: torch.dtype, rows_dtype: torch.dtype) -> dict[str, Any]:
    """Rows for distinct random slots of a paged cache with four times as many. An int8 cache gets scales."""
    generator = torch.Generator().manual_seed(0)
    pages = -(-4 * rows // _PAGE_SIZE)
    quantises = dtype == torch.int8 and rows_dtype.is_floating_point
    return {
        "dst": torch.zeros(pages, _PAGE_SIZE, 1, width, dtype=dtype),
        "indices": torch.randperm(pages * _PAGE_SIZE, generator=generator)[:rows],
        "rows": torch.randn(rows, width, generator=generator).to(rows_dtype),
        "scales": torch.zeros(pages, _PAGE_SIZE, 1) if quantises else None,
    }


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    cases = [(64 if settings.quick else 4096, 576, *cast) for cast in _CASTS] + [(16, 576, *_CASTS[0])]
    rows: list[Row] = []
    for count, width, source, target in cases:
        case = f"{count} x {width}, {source} to {target}"
        ours, theirs = (set_rows_inputs(count, width, _DTYPES[target], _DTYPES[source]) for _ in range(2))
        work = torch.empty(count, width, dtype=torch.float32 if target == "int8" else _DTYPES[target])
        entrants = {"ours": partial(set_rows, **ours), "index_copy_": partial(_peer, work, **theirs)}
        for entrant in entrants.values():
            entrant()
        if not all(torch.equal(ours[name], theirs[name]) for name in ours if ours[name] is not None):
            raise DisagreementError(f"{case}: ours and PyTorch write different caches")
        read, written = ours["rows"].nbytes, count * width * ours["dst"].itemsize
        rows.append({"case": case, **race_with_memory(entrants, settings.repeats, read, written)})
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
