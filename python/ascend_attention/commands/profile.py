"""Run an operator on the simulator, name its bottleneck, and write a Perfetto trace and a timeline picture."""

import argparse
import os
from pathlib import Path
from typing import Any

from tabulate import tabulate

import ascend_attention as aa
from ascend_attention import samples
from ascend_attention.commands.options import add_soc, positive
from ascend_attention.samples import SAMPLES
from ascend_attention.samples.record import DTYPES

# Under this share, no one resource explains the time.
_BOUND_SHARE = 0.5
_OPTIONS = list(dict.fromkeys(option for each in SAMPLES.values() for option in each.typical))


def _kind(option: str) -> dict[str, Any]:
    """How argparse reads it."""
    if option.endswith("dtype"):
        return {"choices": list(DTYPES)}
    if choices := [choice for each in SAMPLES.values() for choice in each.choices.get(option, ())]:
        return {"choices": list(dict.fromkeys(choices))}
    if any(each.typical.get(option) is False for each in SAMPLES.values()):
        return {"action": "store_const", "const": True}
    return {"type": positive, "metavar": "N"}


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _chosen_options(args: argparse.Namespace) -> dict[str, Any]:
    defaults = SAMPLES[args.operator].typical
    given = {option: getattr(args, option) for option in _OPTIONS if getattr(args, option) is not None}
    if foreign := [option for option in given if option not in defaults]:
        raise ValueError(f"{args.operator} has no {_flag(foreign[0])}; allowed: {', '.join(map(_flag, defaults))}")
    return given


def _figure(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be NAME=NUMBER, not {text!r}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", nargs="?", choices=list(SAMPLES), default="lightning_indexer")
    add_soc(parser)
    for option in _OPTIONS:
        defaults = [
            f"{each.typical[option] or 'off'} for {name}" for name, each in SAMPLES.items() if option in each.typical
        ]
        parser.add_argument(_flag(option), help=", ".join(defaults), **_kind(option))
    parser.add_argument(
        "--figure", type=_figure, action="append", default=[], metavar="NAME=NUMBER", help="override a chip figure"
    )
    parser.add_argument("--list-figures", action="store_true", help="print the chip table and stop")
    parser.add_argument(
        "--output", type=Path, default=Path(), metavar="FOLDER", help="where the two files go (default: here)"
    )


def _print_report(launch: aa.Launch) -> None:
    print(f"{launch.operator} on {launch.soc}: {launch.time_us:,.1f} us, modelled\n")
    rows = [
        [name, f"{use.busy_share:.0%}", f"{use.peak_share:.0%}", f"{use.bytes / 1e6:,.2f}"]
        for name, use in launch.pipes.items()
    ]
    rows.append(["L2, shared", f"{launch.l2_busy_share:.0%}", "", f"{launch.l2_bytes / 1e6:,.2f}"])
    rows.append(["HBM, shared", f"{launch.hbm_busy_share:.0%}", "", f"{launch.hbm_bytes / 1e6:,.2f}"])
    headings = ["Pipe", "Busy", "On the busiest core", "MB moved"]
    print(tabulate(rows, headings, colalign=["left", "right", "right", "right"], disable_numparse=True))
    name, share = launch.bottleneck
    print(f"\nBottleneck: {name}, busy {share:.0%} of the time.")
    if share < _BOUND_SHARE:
        print("Nothing is near its limit: most of the time goes to launching and to waiting between stages.")


def _check_output(folder: Path) -> None:
    """Refuses before a simulation that may take minutes, and makes nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"--output is {folder}, but {nearest} is not a folder that can be written")


def run(args: argparse.Namespace) -> int:
    with aa.simulate(args.soc, figures=dict(args.figure)) as simulation:
        if args.list_figures:
            print(tabulate(simulation.figures, [simulation.soc, "Value", "Origin", "Meaning"]))
            return 0
        _check_output(args.output)
        try:
            samples.call(args.operator, **_chosen_options(args))
        except TypeError as error:  # How an operator refuses a --dtype.
            raise ValueError(error) from error
    _print_report(simulation.launches[-1])
    args.output.mkdir(parents=True, exist_ok=True)
    trace, picture = args.output / f"{args.operator}.trace.json", args.output / f"{args.operator}.png"
    simulation.save_trace(trace)
    simulation.save_picture(picture)
    print(f"Wrote {trace} (for ui.perfetto.dev) and {picture}.")
    return 0
