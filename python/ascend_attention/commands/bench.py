"""`ascend-attention bench`: the CPU kernels beside the best plain PyTorch, measured on this machine."""

import argparse
import json
import sys

import torch

from ascend_attention import cpu
from ascend_attention.bench import card
from ascend_attention.bench.harness import DisagreementError, Settings, use_threads
from ascend_attention.bench.suites import SUITES
from ascend_attention.commands.options import positive

_UNASKED = [name for name, suite in SUITES.items() if not getattr(suite, "ON_REQUEST", False)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options that `run` reads."""
    parser.add_argument(
        "--op",
        choices=list(SUITES),
        action="append",
        help="what to measure (default: all but the slow runs of training, layers and models)",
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
            for name in dict.fromkeys(args.op or _UNASKED):
                for table in SUITES[name].measure(settings):
                    results.setdefault(name, {})[table.name] = table.rows
                    if not args.json:
                        print(f"\n{table.render()}", flush=True)
    except DisagreementError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    if args.json:
        print(json.dumps({**setup, "results": results}, indent=2))
    return 0
