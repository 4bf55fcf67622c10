"""Run DeepSeek-V3.2's indexer, then int8 attention over its picks, on the CPU and the simulator, and check them."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from tabulate import tabulate

import ascend_attention as aa
from ascend_attention.bench.harness import time_in_turns
from ascend_attention.commands.options import add_soc
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.reference.compare import indexer_mismatch
from ascend_attention.workloads import attention_inputs, indexer_inputs

_REQUESTS, _ROWS, _KEYS = 2, 2, 32768
_ATTENTION_HEADS = 32
_CPU_REPEATS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_soc(parser)


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def _show(title: str, name: str, inputs: dict[str, Any], mismatch: Callable[[Any], str | None], soc: str) -> bool:
    """Print one operator's table, and tell whether both backends were right."""
    ours = partial(getattr(aa, name), **inputs)
    with aa.simulate(soc) as simulation:
        print(f"{title}\n")
        simulated, simulation_seconds = _timed(ours)
    _, reference_seconds = _timed(partial(getattr(aa.reference, name), **inputs))
    cpu_seconds = time_in_turns({"cpu": ours}, _CPU_REPEATS)["cpu"]

    mismatches = [mismatch(result) for result in (ours(), simulated)]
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
    print(f"The simulation, with every check on, took {simulation_seconds:.1f} s.\n")
    return not any(mismatches)


def run(args: argparse.Namespace) -> int:
    indexer = indexer_inputs(requests=_REQUESTS, rows=_ROWS, keys=_KEYS)
    indexer["ordered"] = False
    picks_are_right = _show(
        f"Lightning indexer: {_REQUESTS} requests of {_ROWS} rows, 64 heads of 128, {_KEYS} paged keys, top 2048",
        "lightning_indexer",
        indexer,
        lambda result: indexer_mismatch(result[0], indexer),
        args.soc,
    )
    attention = attention_inputs(
        requests=_REQUESTS, rows=_ROWS, keys=_KEYS, heads=_ATTENTION_HEADS, key_heads=1, head_dim=128, page_size=128
    )
    attention |= {"sparse_indices": aa.lightning_indexer(**indexer)[0], "return_lse": True}
    attention_is_right = _show(
        f"Int8 attention over those picks: {_ATTENTION_HEADS} heads of 128, reading 2048 of the {_KEYS} keys",
        "int8_attention",
        attention,
        attention_bounds(attention, random_values=True).mismatch,
        args.soc,
    )
    print(f"Measured on {aa.cpu.cpu_name()}. Nothing ran on a card.")
    return 0 if picks_are_right and attention_is_right else 1
