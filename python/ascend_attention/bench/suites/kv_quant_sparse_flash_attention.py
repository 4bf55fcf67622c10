"""The benchmark of kv_quant_sparse_flash_attention, on a paged cache."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import kv_quant_sparse_flash_attention, reference
from ascend_attention.bench.harness import Settings, Table
from ascend_attention.bench.int8_tables import Contest, against_peers
from ascend_attention.bench.mirror import Mirror
from ascend_attention.bench.sparse_attention_peer import variants
from ascend_attention.bench.vendor import Vendor, VendorCall
from ascend_attention.samples.kv_quant_sparse_flash_attention import packed
from ascend_attention.samples.record import DTYPES, Inputs
from ascend_attention.workloads import sparse_inputs

# The output is rounded to bf16. The bf16 peer rounds its scales and logits too.
_TOLERANCE, _PEER_TOLERANCE = 0.005, 0.02


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    rows, keys, count, heads = (2, 256, 64, [2]) if settings.quick else (16, 32768, 2048, [16, 128])
    contests = [_contest(rows, keys, count, each, cache) for cache in ("int8", "fp8") for each in heads]
    title = f"kv_quant_sparse_flash_attention: MLA over k={count} of {keys} packed keys. Rows x heads"
    yield against_peers(title, contests, settings.repeats, torch.bfloat16)


def _contest(rows: int, keys: int, count: int, heads: int, cache: str) -> Contest:
    unpacked = sparse_inputs(requests=1, rows=rows, keys=keys, heads=heads, sparse_count=count)
    inputs = packed(unpacked, DTYPES[cache])
    return Contest(
        f"{rows} x {heads}, {cache}",
        lambda: kv_quant_sparse_flash_attention(**inputs).attention_out,
        {name: variants(unpacked | {"packed": inputs["key"]}, DTYPES[name]) for name in ("fp32", "bf16")},
        expected=reference.kv_quant_sparse_flash_attention(**inputs)[0],
        tolerance=_TOLERANCE,
        peer_tolerance=_PEER_TOLERANCE,
        operations=2 * rows * heads * count * (inputs["query"].shape[-1] + unpacked["key"].shape[-1]),
        bytes_read=rows * count * inputs["key"].shape[-1],
    )


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    """torch_npu's form gives no statistics."""
    on_card = Mirror({name: each for name, each in arguments.items() if name != "return_softmax_lse"}).arguments
    return partial(peer, value=on_card["key"], **on_card)


VENDOR = Vendor("npu_kv_quant_sparse_flash_attention", _vendor_call)
