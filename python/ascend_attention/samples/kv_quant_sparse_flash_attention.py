"""The sample calls of `kv_quant_sparse_flash_attention`."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from ascend_attention import workloads
from ascend_attention.reference.packed import pack_656
from ascend_attention.reference.sparse_bounds import packed_bounds
from ascend_attention.samples import sparse_flash_attention as sparse
from ascend_attention.samples.batches import PAGED, small_lengths
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import FP8, INT8, Inputs, Samples


def packed(inputs: Inputs, cache_dtype: torch.dtype) -> Inputs:
    """From the arguments of absorbed MLA."""
    query, rows = (torch.cat([inputs[name], inputs[f"{name}_rope"]], -1) for name in ("query", "key"))
    kept = {name: each for name, each in inputs.items() if not name.endswith("_rope")}
    cache = pack_656(rows, cache_dtype)
    return kept | {"query": query, "key": cache, "value": cache, "key_quant_mode": 2, "value_quant_mode": 2}


@dataclass(frozen=True, eq=False)
class Case:
    unpacked: sparse.Case
    cache_dtype: torch.dtype = INT8

    def inputs(self) -> Inputs:
        """Each tile of a row has a size of its own, and one channel is an outlier."""
        inputs = replace(self.unpacked, width=sparse.LATENT, key_heads=1, rope=True, shared=True).inputs()
        sizes = torch.tensor([1, 0.25, 2, 0.5]).repeat_interleave(128).index_fill_(0, torch.tensor(7), 20)
        return packed(inputs | {"key": inputs["key"] * sizes.to(self.unpacked.dtype)}, self.cache_dtype)


def _sized(cache_dtype: torch.dtype, **sizes: Any) -> Inputs:
    return packed(workloads.sparse_inputs(**sizes), cache_dtype)


def _random(dice: Dice) -> Case:
    case = sparse.random_case(dice)
    lengths = [(min(rows, 8), min(keys, 3000 // len(case.lengths))) for rows, keys in case.lengths]
    return Case(replace(case, lengths=lengths), dice.one_of(INT8, INT8, FP8))


SAMPLES = Samples(
    sized=_sized,
    typical={"requests": 1, "rows": 1, "keys": 8192, "heads": 128, "page_size": 128, "sparse_count": 2048}
    | {"sparse_block_size": 1, "picks": "scattered", "dtype": "bf16", "cache_dtype": "int8"},
    choices=sparse.SAMPLES.choices,
    tiny={"keys": 16, "heads": 2, "page_size": 16, "sparse_count": 8},
    small={"paged": lambda size: Case(sparse.Case(small_lengths(size), PAGED, k=6, sinks=True)).inputs()},
    random=_random,
    bounds=packed_bounds,
    device_integers=sparse.SAMPLES.device_integers,
    skipped_if_wrong=["sparse_indices"],
)
