"""What a call costs when its kernel has next to nothing to do."""

import timeit
from collections.abc import Callable, Iterator
from functools import partial

import ascend_attention as aa
from ascend_attention._backends import cpu
from ascend_attention.bench.harness import Column, Row, Settings, Table, time_in_turns
from ascend_attention.samples import SAMPLES

_CALLS_IN_A_ROUND = 100
# Rounds are short and many, so that some fall between the busy spells of a shared machine.
_ROUNDS_FOR_A_REPEAT = 5


def _unplanned(call: Callable[[], object]) -> None:
    cpu.plans.clear()
    call()


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    calls = {name: partial(getattr(aa, name), **each.inputs(**each.tiny)) for name, each in SAMPLES.items()}
    ways = {"us": calls, "first_us": {case: partial(_unplanned, call) for case, call in calls.items()}}
    rounds = 1 if settings.quick else settings.repeats * _ROUNDS_FOR_A_REPEAT
    times = {
        key: time_in_turns(
            {case: partial(timeit.Timer(call).timeit, _CALLS_IN_A_ROUND) for case, call in way.items()}, rounds
        )
        for key, way in ways.items()
    }
    rows: list[Row] = [
        {"case": case, **{key: times[key][case] / _CALLS_IN_A_ROUND * 1e6 for key in ways}} for case in calls
    ]
    columns = [Column("case", "Call"), Column("us", "us", "{:.1f}"), Column("first_us", "us for new shapes", "{:.1f}")]
    yield Table("calls", "A tiny call: one row against 16 keys, or 64 elements", columns, rows)
