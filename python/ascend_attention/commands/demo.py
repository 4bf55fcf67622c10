"""Run DeepSeek-V3.2's indexer on the CPU and on the simulator, and check both against the reference."""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch
from tabulate import tabulate

import ascend_attention as aa
from ascend_attention.bench.harness import race
from ascend_attention.commands.options import add_soc
from ascend_attention.reference.compare import indexer_mismatch
from ascend_attention.workloads import indexer_inputs

_REQUESTS, _ROWS, _KEYS = 2, 2, 32768
_CPU_REPEATS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_soc(parser)


def _timed(call: Callable[[], tuple[torch.Tensor, torch.Tensor]]) -> tuple[torch.Tensor, float]:
    start = time.perf_counter()
    indices, _ = call()
    return indices, time.perf_counter() - start


def run(args: argparse.Namespace) -> int:
    inputs = indexer_inputs(requests=_REQUESTS, rows=_ROWS, keys=_KEYS)
    ours = partial(aa.lightning_indexer, **inputs)
    with aa.simulate(args.soc) as simulation:
        print(
            f"Lightning indexer: {_REQUESTS} requests of {_ROWS} rows, 64 heads of 128, {_KEYS} paged keys, top 2048\n"
        )
        simulated, simulation_seconds = _timed(ours)
    _, reference_seconds = _timed(partial(aa.reference.lightning_indexer, **inputs))
    cpu_seconds = race({"cpu": ours}, _CPU_REPEATS)["cpu"]

    mismatches = [indexer_mismatch(indices, inputs) for indices in (ours()[0], simulated)]
    cpu_verdict, simulated_verdict = (f"WRONG: {each}" if each else "matches" for each in mismatches)
    rows = [
        ["Reference, plain PyTorch", f"{reference_seconds * 1e3:.1f} ms measured", ""],
        [
            f"CPU path, {aa.cpu.simd_level()}, {torch.get_num_threads()} threads",
            f"{cpu_seconds * 1e3:.1f} ms measured",
            cpu_verdict,
        ],
        [
            f"AscendC kernel, simulated {simulation.soc}",
            f"{simulation.launches[0].time_us:.1f} us modelled",
            simulated_verdict,
        ],
    ]
    print(tabulate(rows, ["Runs on", "Time", "Against the reference"]))
    print(f"\nMeasured on {aa.cpu.cpu_name()}. Nothing ran on a card.")
    print(f"The simulation, with every check on, took {simulation_seconds:.1f} s.")
    return 1 if any(mismatches) else 0
