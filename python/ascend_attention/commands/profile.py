"""Run an operator on the simulator, name its bottleneck, and write a Perfetto trace and a timeline picture."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tabulate import tabulate

import ascend_attention as aa
from ascend_attention.bench.running_mean import running_mean_inputs
from ascend_attention.bench.scatter import set_rows_inputs
from ascend_attention.commands.options import add_soc, positive
from ascend_attention.workloads import (
    attention_inputs,
    indexer_inputs,
    linear_inputs,
    quantized_indexer_inputs,
    scattered_picks,
    sparse_inputs,
)

# Under this share, no one resource explains the time.
_BOUND_SHARE = 0.5
_DTYPES = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
    "int8": torch.int8,
    "uint8": torch.uint8,
}
_INT8_OUTPUT_SCALE = 0.01


class _Workload(NamedTuple):
    call: Callable[..., None]
    options: dict[str, Any]  # With their defaults.


def _indexer(dtype: str, sparse_count: int, **sizes: int) -> None:
    aa.lightning_indexer(**indexer_inputs(dtype=_DTYPES[dtype], **sizes), sparse_count=sparse_count)


def _quant_indexer(dtype: str, sparse_count: int, **sizes: int) -> None:
    inputs = quantized_indexer_inputs(indexer_inputs(dtype=torch.bfloat16, **sizes), _DTYPES[dtype])
    aa.quant_lightning_indexer(**inputs, sparse_count=sparse_count)


def _attention(dtype: str, causal: bool, probs: str, sparse_count: int | None, **sizes: int) -> None:
    inputs = attention_inputs(**sizes)
    if sparse_count is not None:
        rows = (sizes["requests"], sizes["rows"], sizes["key_heads"])
        inputs["sparse_indices"] = scattered_picks(rows, sizes["keys"], sparse_count)
    if probs == "global":
        inputs["value_scale"] = inputs["value_scale"].mean()
    output_scale = _INT8_OUTPUT_SCALE if dtype == "int8" else None
    aa.int8_attention(**inputs, causal=causal, probs=probs, out_dtype=_DTYPES[dtype], output_scale=output_scale)


def _sparse_attention(dtype: str, **sizes: int) -> None:
    aa.sparse_flash_attention(**sparse_inputs(dtype=_DTYPES[dtype], **sizes))


def _linear(dtype: str, **sizes: int) -> None:
    aa.w8a8_linear(**linear_inputs(**sizes), out_dtype=_DTYPES[dtype])


def _quantize(dtype: str, rows: int, width: int) -> None:
    aa.quantize(torch.randn(rows, width, generator=torch.Generator().manual_seed(0)).to(_DTYPES[dtype]))


def _set_rows(dtype: str, rows_dtype: str, **sizes: int) -> None:
    aa.set_rows(**set_rows_inputs(dtype=_DTYPES[dtype], rows_dtype=_DTYPES[rows_dtype], **sizes))


def _running_mean(dtype: str, **sizes: int) -> None:
    aa.uniform_causal_attention(**running_mean_inputs(dtype=_DTYPES[dtype], **sizes))


_INDEXER_SIZES = {"requests": 1, "rows": 1, "keys": 32768, "heads": 64, "head_dim": 128, "page_size": 128}
_WORKLOADS = {
    "lightning_indexer": _Workload(_indexer, _INDEXER_SIZES | {"sparse_count": 2048, "dtype": "bf16"}),
    "quant_lightning_indexer": _Workload(_quant_indexer, _INDEXER_SIZES | {"sparse_count": 2048, "dtype": "fp16"}),
    "int8_attention": _Workload(
        _attention,
        {"requests": 1, "rows": 1, "keys": 8192, "heads": 32, "key_heads": 8, "head_dim": 128, "page_size": None}
        | {"sparse_count": None, "dtype": "fp16", "causal": False, "probs": "block"},
    ),
    "sparse_flash_attention": _Workload(
        _sparse_attention,
        {"requests": 1, "rows": 1, "keys": 8192, "heads": 128, "key_heads": 1, "head_dim": 512, "page_size": 128}
        | {"sparse_count": 2048, "sparse_block_size": 1, "dtype": "bf16"},
    ),
    "w8a8_linear": _Workload(_linear, {"rows": 1024, "in_features": 768, "out_features": 768, "dtype": "int8"}),
    "quantize": _Workload(_quantize, {"rows": 32768, "width": 128, "dtype": "bf16"}),
    "set_rows": _Workload(_set_rows, {"rows": 4096, "width": 576, "dtype": "bf16", "rows_dtype": "fp32"}),
    "uniform_causal_attention": _Workload(_running_mean, {"beams": 8, "width": 512, "dtype": "fp32"}),
}
_OPTIONS = list(dict.fromkeys(option for workload in _WORKLOADS.values() for option in workload.options))
_SIZE = {"type": positive, "metavar": "N"}
_OTHER_KINDS: dict[str, dict[str, Any]] = {
    "dtype": {"choices": list(_DTYPES)},
    "rows_dtype": {"choices": list(_DTYPES)},
    "causal": {"action": "store_const", "const": True},
    "probs": {"choices": ["block", "global"]},
}


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _chosen_options(args: argparse.Namespace) -> dict[str, Any]:
    defaults = _WORKLOADS[args.operator].options
    given = {option: getattr(args, option) for option in _OPTIONS if getattr(args, option) is not None}
    if foreign := [option for option in given if option not in defaults]:
        raise ValueError(f"{args.operator} has no {_flag(foreign[0])}; allowed: {', '.join(map(_flag, defaults))}")
    return defaults | given


def _figure(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be NAME=NUMBER, not {text!r}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", nargs="?", choices=list(_WORKLOADS), default="lightning_indexer")
    add_soc(parser)
    for option in _OPTIONS:
        defaults = [
            f"{each.options[option] or 'off'} for {name}" for name, each in _WORKLOADS.items() if option in each.options
        ]
        parser.add_argument(_flag(option), help=", ".join(defaults), **_OTHER_KINDS.get(option, _SIZE))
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
    with aa.simulate(args.soc, figures=dict(args.figure)) as simulation:
        if args.list_figures:
            print(tabulate(simulation.figures, [simulation.soc, "Value", "Origin", "Meaning"]))
            return 0
        if args.output.exists() and not args.output.is_dir():
            raise ValueError(f"--output is {args.output}, which is not a folder")
        try:
            _WORKLOADS[args.operator].call(**_chosen_options(args))
        except TypeError as error:  # How an operator refuses a --dtype.
            raise ValueError(error) from error
    _print_report(simulation.launches[-1])
    args.output.mkdir(parents=True, exist_ok=True)
    trace, picture = args.output / f"{args.operator}.trace.json", args.output / f"{args.operator}.png"
    simulation.save_trace(trace)
    simulation.save_picture(picture)
    print(f"Wrote {trace} (for ui.perfetto.dev) and {picture}.")
    return 0
