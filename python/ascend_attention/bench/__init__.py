"""`ascend-attention bench`: the CPU kernels beside the best plain PyTorch, measured on this machine.

To add an operator, write a module with `measure(settings) -> Iterator[Table]` and list it in `_SUITES`.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator

import torch

from ascend_attention import cpu
from ascend_attention.bench import (
    attention,
    card,
    indexer,
    linear,
    llama,
    opt_attention,
    quant_indexer,
    row_quantize,
    running_mean,
    scatter,
    sparse_attention,
    tiny_calls,
)
from ascend_attention.bench.harness import DisagreementError, Settings, Table, use_threads
from ascend_attention.commands.options import positive

_SUITES: dict[str, Callable[[Settings], Iterator[Table]]] = {
    "lightning_indexer": indexer.measure,
    "quant_lightning_indexer": quant_indexer.measure,
    "int8_attention": attention.measure,
    "sparse_flash_attention": sparse_attention.measure,
    "w8a8_linear": linear.measure,
    "quantize": row_quantize.measure,
    "int8_opt_attention": opt_attention.measure,
    "set_rows": scatter.measure,
    "uniform_causal_attention": running_mean.measure,
    "tiny_calls": tiny_calls.measure,
}
# These need the models extra and a download, and take minutes.
_ON_REQUEST = {"llama": llama.measure}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options that `run` reads."""
    parser.add_argument(
        "--op",
        choices=[*_SUITES, *_ON_REQUEST],
        action="append",
        help="what to measure (default: every operator, but not llama, which is a whole model)",
    )
    parser.add_argument(
        "--device", choices=["cpu", "npu"], default="cpu", help="npu: time a card, beside the vendor's operators"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document instead of tables")
    parser.add_argument("--quick", action="store_true", help="small shapes: checks the benchmark, not the speed")
    parser.add_argument("--threads", type=positive, help="threads for ours and the peers (default: torch's)")
    parser.add_argument("--repeats", type=positive, help="timed rounds, of which the fastest counts (default: 9)")


def run(args: argparse.Namespace) -> int:
    """Measure and print. Returns 1 if results disagree; slow times are never a failure."""
    settings = Settings(quick=args.quick, repeats=args.repeats or (1 if args.quick else 9))
    if args.device == "npu":
        return card.run(args.op, settings, args.json)
    threads = args.threads or torch.get_num_threads()
    setup = {
        "cpu": cpu.cpu_name(),
        "simd": cpu.simd_level(),
        "threads": threads,
        "torch": torch.__version__,
        "repeats": settings.repeats,
        "quick": settings.quick,
    }
    if not args.json:
        print("Measured on {cpu}: {simd}, {threads} threads, torch {torch}, fastest of {repeats}".format(**setup))

    results: dict[str, dict[str, object]] = {}
    try:
        with use_threads(threads), torch.inference_mode():
            for name in dict.fromkeys(args.op or _SUITES):
                for table in (_SUITES | _ON_REQUEST)[name](settings):
                    results.setdefault(name, {})[table.name] = table.rows
                    if not args.json:
                        print(f"\n{table.render()}", flush=True)
    except DisagreementError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    if args.json:
        print(json.dumps({**setup, "results": results}, indent=2))
    return 0
