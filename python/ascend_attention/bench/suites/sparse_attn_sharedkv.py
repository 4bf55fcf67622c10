"""The benchmark of sparse_attn_sharedkv, on DeepSeek-V4's three kinds of layer."""

from collections.abc import Iterator

import torch

from ascend_attention import reference, sparse_attn_sharedkv
from ascend_attention.bench.harness import Settings, Table
from ascend_attention.bench.int8_tables import Contest, against_peers
from ascend_attention.bench.shared_kv_peer import variants
from ascend_attention.samples.sparse_attn_sharedkv import LAYERS, SAMPLES

# The output is rounded to bf16. The bf16 peer rounds its logits too.
_TOLERANCE, _PEER_TOLERANCE = 0.005, 0.02


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    sizes = {"keys": 300, "heads": 2, "head_dim": 32, "sparse_count": 16} if settings.quick else {}
    steps = {"prefill": {"rows": 4 if settings.quick else 64}, "decode": {"requests": 2 if settings.quick else 16}}
    contests = [_contest(layer, step, sizes | size) for layer in LAYERS for step, size in steps.items()]
    title = "sparse_attn_sharedkv: a window of 128, with no entries, all at ratio 128, or picks at ratio 4"
    yield against_peers(title, contests, settings.repeats, torch.bfloat16)


def _contest(layer: str, step: str, sizes: dict[str, int]) -> Contest:
    inputs = SAMPLES.inputs(layer=layer, **sizes)
    rows, heads, width = inputs["q"].shape
    entries = int(inputs["seqused_kv"][0]) // LAYERS[layer] if LAYERS[layer] else 0
    keys = 128 + (inputs["cmp_sparse_indices"].shape[-1] if layer == "picked" else entries)
    return Contest(
        f"{layer}, {step}",
        lambda: sparse_attn_sharedkv(**inputs).out,
        {"fp32": variants(inputs, torch.float32), "bf16": variants(inputs, torch.bfloat16)[-2:]},
        expected=reference.sparse_attn_sharedkv(**inputs)[0],
        tolerance=_TOLERANCE,
        peer_tolerance=_PEER_TOLERANCE,
        operations=4 * rows * heads * keys * width,
        bytes_read=2 * width * (rows * heads + len(inputs["seqused_kv"]) * keys),
    )
