"""The benchmark of sparse_flash_attention, as absorbed MLA on a paged bf16 cache."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import torch

from ascend_attention import cpu, reference, sparse_flash_attention
from ascend_attention.bench.harness import Column, Row, Settings, Table, time_in_turns
from ascend_attention.bench.int8_tables import Contest, against_peers
from ascend_attention.bench.sparse_attention_peer import variants
from ascend_attention.bench.vendor import Vendor
from ascend_attention.workloads import sparse_inputs

_PEER_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
# The output is rounded to bf16. The bf16 peer rounds its logits too.
_TOLERANCE, _PEER_TOLERANCE = 0.005, 0.02


class _Plan(NamedTuple):
    sparse_count: int
    heads: list[int]
    rows: list[int]
    contexts: list[int]


_FULL = _Plan(2048, [16, 128], [1, 16], [8192, 32768, 131072])
_QUICK = _Plan(64, [2, 16], [1, 2], [128, 512])


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    plan = _QUICK if settings.quick else _FULL
    keys = plan.contexts[1]
    contests = [_contest(rows, keys, heads, plan.sparse_count) for heads in plan.heads for rows in plan.rows]
    title = f"sparse_flash_attention: MLA over k={plan.sparse_count} of {keys} keys. Rows x heads"
    yield against_peers(title, contests, settings.repeats, torch.bfloat16)
    yield _by_context(plan, settings.repeats)


def _ours(inputs: dict[str, Any]) -> torch.Tensor:
    return sparse_flash_attention(**inputs)[0]


def _contest(rows: int, keys: int, heads: int, count: int) -> Contest:
    inputs = sparse_inputs(requests=1, rows=rows, keys=keys, heads=heads, sparse_count=count)
    latent, rope = inputs["key"].shape[-1], inputs["key_rope"].shape[-1]
    return Contest(
        f"{rows} x {heads}",
        partial(_ours, inputs),
        {name: variants(inputs, dtype) for name, dtype in _PEER_DTYPES.items()},
        expected=reference.sparse_flash_attention(**inputs)[0],
        tolerance=_TOLERANCE,
        peer_tolerance=_PEER_TOLERANCE,
        operations=2 * rows * heads * count * (2 * latent + rope),
        bytes_read=rows * count * (latent + rope) * inputs["key"].element_size(),
    )


def _by_context(plan: _Plan, repeats: int) -> Table:
    rows, most_heads = plan.rows[-1], plan.heads[-1]
    calls = {}
    for keys in plan.contexts:
        inputs = sparse_inputs(requests=1, rows=rows, keys=keys, heads=most_heads, sparse_count=plan.sparse_count)
        for heads in plan.heads:
            queries = {name: inputs[name][:, :, :heads].contiguous() for name in ("query", "query_rope")}
            calls[keys, heads] = partial(_ours, inputs | queries)
    times = time_in_turns(calls, repeats)
    with cpu.record_scratch() as scratch:
        for keys in plan.contexts:
            calls[keys, most_heads]()
    results: list[Row] = [
        {"keys": keys, **{f"heads{heads}_ms": times[keys, heads] * 1e3 for heads in plan.heads}, "scratch_bytes": size}
        for keys, size in zip(plan.contexts, scratch, strict=True)
    ]
    timed = [Column(f"heads{heads}_ms", f"{heads} heads ms", "{:.2f}") for heads in plan.heads]
    columns = [Column("keys", "Keys"), *timed, Column("scratch_bytes", "Scratch bytes", "{:,}")]
    return Table("contexts", f"{rows} rows, each over its own k={plan.sparse_count} keys", columns, results)


VENDOR = Vendor("npu_sparse_flash_attention")
