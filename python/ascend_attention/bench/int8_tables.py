"""The tables that the int8 operators' benchmarks have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import torch

from ascend_attention import cpu
from ascend_attention.bench.harness import (
    Column,
    DisagreementError,
    Row,
    Table,
    levels_from_current,
    streaming,
    time_in_turns,
    time_with_peaks,
)

Call = Callable[[], torch.Tensor]

CASE = Column("case", "Case")
TIME = Column("ms", "Ours ms", "{:.2f}")
SPEEDUP = Column("speedup", "vs faster peer", "{:.2f}x")
ERROR = Column("error", "Error", "{:.2%}")
BANDWIDTH = Column("gb_per_s", "GB/s", "{:.1f}")
OF_MEMORY = Column("share_of_memory", "Of memory", "{:.0%}")
_SPEED = [
    Column("gops", "GOP/s", "{:.0f}"),
    Column("peak_gops", "Peak", "{:.0f}"),
    Column("share_of_peak", "Of peak", "{:.0%}"),
]


class Contest(NamedTuple):
    """One case: our call, and for each peer the ways of writing it, of which its fastest is raced."""

    name: str
    ours: Call
    peers: Mapping[str, Sequence[Call]]
    expected: torch.Tensor
    tolerance: float  # Of `relative_error`, for ours.
    peer_tolerance: float
    operations: float
    bytes_read: int


def relative_error(what: str, actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> float:
    """The norm of the difference over that of `expected`. Raises if it is above `tolerance`."""
    error = float((actual.float() - expected.float()).norm() / expected.float().norm())
    if not error <= tolerance:
        raise DisagreementError(f"{what} is {error:.3%} away from the expected result; allowed: {tolerance:.3%}")
    return error


def fastest(variants: Sequence[Call], repeats: int) -> Call:
    """The winner of a short race."""
    if len(variants) == 1:
        return variants[0]
    times = time_in_turns({variant: variant for variant in variants}, min(repeats, 3))
    return min(times, key=times.__getitem__)


def peer_columns(peers: Iterable[str]) -> list[Column]:
    """The case, each peer's time, ours and the ratio."""
    return [CASE, *(Column(f"torch_{peer}_ms", f"torch {peer} ms", "{:.2f}") for peer in peers), TIME, SPEEDUP]


def peer_cells(times: Mapping[str, float]) -> Row:
    """The cells of `peer_columns`, from the seconds of "ours" and of each peer."""
    peers = {f"torch_{name}_ms": seconds * 1e3 for name, seconds in times.items() if name != "ours"}
    ours = times["ours"] * 1e3
    return {**peers, "ms": ours, "speedup": min(peers.values()) / ours}


def time_beside_memory(candidates: Mapping[str, Callable[[], object]], repeats: int, read: int, written: int) -> Row:
    """The cells of `peer_columns`, BANDWIDTH and OF_MEMORY, for a kernel that reads and writes so many bytes."""
    times = time_in_turns({**candidates, "memory": streaming(read, written)}, repeats)
    share = times.pop("memory") / times["ours"]
    return {**peer_cells(times), BANDWIDTH.key: (read + written) / times["ours"] / 1e9, OF_MEMORY.key: share}


def against_peers(title: str, contests: Sequence[Contest], repeats: int, dtype: torch.dtype = torch.int8) -> Table:
    """Ours beside each peer, after a check of every result. The peak is that of products in `dtype`."""
    rows: list[Row] = []
    for contest in contests:
        error = relative_error(f"{contest.name}: ours", contest.ours(), contest.expected, contest.tolerance)
        candidates: dict[str, Call] = {"ours": contest.ours}
        for name, variants in contest.peers.items():
            candidates[name] = fastest(variants, repeats)
            relative_error(
                f"{contest.name}: torch {name}", candidates[name](), contest.expected, contest.peer_tolerance
            )
        yardstick = {"memory": streaming(contest.bytes_read)}
        times, peaks = time_with_peaks({**candidates, **yardstick}, repeats, [(cpu.simd_level(), dtype)])
        speed = _speed(contest, times["ours"], max(peaks.values()))
        speed[OF_MEMORY.key] = times.pop("memory") / times["ours"]
        rows.append({"case": contest.name, **peer_cells(times), **speed, "error": error})
    return Table("peers", title, [*peer_columns(contests[0].peers), *_SPEED, BANDWIDTH, OF_MEMORY, ERROR], rows)


def by_level(contests: Sequence[Contest], repeats: int) -> Table:
    """Ours at the level in force and each one below it."""
    levels = levels_from_current()

    def run_at(level: str, contest: Contest) -> torch.Tensor:
        with cpu.use_simd(level):
            return contest.ours()

    candidates = {}
    for i, contest in enumerate(contests):
        for level in levels:
            relative_error(f"{contest.name}: {level}", run_at(level, contest), contest.expected, contest.tolerance)
            candidates[i, level] = partial(run_at, level, contest)
    times, peaks = time_with_peaks(candidates, repeats, [(level, torch.int8) for level in levels])
    rows: list[Row] = [
        {"case": contests[i].name, "simd": level, **_speed(contests[i], seconds, peaks[level, torch.int8])}
        for (i, level), seconds in times.items()
    ]
    return Table("levels", "By SIMD level", [CASE, Column("simd", "SIMD"), TIME, *_SPEED, BANDWIDTH], rows)


def _speed(contest: Contest, seconds: float, peak: float) -> Row:
    rate = contest.operations / seconds
    return {
        "ms": seconds * 1e3,
        "gops": rate / 1e9,
        "peak_gops": peak / 1e9,
        "share_of_peak": rate / peak,
        "gb_per_s": contest.bytes_read / seconds / 1e9,
    }
