"""Run an operator or a script on the simulator, say where the time goes, and write a trace and a picture."""

import argparse
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

import ascend_attention as aa
from ascend_attention import samples
from ascend_attention.commands import profile_report, user_programs
from ascend_attention.commands.options import add_soc, positive
from ascend_attention.samples import SAMPLES
from ascend_attention.samples.record import DTYPES
from ascend_attention.simulator import picture, trace
from ascend_attention.simulator.launch import Launch
from ascend_attention.simulator.run import all_launches
from ascend_attention_tools.terminal import printable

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


def _chosen_options(args: argparse.Namespace, allowed: Collection[str]) -> dict[str, Any]:
    options = (*_OPTIONS, *user_programs.SCRIPT_OPTIONS, *user_programs.FOLDER_OPTIONS)
    given = {option: getattr(args, option) for option in options if getattr(args, option) is not None}
    if foreign := [option for option in given if option not in allowed]:
        raise ValueError(f"{args.operator} has no {_flag(foreign[0])}; allowed: {', '.join(map(_flag, allowed))}")
    return given


def _figure(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be NAME=NUMBER, not {text!r}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "operator",
        nargs="?",
        default="lightning_indexer",
        help=f"a Python script, an operator's folder, or one of {', '.join(SAMPLES)}",
    )
    add_soc(parser)
    for option in _OPTIONS:
        defaults = [
            f"{each.typical[option] or 'off'} for {name}" for name, each in SAMPLES.items() if option in each.typical
        ]
        parser.add_argument(_flag(option), help=", ".join(defaults), **_kind(option))
    parser.add_argument(
        "--figure", type=_figure, action="append", default=[], metavar="NAME=NUMBER", help="override a chip figure"
    )
    parser.add_argument("--waive", action="append", default=[], metavar="REPORT", help="such as 'race at add.h:12'")
    parser.add_argument("--lines", type=positive, default=10, metavar="N", help="how many source lines to list")
    parser.add_argument("--launch", type=positive, metavar="N", help="which launch to show (default: the longest)")
    parser.add_argument("--every-instruction", action="store_true", help="merge nothing in the trace")
    parser.add_argument("--list-figures", action="store_true", help="print the chip table and stop")
    parser.add_argument(
        "--output", type=Path, default=Path(), metavar="FOLDER", help="where the two files go (default: here)"
    )
    user_programs.add_arguments(parser)


def _check_output(folder: Path) -> None:
    """Refuses before a simulation that may take minutes, and makes nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"--output is {folder}, but {nearest} is not a folder that can be written")


def _run_target(args: argparse.Namespace) -> str:
    """Returns a name for the files."""
    path = Path(args.operator)
    if args.operator in SAMPLES:
        samples.call(args.operator, **_chosen_options(args, SAMPLES[args.operator].typical))
        return str(args.operator)
    if path.is_dir():
        _chosen_options(args, user_programs.FOLDER_OPTIONS)
        user_programs.call_operator(path, args)
        return path.resolve().name
    if path.is_file():
        _chosen_options(args, user_programs.SCRIPT_OPTIONS)
        user_programs.run_script(path, args.arguments or ())
        return path.stem
    raise ValueError(f"there is no {args.operator}; allowed: a script, an operator's folder, {', '.join(SAMPLES)}")


def _choose_launch(launches: Sequence[Launch], args: argparse.Namespace) -> Launch:
    if not launches:
        raise ValueError(f"{args.operator} launched no kernel on CPU tensors, so there is nothing to profile")
    if args.launch is None:
        return max(launches, key=lambda launch: launch.time_us)
    if args.launch > len(launches):
        raise ValueError(f"--launch is {args.launch}; allowed: 1..{len(launches)}")
    return launches[int(args.launch) - 1]


def run(args: argparse.Namespace) -> int:
    settings = {"figures": dict(args.figure), "waive": args.waive, "every_instruction": args.every_instruction}
    with aa.simulate(args.soc, **settings) as simulation, all_launches() as launches:
        if args.list_figures:
            print(tabulate(simulation.figures, [simulation.soc, "Value", "Origin", "Meaning"]))
            return 0
        output = args.output.absolute()  # A script may change the current folder.
        _check_output(args.output)
        try:
            name = _run_target(args)
        except TypeError as error:  # How an operator refuses a dtype or an argument.
            raise ValueError(error) from error
    launch = _choose_launch(launches, args)
    if len(launches) > len(simulation.launches):
        print("The script's own aa.simulate blocks kept their chips and settings.\n")
    if len(launches) > 1:
        profile_report.print_launches(launches)
    profile_report.print_launch(launch, args.lines)
    output.mkdir(parents=True, exist_ok=True)
    trace.save([launch], output / f"{name}.trace.json")
    picture.save(launch, output / f"{name}.png")
    print(printable(f"\nWrote {args.output / name}.trace.json (for ui.perfetto.dev) and {args.output / name}.png."))
    return 0
