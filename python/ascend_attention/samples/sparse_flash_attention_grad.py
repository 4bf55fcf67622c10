"""The sample calls of `sparse_flash_attention_grad`."""

from dataclasses import replace
from functools import partial
from typing import Any

from ascend_attention import reference, workloads
from ascend_attention.reference.attention_grad import LISTED
from ascend_attention.reference.attention_grad_bounds import grad_bounds
from ascend_attention.samples import sparse_flash_attention as forward
from ascend_attention.samples.backward import BackwardCase, typical_results, without
from ascend_attention.samples.batches import small_lengths
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import Inputs, Samples

PACKED = ("TND", "TND")


def _with_value_once(inputs: Inputs) -> Inputs:
    return inputs | {"value": None} if inputs["value"] is inputs["key"] else inputs


def turn(inputs: Inputs) -> Inputs:
    out, largest, total = reference.sparse_flash_attention(**inputs)
    saved = {"out": out, "softmax_lse": (largest + total.log()).transpose(-2, -3).flatten(-2).contiguous()}
    return _with_value_once(without(inputs, "sinks", "return_softmax_lse")) | saved


def unpaged_inputs(**sizes: Any) -> Inputs:
    """For the forward pass."""
    inputs = workloads.sparse_inputs(**sizes, page_size=max(sizes["keys"], 1))
    return without(inputs, "layout_kv", "block_table", "actual_seq_lengths_kv")


def _sized(deterministic: bool, **sizes: Any) -> Inputs:
    inputs = _with_value_once(unpaged_inputs(**sizes))
    keys = min(sizes["sparse_count"] * sizes["sparse_block_size"], sizes["keys"])
    return inputs | typical_results(inputs["query"], keys, deterministic)


def _random(dice: Dice) -> BackwardCase:
    case = forward.random_case(dice)
    unpaged = replace(case, layouts=(case.layouts[0], case.layouts[0]))
    return BackwardCase(unpaged, turn, lse_grad=dice.chance(0.3), deterministic=dice.chance(0.4))


def _small(size: int, **fields: Any) -> Inputs:
    # Atomic additions would not repeat their bits, which the graph tests compare.
    return BackwardCase(forward.Case(small_lengths(size), k=6, **fields), turn, True, deterministic=True).inputs()


SAMPLES = Samples(
    sized=_sized,
    typical={"requests": 1, "rows": 40, "keys": 8192, "heads": 16, "key_heads": 1, "head_dim": 512}
    | {"sparse_count": 2048, "sparse_block_size": 1, "dtype": "bf16", "deterministic": False},
    tiny={"rows": 1, "keys": 16, "heads": 2, "head_dim": 32, "sparse_count": 8},
    small={
        "grouped": partial(_small, key_heads=2),
        "absorbed": partial(_small, layouts=PACKED, width=forward.LATENT, shared=True),
    },
    random=_random,
    weight=2,
    bounds=partial(grad_bounds, LISTED),
    device_integers=["actual_seq_lengths_query", "actual_seq_lengths_kv", "sparse_indices"],
    skipped_if_wrong=["sparse_indices"],
)
