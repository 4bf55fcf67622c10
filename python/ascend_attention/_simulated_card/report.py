"""What `simulate --summary` prints and `--trace` writes when a process ends."""

import atexit
import ctypes
import fcntl
import inspect
import json
import os
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabulate import tabulate

from ascend_attention._simulated_card import runtime
from ascend_attention.simulator import trace
from ascend_attention.simulator.launch import Launch
from ascend_attention_tools.terminal import printable

_TIMES, _TIMELINES = 1, 2
# A wait is put down to the code that called these.
_PASSED_THROUGH = (
    "contextlib",
    "torch",
    "torch_npu",
    "ascend_attention._simulated_card",
    "ascend_attention.nn.caches.eager",
)

_host_calls: Counter[str] = Counter()
_waits: Counter[str] = Counter()
_fused = threading.local()


@contextmanager
def inside_fused_operator() -> Iterator[None]:
    """The operators of its definition are not listed."""
    _fused.depth = getattr(_fused, "depth", 0) + 1
    try:
        yield
    finally:
        _fused.depth -= 1


def name_for(operator: str) -> str | None:
    return None if getattr(_fused, "depth", 0) else operator


def note_host_call(name: str | None) -> None:
    if name is not None:
        _host_calls[name] += 1


def _note_wait() -> None:
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        module = frame.f_globals.get("__name__", "")
        if not any(f"{module}.".startswith(f"{each}.") for each in _PASSED_THROUGH):
            _waits[f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"] += 1
            return


_WAIT_LISTENER = runtime.WaitListener(_note_wait)


def _summary(is_fast: bool) -> str:
    times: dict[str, list[float]] = {}
    for launch in runtime.noted_launches():
        times.setdefault(launch.type.decode(), []).append(launch.time_us)
    ours = [(name, len(each), sum(each)) for name, each in sorted(times.items(), key=lambda item: -sum(item[1]))]
    tables = [
        (["Our operators, on the CPU path", "Calls"], [row[:2] for row in ours])
        if is_fast
        else (["Our kernels", "Calls", "Modelled us"], ours),
        (["Built-in operators, on the host", "Calls"], _host_calls.most_common()),
        (["Where the host waited for the device", "Times"], [(printable(at), n) for at, n in _waits.most_common()]),
    ]
    parts = [tabulate(rows, head, floatfmt=".1f") if rows else f"{head[0]}: none" for head, rows in tables]
    return "\n\n".join([f"The simulated card in process {os.getpid()}", *parts])


def _write_trace(path: Path) -> None:
    launches = [
        Launch.parse(
            each.type.decode(),
            each.workspace_bytes,
            json.loads(each.report),
            ctypes.string_at(each.slices, each.slice_bytes),
        )
        for each in runtime.noted_launches()
    ]
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        is_taken = path.stat().st_size > 0
        if launches or not is_taken:
            own = path.with_stem(f"{path.stem}.{os.getpid()}") if is_taken else path
            trace.save(launches, own)
            print(printable(f"Wrote {len(launches)} launches to {own}"), file=sys.stderr)


def _finish(wants_summary: bool, trace_path: str, is_fast: bool) -> None:
    runtime.library().ascendsim_card_listen_for_waits(None)
    if not (
        _host_calls or next(runtime.noted_launches(), None) is not None
    ):  # A helper process that only imported torch_npu.
        return
    runtime.CurrentStream()
    if wants_summary:
        print(_summary(is_fast), file=sys.stderr)
    if trace_path:
        _write_trace(Path(trace_path))


def start(wants_summary: bool, trace_path: str, is_fast: bool) -> None:
    if wants_summary or trace_path:
        runtime.library().ascendsim_card_note_launches(_TIMELINES if trace_path else _TIMES)
        atexit.register(_finish, wants_summary, trace_path, is_fast)
    if wants_summary:
        runtime.library().ascendsim_card_listen_for_waits(_WAIT_LISTENER)
