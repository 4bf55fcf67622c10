"""Run an operator on the simulator, name its bottleneck, and write a Perfetto trace and a timeline picture."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from tabulate import tabulate

import ascend_attention as aa
from ascend_attention.commands.options import add_soc, positive
from ascend_attention.workloads import indexer_inputs

# Under this share, no one resource explains the time.
_BOUND_SHARE = 0.5
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


class _Workload(NamedTuple):
    call: Callable[..., None]
    sizes: dict[str, int]  # The options, with their defaults.


def _indexer(dtype: torch.dtype, sparse_count: int, **sizes: int) -> None:
    aa.lightning_indexer(**indexer_inputs(dtype=dtype, **sizes), sparse_count=sparse_count)


_WORKLOADS = {
    "lightning_indexer": _Workload(
        _indexer,
        {"requests": 1, "rows": 1, "keys": 32768, "heads": 64, "head_dim": 128, "page_size": 128, "sparse_count": 2048},
    ),
}


def _figure(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be NAME=NUMBER, not {text!r}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", nargs="?", choices=list(_WORKLOADS), default="lightning_indexer")
    add_soc(parser)
    for size in dict.fromkeys(size for workload in _WORKLOADS.values() for size in workload.sizes):
        defaults = [f"{each.sizes[size]} for {name}" for name, each in _WORKLOADS.items() if size in each.sizes]
        parser.add_argument(f"--{size.replace('_', '-')}", type=positive, metavar="N", help=", ".join(defaults))
    parser.add_argument("--dtype", choices=list(_DTYPES), default="bf16")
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


def run(args: argparse.Namespace) -> int:
    workload = _WORKLOADS[args.operator]
    with aa.simulate(args.soc, figures=dict(args.figure)) as simulation:
        if args.list_figures:
            print(tabulate(simulation.figures, [simulation.soc, "Value", "Origin", "Meaning"]))
            return 0
        if args.output.exists() and not args.output.is_dir():
            raise ValueError(f"--output is {args.output}, which is not a folder")
        sizes = {name: getattr(args, name) or default for name, default in workload.sizes.items()}
        workload.call(_DTYPES[args.dtype], **sizes)
    _print_report(simulation.launches[-1])
    args.output.mkdir(parents=True, exist_ok=True)
    trace, picture = args.output / f"{args.operator}.trace.json", args.output / f"{args.operator}.png"
    simulation.save_trace(trace)
    simulation.save_picture(picture)
    print(f"Wrote {trace} (for ui.perfetto.dev) and {picture}.")
    return 0
