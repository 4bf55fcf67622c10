"""Timing and tables, shared by the operators' benchmarks."""

import json
import math
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from tabulate import tabulate

from ascend_attention import cpu

Name = TypeVar("Name")
Row = dict[str, str | float]


class DisagreementError(Exception):
    """Two implementations gave different results, so comparing their times would mean nothing."""


class Settings(NamedTuple):
    """What the command line asks of every benchmark."""

    quick: bool
    repeats: int


class Column(NamedTuple):
    """A key of the JSON rows, and how a table shows it."""

    key: str
    heading: str
    template: str = "{}"


class Table(NamedTuple):
    """One result: `name` is its key in the JSON, `title` its caption in print."""

    name: str
    title: str
    columns: list[Column]
    rows: list[Row]

    def render(self) -> str:
        """The caption and a Markdown table."""
        cells = [[column.template.format(row[column.key]) for column in self.columns] for row in self.rows]
        headings = [column.heading for column in self.columns]
        alignment = ["left" if isinstance(self.rows[0][column.key], str) else "right" for column in self.columns]
        body = tabulate(cells, headings, tablefmt="pipe", colalign=alignment, disable_numparse=True)
        return f"{self.title}\n\n{body}"


def time_in_turns(candidates: Mapping[Name, Callable[[], object]], repeats: int) -> dict[Name, float]:
    """Each candidate's fastest time in seconds. They take turns, so a busy spell of the machine slows all alike."""
    fastest = dict.fromkeys(candidates, math.inf)
    for _ in range(repeats):
        for name, candidate in candidates.items():
            start = time.perf_counter()
            candidate()
            fastest[name] = min(fastest[name], time.perf_counter() - start)
    return fastest


def time_with_peaks(
    candidates: Mapping[Name, Callable[[], object]], repeats: int, peaks: Iterable[tuple[str, torch.dtype]]
) -> tuple[dict[Name, float], dict[tuple[str, torch.dtype], float]]:
    """Also the peak FLOP/s of each SIMD level and dtype, sampled in every round to meet the same machine."""
    fastest = dict.fromkeys(candidates, math.inf)
    highest = dict.fromkeys(peaks, 0.0)
    for _ in range(repeats):
        for level, dtype in highest:
            with cpu.use_simd(level):
                highest[level, dtype] = max(highest[level, dtype], cpu.peak_flops(dtype))
        fastest = {name: min(fastest[name], seconds) for name, seconds in time_in_turns(candidates, 1).items()}
    return fastest, highest


def peak_bytes(call: Callable[[], object]) -> int:
    """The most that torch holds at once, beyond what it held before."""
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(str(trace := Path(folder, "trace.json")))
        events = [each["args"] for each in json.loads(trace.read_text())["traceEvents"] if each["name"] == "[memory]"]
    return int(max(each["Total Allocated"] for each in events) - events[0]["Total Allocated"] + events[0]["Bytes"])


def streaming(bytes_read: int, bytes_written: int = 0) -> Callable[[], object]:
    """The yardstick of a kernel that memory bounds: PyTorch reads and writes as many bytes, in order.

    Timed in turns with the kernel, it finds its bytes in the caches no more often than the kernel does.
    """
    source, target = torch.ones(bytes_read // 4), torch.ones(bytes_written // 4)
    copied = min(len(source), len(target))
    steps: list[Callable[[], object]] = []
    if copied > 0:
        steps.append(partial(target[:copied].copy_, source[:copied]))
    if len(source) != copied:
        steps.append(source[copied:].sum)
    if len(target) != copied:
        steps.append(partial(target[copied:].fill_, 1.0))
    return lambda: [step() for step in steps]


def levels_from_current() -> list[str]:
    """The SIMD level in force, then each one below it."""
    available = cpu.simd_levels()
    return available[available.index(cpu.simd_level()) :: -1]


@contextmanager
def use_threads(threads: int) -> Iterator[None]:
    """Set torch's thread count, which the kernels follow, for a block."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
