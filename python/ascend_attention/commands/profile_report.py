"""The tables that `profile` prints."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from ascend_attention.simulator.launch import Label, Launch, Stall
from ascend_attention_tools.terminal import printable

# Under this share, no one resource explains the time.
_BOUND_SHARE = 0.5
_LEAST_WAIT_SHARE = 0.02


def _table(rows: Sequence[Sequence[str]], **alignments: str) -> None:
    headings = [heading.replace("_", " ") for heading in alignments]
    print(printable(tabulate(rows, headings, colalign=list(alignments.values()), disable_numparse=True)))


def _place(label: Label) -> str:
    return f"{label.name} at {Path(label.file).name}:{label.line}"


def print_launches(launches: Sequence[Launch]) -> None:
    """A row for each operator and chip, with the number of its longest launch."""
    numbers = defaultdict(list)
    for number, launch in enumerate(launches, start=1):
        numbers[launch.operator, launch.soc].append(number)
    totals = {key: sum(launches[number - 1].time_us for number in own) for key, own in numbers.items()}
    rows = [
        [*key, f"{len(own)}", f"{totals[key]:,.1f}", f"{max(own, key=lambda number: launches[number - 1].time_us)}"]
        for key, own in sorted(numbers.items(), key=lambda item: -totals[item[0]])
    ]
    _table(rows, Operator="left", Chip="left", Launches="right", Modelled_us="right", Longest_launch="right")
    print()


def _print_pipes(launch: Launch) -> None:
    rows = [
        [name, f"{use.busy_share:.0%}", f"{use.peak_share:.0%}", f"{use.bytes / 1e6:,.2f}"]
        for name, use in launch.pipes.items()
    ]
    rows.append(["L2, shared", f"{launch.l2_busy_share:.0%}", "", f"{launch.l2_bytes / 1e6:,.2f}"])
    rows.append(["HBM, shared", f"{launch.hbm_busy_share:.0%}", "", f"{launch.hbm_bytes / 1e6:,.2f}"])
    _table(rows, Pipe="left", Busy="right", On_the_busiest_core="right", MB_moved="right")
    name, share = launch.bottleneck
    print(f"\nBottleneck: {name}, busy {share:.0%} of the time. The launch itself takes {launch.launch_us:.1f} us.")
    if share < _BOUND_SHARE:
        print("Nothing is near its limit: most of the time goes to launching and to waiting between stages.")


def _print_lines(launch: Launch, count: int) -> None:
    rows = [
        [_place(cost.label), cost.pipe, f"{cost.busy_us:,.2f}", f"{cost.busy_us / launch.time_us:.0%}"]
        for cost in launch.costs[:count]
    ]
    if rows:
        print("\nThe costliest lines, as the mean over the cores:\n")
        _table(rows, Line="left", Pipe="left", us="right", Share="right")


def _print_waits(launch: Launch) -> None:
    rows = []
    for pipe in launch.pipes:
        by_cause: dict[str, list[Stall]] = defaultdict(list)
        for stall in launch.stalls:
            if stall.pipe == pipe:
                by_cause[stall.cause].append(stall)
        waits = [(sum(stall.idle_us for stall in own), cause, own[0].label) for cause, own in by_cause.items()]
        rows += [
            [pipe, cause, f"{time:,.2f}", f"{time / launch.time_us:.0%}", _place(longest)]
            for time, cause, longest in sorted(waits, reverse=True)
            if time >= _LEAST_WAIT_SHARE * launch.time_us
        ]
    if rows:
        print("\nWhat each pipe waited for:\n")
        _table(rows, Pipe="left", Waited_for="left", us="right", Share="right", Longest_at="left")


def print_launch(launch: Launch, lines: int) -> None:
    print(printable(f"{launch.operator} on {launch.soc}: {launch.time_us:,.1f} us, modelled"))
    if launch.estimated:
        print(f"The times of these high-level calls are estimates: {', '.join(launch.estimated)}.")
    for each in launch.waived:
        print(printable(f"Waived {each.times} times: {each.waiver}"))
    print()
    _print_pipes(launch)
    _print_lines(launch, lines)
    _print_waits(launch)
