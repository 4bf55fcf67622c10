"""What a call costs when its kernel has next to nothing to do."""

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import ascend_attention as aa
from ascend_attention import workloads
from ascend_attention.bench.harness import Column, Row, Settings, Table, race
from ascend_attention.bench.running_mean import running_mean_inputs
from ascend_attention.bench.scatter import set_rows_inputs
from ascend_attention.ops.registration import OPERATORS

_CALLS_IN_A_ROUND = 100
# Rounds are short and many, so that some fall between the busy spells of a shared machine.
_ROUNDS_FOR_A_REPEAT = 5
_ONE_ROW: dict[str, Any] = {"requests": 1, "rows": 1, "keys": 16, "head_dim": 32}


def _calls() -> dict[str, Callable[[], object]]:
    indexer = workloads.indexer_inputs(**_ONE_ROW, heads=4, page_size=16) | {"sparse_count": 8}
    inputs = {
        "lightning_indexer": indexer,
        "quant_lightning_indexer": workloads.quantized_indexer_inputs(indexer),
        "int8_attention": workloads.attention_inputs(**_ONE_ROW, heads=2, key_heads=1),
        "int8_attention, paged": workloads.attention_inputs(**_ONE_ROW, heads=2, key_heads=1, page_size=16),
        "sparse_flash_attention": workloads.sparse_inputs(**_ONE_ROW, heads=2, page_size=16, sparse_count=8),
        "w8a8_linear": workloads.linear_inputs(rows=1, in_features=64, out_features=64),
        "quantize": {"x": torch.ones(1, 64)},
        "set_rows": set_rows_inputs(1, 64, torch.bfloat16, torch.float32),
        "uniform_causal_attention": running_mean_inputs(1, 64, torch.float32),
    }
    return {case: partial(getattr(aa, case.partition(",")[0]), **given) for case, given in inputs.items()}


def _unplanned(call: Callable[[], object], plans: list[dict[Any, Any]]) -> None:
    for each in plans:
        each.clear()
    call()


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    calls = _calls()
    plans = [each.direct.plans for each in OPERATORS.values()]
    ways = {"us": calls}
    ways["first_us"] = {case: partial(_unplanned, call, plans) for case, call in calls.items()}
    rounds = 1 if settings.quick else settings.repeats * _ROUNDS_FOR_A_REPEAT
    times = {
        key: race({case: partial(timeit.Timer(call).timeit, _CALLS_IN_A_ROUND) for case, call in way.items()}, rounds)
        for key, way in ways.items()
    }
    rows: list[Row] = [
        {"case": case, **{key: times[key][case] / _CALLS_IN_A_ROUND * 1e6 for key in ways}} for case in calls
    ]
    columns = [Column("case", "Call"), Column("us", "us", "{:.1f}"), Column("first_us", "us for new shapes", "{:.1f}")]
    yield Table("calls", "A tiny call: one row against 16 keys, or 64 elements", columns, rows)
