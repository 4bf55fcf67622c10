"""Launches as a trace in the Chrome JSON format, which Perfetto opens."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ascend_attention.simulator.launch import PIPES, Launch

_LAUNCHES_PROCESS = 1


def _name(kind: str, process: int, thread: int, name: str) -> dict[str, object]:
    return {"ph": "M", "name": f"{kind}_name", "pid": process, "tid": thread, "args": {"name": name}}


def _events(launches: Sequence[Launch]) -> Iterator[dict[str, object]]:
    yield _name("process", _LAUNCHES_PROCESS, 0, "launches (modelled time)")
    processes: dict[str, int] = {}
    elapsed = 0.0
    for launch in launches:
        yield {
            "ph": "X",
            "name": launch.operator,
            "pid": _LAUNCHES_PROCESS,
            "tid": 0,
            "ts": elapsed,
            "dur": launch.time_us,
            "args": {"soc": launch.soc, "merged_within_us": launch.grain_us},
        }
        ids = [processes.setdefault(core, _LAUNCHES_PROCESS + 1 + len(processes)) for core in launch.cores]
        for track in np.unique(launch.slices["core"] * len(PIPES) + launch.slices["pipe"]).tolist():
            core, pipe = divmod(track, len(PIPES))
            yield _name("process", ids[core], 0, launch.cores[core])
            yield _name("thread", ids[core], ids[core] * len(PIPES) + pipe, PIPES[pipe])
        for start, duration, label, size, core, pipe in launch.slices.tolist():
            name, file, line = launch.labels[label]
            # Perfetto keeps nanoseconds, and drops slices that overlap after its own rounding.
            begin, end = round((elapsed + start) * 1000), round((elapsed + start + duration) * 1000)
            yield {
                "ph": "X",
                "name": name,
                "pid": ids[core],
                "tid": ids[core] * len(PIPES) + pipe,
                "ts": begin / 1000,
                "dur": (end - begin) / 1000,
                "args": {"source": f"{file}:{line}", "bytes": size},
            }
        elapsed += launch.time_us


def save(launches: Sequence[Launch], path: str | os.PathLike[str]) -> None:
    # Written event by event, since a long launch has millions.
    with Path(path).open("w", encoding="utf-8") as file:
        file.write('{"displayTimeUnit": "ns", "traceEvents": [\n')
        for index, event in enumerate(_events(launches)):
            file.write((",\n" if index else "") + json.dumps(event, separators=(",", ":")))
        file.write("\n]}\n")
