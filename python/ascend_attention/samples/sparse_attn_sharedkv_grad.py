"""The sample calls of `sparse_attn_sharedkv_grad`."""

from dataclasses import replace
from functools import partial
from typing import Any

from ascend_attention import reference
from ascend_attention.reference.attention_grad import SHARED
from ascend_attention.reference.attention_grad_bounds import grad_bounds
from ascend_attention.samples import sparse_attn_sharedkv as forward
from ascend_attention.samples.backward import BackwardCase, typical_results, without
from ascend_attention.samples.batches import DENSE, small_lengths
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FP8, Inputs, Samples

_ONLY_FORWARD = ("sinks", "return_softmax_lse", "layout_q", "layout_kv")


def turn(inputs: Inputs) -> Inputs:
    out, lse = reference.sparse_attn_sharedkv(**inputs)
    return without(inputs, *_ONLY_FORWARD) | {"out": out, "softmax_lse": lse[..., 0]}


def unpaged_inputs(**sizes: Any) -> Inputs:
    """For the forward pass."""
    inputs, requests = forward.SAMPLES.sized(**sizes, page_size=1), sizes["requests"]
    for name in inputs.keys() & {"q", "cmp_sparse_indices"}:
        inputs[name] = inputs[name].unflatten(0, (requests, -1))
    for name in inputs.keys() & {"ori_kv", "cmp_kv"}:
        inputs[name] = inputs[name][:, 0].unflatten(0, (requests, -1))
    dense = without(inputs, "ori_block_table", "cmp_block_table", "cu_seqlens_q", "seqused_kv")
    return dense | {"layout_q": "BSND", "layout_kv": "BSND"}


def _sized(deterministic: bool, **sizes: Any) -> Inputs:
    inputs = without(unpaged_inputs(**sizes), *_ONLY_FORWARD)
    return inputs | typical_results(inputs["q"], min(sizes["keys"], 128 + sizes["sparse_count"]), deterministic)


def _random(dice: Dice) -> BackwardCase:
    case: Any = forward.SAMPLES.random(dice)
    unpaged = replace(
        case, layouts=DENSE, k=case.k if case.ratio else None, dtype=BF16 if case.dtype == FP8 else case.dtype
    )
    return BackwardCase(unpaged, turn, lse_grad=dice.chance(0.3), deterministic=dice.chance(0.4))


def _small(size: int, **fields: Any) -> Inputs:
    return BackwardCase(forward.Case(small_lengths(size), DENSE, **fields), turn, deterministic=True).inputs()


SAMPLES = Samples(
    sized=_sized,
    typical={"layer": "picked", "requests": 1, "rows": 40, "keys": 8193, "heads": 64, "head_dim": 512}
    | {"sparse_count": 512, "dtype": "bf16", "deterministic": False},
    choices=forward.SAMPLES.choices,
    tiny={"rows": 1, "keys": 16, "heads": 2, "head_dim": 32, "sparse_count": 4},
    small={"picked": partial(_small, ratio=4, k=6)},
    random=_random,
    bounds=partial(grad_bounds, SHARED),
    device_integers=["seqused_q", "seqused_kv", "cmp_sparse_indices"],
    skipped_if_wrong=["cmp_sparse_indices"],
)
