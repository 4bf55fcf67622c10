"""What the simulator reports of one kernel launch. Every time here is modelled."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

PIPES = ("scalar", "vector", "cube", "MTE1", "MTE2", "MTE3", "Fixpipe")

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


@dataclass(frozen=True, eq=False)
class Launch:
    """One simulated launch: its modelled time, its traffic, and each instruction's time on its pipe."""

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

    @classmethod
    def parse(cls, operator: str, workspace_bytes: int, report: dict[str, Any], slices: bytes) -> "Launch":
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
            [Label(**label) for label in report["labels"]],
            np.frombuffer(slices, SLICE),
        )

    @cached_property
    def pipes(self) -> dict[str, PipeUse]:
        """Each pipe that did work, by a name such as "cube core Fixpipe" or "vector core MTE2"."""
        uses = {}
        for kind in ("cube core", "vector core"):
            cores = [index for index, name in enumerate(self.cores) if name.startswith(kind)]
            of_kind = self.slices[np.isin(self.slices["core"], cores)]
            for pipe in np.unique(of_kind["pipe"]):
                own = of_kind[of_kind["pipe"] == pipe]
                busy = np.bincount(own["core"], own["duration_us"]) / self.time_us
                uses[f"{kind} {PIPES[pipe]}"] = PipeUse(
                    float(busy.sum()) / len(cores), float(busy.max()), int(own["bytes"].sum(dtype=np.int64)), len(own)
                )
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
