"""The benchmark of indexer_kl_loss_grad: what each direction of the loss takes alone."""

from collections.abc import Iterator
from functools import partial

import torch

from ascend_attention import indexer_kl_loss, indexer_kl_loss_grad
from ascend_attention.bench.harness import Column, Row, Settings, Table, time_with_peaks
from ascend_attention.cpu import simd_level
from ascend_attention.workloads import indexer_loss_inputs

_FULL, _QUICK = (512, 8192, 2048), (4, 128, 32)
_COLUMNS = [Column("case", "Case"), Column("ms", "ms", "{:,.1f}"), Column("share_of_peak", "Of peak", "{:.0%}")]


def measure(settings: Settings) -> Iterator[Table]:
    """The peak counts the products that the kernel makes, with those that it makes again."""
    rows, keys, count = _QUICK if settings.quick else _FULL
    results: list[Row] = []
    for name, listed, pairs in (("Picks", count, rows * count), ("Dense", 0, rows * (keys - (rows - 1) / 2))):
        inputs = indexer_loss_inputs(rows=rows, keys=keys, heads=16, sparse_count=listed)
        loss, *statistics = indexer_kl_loss(**inputs, return_statistics=True)
        kept = dict(zip(("target_sum", "index_lse", "target", "attention_lse"), statistics, strict=True))
        indexer = inputs["index_query"][0, 0].numel()
        attention = inputs["query"][0, 0].numel() + inputs["query_rope"][0, 0].numel()
        calls = {
            "loss": partial(indexer_kl_loss, **inputs, return_statistics=True),
            "gradients": partial(indexer_kl_loss_grad, **inputs, **kept, d_loss=torch.ones_like(loss)),
        }
        products = {"loss": attention + indexer, "gradients": 3 * indexer + (0 if listed else attention)}
        times, peaks = time_with_peaks(calls, settings.repeats, [(simd_level(), torch.bfloat16)])
        (peak,) = peaks.values()
        results += [
            {"case": f"{name}, {call}", "ms": time * 1e3, "share_of_peak": 2 * pairs * products[call] / time / peak}
            for call, time in times.items()
        ]
    yield Table("directions", f"indexer_kl_loss: {rows} rows over {keys} keys, k={count}", _COLUMNS, results)
