"""The int8 indexer beside our bf16 one, and the fp8 indexer beside PyTorch, on the same data and at the same shapes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import cpu, lightning_indexer, quant_lightning_indexer
from ascend_attention.bench.harness import (
    Column,
    DisagreementError,
    Row,
    Settings,
    Table,
    levels_from_current,
    time_with_peaks,
)
from ascend_attention.bench.suites.lightning_indexer import FULL, QUICK, against_peers, shared_picks
from ascend_attention.bench.vendor import Vendor, VendorCall, same_arguments
from ascend_attention.samples.record import Inputs
from ascend_attention.workloads import quantized_indexer_inputs

# Quantising Gaussian data swaps about one pick in a hundred at the cut-off.
_MIN_SHARED_PICKS = 0.97


def _run_at(level: str, indexer: Callable[..., Any], inputs: dict[str, Any]) -> Any:
    with cpu.use_simd(level):
        return indexer(**inputs)


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    yield _levels(settings)
    plan = QUICK if settings.quick else FULL
    for name, each in (("fp8", plan), ("compressed_fp8", plan.compressed())):
        yield against_peers(name, each, settings.repeats, _ours, in_fp8=True)


def _ours(inputs: Inputs, sparse_count: int) -> torch.Tensor:
    return quant_lightning_indexer(**inputs, sparse_count=sparse_count)


def _levels(settings: Settings) -> Table:
    plan = QUICK if settings.quick else FULL
    rows: list[Row] = []
    for case in plan.cases:
        floats = case.inputs() | {"sparse_count": plan.sparse_count}
        integers = quantized_indexer_inputs(floats)
        for level in levels_from_current():
            candidates = {
                "bf16": partial(_run_at, level, lightning_indexer, floats),
                "int8": partial(_run_at, level, quant_lightning_indexer, integers),
            }
            shared = shared_picks(candidates["int8"](), candidates["bf16"]()[0])
            if shared < _MIN_SHARED_PICKS:
                raise DisagreementError(f"{case.name}, {level}: int8 and bf16 share only {shared:.2%} of their picks")
            times, peaks = time_with_peaks(candidates, settings.repeats, [(level, torch.uint8)])
            row: Row = {"case": case.name, "simd": level, "bf16_ms": times["bf16"] * 1e3}
            row |= case.speed(times["int8"], peaks[level, torch.uint8])
            rows.append(row | {"speedup": times["bf16"] / times["int8"], "shared_picks": shared})
    columns = [
        Column("case", "Case"),
        Column("simd", "SIMD"),
        Column("bf16_ms", "bf16 ms", "{:.1f}"),
        Column("ms", "int8 ms", "{:.1f}"),
        Column("speedup", "vs bf16", "{:.2f}x"),
        Column("share_of_peak", "Of peak", "{:.0%}"),
        Column("shared_picks", "Picks as bf16", "{:.2%}"),
    ]
    return Table("levels", f"int8 against our bf16 indexer, {plan.describe()}", columns, rows)


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    return same_arguments(peer, {"query_quant_mode": 0, "key_quant_mode": 0} | arguments)


VENDOR = Vendor("npu_quant_lightning_indexer", _vendor_call)
