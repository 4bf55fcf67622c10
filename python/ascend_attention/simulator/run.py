"""`simulate`: the context in which CPU tensors run the AscendC kernels."""

import ctypes
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from ascend_attention.runtime import environment
from ascend_attention.runtime.interface import c_string, last_description
from ascend_attention.simulator import interface, picture, trace, waivers
from ascend_attention.simulator.launch import Launch, Waived

VARIABLE = "ASCEND_ATTENTION_SIMULATE"
OPTIONAL_CHECKS = ("races", "uninitialised", "unwritten")
MAX_INSTRUCTIONS = 30_000_000


class Figure(NamedTuple):
    """A row of the chip table. `origin` is sourced, fitted, assumed or overridden."""

    name: str
    value: float
    origin: str
    meaning: str


@dataclass
class Run:
    """The settings of a `simulate` block, and the launches made in it."""

    soc: str
    validate: bool = True
    auto_sync: bool | None = None
    skip_checks: Collection[str] = ()
    overrides: Mapping[str, float] = field(default_factory=dict)
    max_instructions: int = MAX_INSTRUCTIONS
    launches: list[Launch] = field(default_factory=list)
    waive: Collection[str] = ()
    every_instruction: bool = False
    figures: list[Figure] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.skip_checks, str) or not set(self.skip_checks) <= set(OPTIONAL_CHECKS):
            raise ValueError(f"skip_checks is {self.skip_checks!r}; allowed: a list from {', '.join(OPTIONAL_CHECKS)}")
        if not isinstance(self.max_instructions, int) or not 0 < self.max_instructions < 2**31:
            raise ValueError(f"max_instructions is {self.max_instructions!r}; allowed: 1..{2**31 - 1}")
        for name, value in self.overrides.items():
            if not isinstance(value, int | float):
                raise TypeError(f"figure {name} is {value!r}; allowed: a number")
        interface.library().ascendsim_describe_chip(self.options(auto_sync=False))
        chip = last_description()
        self.soc = chip["name"]
        self.figures = [Figure(**figure) for figure in chip["figures"]]

    def options(self, *, auto_sync: bool) -> interface.COptions:
        """The settings for the C interface. `auto_sync` is the operator's own default."""
        names = [c_string("a figure's name", name) for name in self.overrides]
        waived = waivers.parse(self.waive)
        return interface.COptions(
            soc=c_string("soc", self.soc),
            validate=bool(self.validate),
            auto_sync=auto_sync if self.auto_sync is None else bool(self.auto_sync),
            figure_count=len(names),
            figure_names=(ctypes.c_char_p * len(names))(*names),
            figure_values=(ctypes.c_double * len(names))(*self.overrides.values()),
            max_instructions=self.max_instructions,
            every_instruction=bool(self.every_instruction),
            waiver_count=len(waived),
            waivers=(interface.CWaiver * len(waived))(*waived),
            **{f"check_{check}": check not in self.skip_checks for check in OPTIONAL_CHECKS},
        )

    def record(self, launch: Launch) -> None:
        for launches in (self.launches, *_watchers):
            launches.append(launch)

    @property
    def waived(self) -> list[Waived]:
        """Each waiver that let a report pass: how often it did, and the first of those reports."""
        totals: dict[str, Waived] = {}
        for each in (each for launch in self.launches for each in launch.waived):
            first = totals.get(each.waiver, each._replace(times=0))
            totals[each.waiver] = first._replace(times=first.times + each.times)
        return list(totals.values())

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the launches, one after another, as a trace that Perfetto opens."""
        trace.save(self.launches, path)

    def save_picture(self, path: str | os.PathLike[str], launch: int = -1) -> None:
        """Draw one launch's timeline as a PNG."""
        if not self.launches:
            raise ValueError("no kernel has been launched, so there is nothing to draw")
        picture.save(self.launches[launch], path)


_read_variable = environment.reader(VARIABLE)
_current: ContextVar[Run | None] = ContextVar("simulated_run", default=None)
_watchers: list[list[Launch]] = []


@contextmanager
def all_launches() -> Iterator[list[Launch]]:
    """Those of every run meanwhile."""
    _watchers.append([])
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def current_run() -> Run | None:
    if (run := _current.get()) is not None:
        return run
    if not (soc := (_read_variable() or b"").strip()):
        return None
    try:
        return Run(os.fsdecode(soc))
    except ValueError as error:
        raise ValueError(f"{VARIABLE}: {error}") from None


@contextmanager
def simulate(
    soc: str = "ascend910b",
    validate: bool = True,
    *,
    auto_sync: bool | None = None,
    skip_checks: Collection[str] = (),
    figures: Mapping[str, float] | None = None,
    max_instructions: int = MAX_INSTRUCTIONS,
    waive: Collection[str] = (),
    every_instruction: bool = False,
) -> Iterator[Run]:
    """Run this thread's operators on CPU tensors through their AscendC kernels, checked and timed.

    Args:
        soc: a family (ascend910b, ascend910_93, ascend950) or a chip, such as Ascend910B3.
        validate: refuse lengths and page ids that are out of range. A card cannot, so False shows what it would do.
        auto_sync: take the compiler's auto-sync as on. By default it is off for our operators, and for others' as
            their CMake options say.
        skip_checks: any of "races", "uninitialised" and "unwritten".
        figures: values that replace those of the chip table, such as {"cube_cores": 8}.
        max_instructions: a launch that runs longer is taken to be stuck.
        waive: reports to let pass, each as "race at kernel.h:120". The run lists those that came.
        every_instruction: keep each instruction in the timeline. By default a long launch's are merged.

    Example:
        with aa.simulate("Ascend910B3") as run:
            aa.lightning_indexer(query, key, weights)
        print(run.launches[0].time_us)
    """
    run = Run(
        soc, validate, auto_sync, skip_checks, dict(figures or {}), max_instructions, [], waive, every_instruction
    )
    token = _current.set(run)
    try:
        yield run
    finally:
        _current.reset(token)
