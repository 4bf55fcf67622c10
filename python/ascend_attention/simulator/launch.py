"""What the simulator reports of one kernel launch. Every time here is modelled."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

PIPES = ("scalar", "vector", "cube", "MTE1", "MTE2", "MTE3", "Fixpipe")
MEMORIES = ("L2", "HBM")
_CORE_KINDS = ("vector core", "cube core")
_CAUSES = (*PIPES, "all pipes", "another core", "instruction fetch")

SLICE = np.dtype(
    [("start_us", "f8"), ("duration_us", "f8"), ("label", "u4"), ("bytes", "u4"), ("core", "u4"), ("pipe", "u4")]
)


class Label(NamedTuple):
    """An AscendC call and where the kernel makes it."""

    name: str
    file: str
    line: int


class PipeUse(NamedTuple):
    """One pipe, over all cores of one kind."""

    busy_share: float  # Of the launch's time, as the mean over the cores.
    peak_share: float  # The same on the busiest core.
    bytes: int
    instructions: int


class LineCost(NamedTuple):
    """The time that one source line keeps one pipe busy, as the mean over the cores."""

    label: Label
    pipe: str
    busy_us: float
    bytes: int
    instructions: int


class Stall(NamedTuple):
    """The time that a pipe stands idle at one source line, as the mean over the cores."""

    label: Label
    pipe: str
    cause: str  # A pipe of the same core, "all pipes", "another core" or "instruction fetch".
    idle_us: float


class Waived(NamedTuple):
    """A waiver that was used."""

    waiver: str
    times: int
    first_report: str


@dataclass(frozen=True, eq=False)
class Launch:
    """One simulated launch: its modelled time, its traffic, and where the time goes."""

    operator: str
    soc: str
    time_us: float
    workspace_bytes: int
    hbm_bytes: int
    l2_bytes: int
    hbm_busy_share: float
    l2_busy_share: float
    cores: list[str] = field(repr=False)
    labels: list[Label] = field(repr=False)
    slices: npt.NDArray[np.void] = field(repr=False)
    launch_us: float = 0.0
    grain_us: float = 0.0
    memory_slices: npt.NDArray[np.void] = field(repr=False, default_factory=lambda: np.empty(0, SLICE))
    costs: list[LineCost] = field(repr=False, default_factory=list)
    stalls: list[Stall] = field(repr=False, default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    estimated: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, operator: str, workspace_bytes: int, report: dict[str, Any], slices: bytes) -> "Launch":
        labels, timeline = [Label(**label) for label in report["labels"]], np.frombuffer(slices, SLICE)
        cores = [sum(name.startswith(kind) for name in report["cores"]) for kind in _CORE_KINDS]
        costs = [
            LineCost(labels[label], f"{_CORE_KINDS[kind]} {PIPES[pipe]}", time / cores[kind], size, count)
            for label, kind, pipe, time, size, count in report["costs"]
        ]
        stalls = [
            Stall(labels[label], f"{_CORE_KINDS[kind]} {PIPES[pipe]}", _CAUSES[cause], time / cores[kind])
            for label, kind, pipe, cause, time in report["stalls"]
        ]
        return cls(
            operator,
            report["soc"],
            report["time_us"],
            workspace_bytes,
            round(report["hbm_bytes"]),
            round(report["l2_bytes"]),
            report["hbm_busy_us"] / report["time_us"],
            report["l2_busy_us"] / report["time_us"],
            report["cores"],
            labels,
            timeline[timeline["pipe"] < len(PIPES)],
            report["launch_us"],
            report["grain_us"],
            timeline[timeline["pipe"] >= len(PIPES)],
            sorted(costs, key=lambda each: -each.busy_us),
            sorted(stalls, key=lambda each: -each.idle_us),
            [Waived(**each) for each in report["waived"]],
            report["estimated"],
        )

    @cached_property
    def pipes(self) -> dict[str, PipeUse]:
        """Each pipe that did work, by a name such as "cube core Fixpipe" or "vector core MTE2"."""
        uses = {}
        for kind in reversed(_CORE_KINDS):
            cores = [index for index, name in enumerate(self.cores) if name.startswith(kind)]
            of_kind = self.slices[np.isin(self.slices["core"], cores)]
            for pipe in np.unique(of_kind["pipe"]):
                own, name = of_kind[of_kind["pipe"] == pipe], f"{kind} {PIPES[pipe]}"
                busy = np.bincount(own["core"], own["duration_us"]) / self.time_us
                count = sum(cost.instructions for cost in self.costs if cost.pipe == name)
                size = int(own["bytes"].sum(dtype=np.int64))
                uses[name] = PipeUse(float(busy.sum()) / len(cores), float(busy.max()), size, count)
        return uses

    @property
    def bottleneck(self) -> tuple[str, float]:
        """The busiest pipe or shared memory, with its share of the launch's time."""
        shares = {name: use.peak_share for name, use in self.pipes.items()}
        shares |= {"HBM": self.hbm_busy_share, "L2": self.l2_busy_share}
        # A pipe that queues for a saturated memory looks busy too; the memory is the cause.
        for memory in ("HBM", "L2"):
            if shares[memory] >= 0.9 * max(shares.values()):
                return memory, shares[memory]
        return max(shares.items(), key=lambda item: item[1])
