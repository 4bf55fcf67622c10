"""The calls that `bench --device npu` times, and how it times them."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from ascend_attention import samples
from ascend_attention.bench.harness import Settings
from ascend_attention.bench.mirror import OperatorCalls

_PREFILL = {"rows": 256, "keys": 8192}
_QUICK_LIMITS = {"rows": 4, "keys": 512, "heads": 16, "sparse_count": 128}
_CALLS_IN_A_GRAPH = 20


def cases(name: str, quick: bool) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """A label, the torch operator, and its arguments on the CPU. Operators with keys get a prefill too."""
    typical = samples.SAMPLES[name].typical
    for changes in [{}, _PREFILL] if "keys" in typical else [{}]:
        options = {**typical, **changes}
        if quick:
            options |= {key: min(options[key], most) for key, most in _QUICK_LIMITS.items() if options.get(key)}
        with OperatorCalls() as recorder:
            samples.call(name, **options)
        overload, arguments = recorder.calls[-1]
        yield ", ".join(f"{key} {value}" for key, value in options.items() if value), overload, arguments


def microseconds(call: Callable[[], object], settings: Settings) -> float:
    """The card's time for one call. Replaying a graph of them leaves the host's launch cost out."""
    npu: Any = torch.get_device_module("npu")
    call()
    npu.synchronize()
    count = 1 if settings.quick else _CALLS_IN_A_GRAPH
    graph = npu.NPUGraph()
    with npu.graph(graph):
        for _ in range(count):
            call()
    times = []
    for _ in range(settings.repeats):
        start, end = npu.Event(enable_timing=True), npu.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(float(start.elapsed_time(end)) * 1e3 / count)
    return min(times)
