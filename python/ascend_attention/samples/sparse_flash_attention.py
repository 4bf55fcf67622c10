"""The sample calls of `sparse_flash_attention`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ascend_attention import workloads
from ascend_attention.reference.sparse_bounds import sparse_bounds
from ascend_attention.samples.batches import (
    DENSE,
    PAGED,
    Batch,
    Lengths,
    Requests,
    small_lengths,
)
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FP16, Inputs, Samples

LATENT, ROPE = 512, 64


@dataclass(frozen=True, eq=False)
class Case:
    lengths: Lengths
    layouts: tuple[str, str] = DENSE
    k: int = 40  # Entries in a row of sparse_indices.
    group: int = 2
    key_heads: int = 1
    width: int = 32  # LATENT gives absorbed MLA.
    rope: bool = True  # Whether absorbed MLA has its rope tensors.
    dtype: torch.dtype = BF16
    shared: bool = False  # Whether value is key.
    block: int = 1
    page_size: int = 16
    spare_rows: int = 0
    sinks: bool = False
    spread: float = 3.0  # The logits' deviation: 0.3 is nearly flat and 30 nearly one-hot.
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    reach: int | None = None  # If given, picks rise and lie within so many places, which are the same for all rows.

    def inputs(self) -> Inputs:
        """Keyword arguments. Padding, and cache rows outside the requests, are NaN."""
        generator = torch.Generator().manual_seed(self.seed)
        batch = Batch(self.lengths, self.layouts, self.page_size, self.spare_rows, generator)
        heads, absorbed = self.group * self.key_heads, self.width == LATENT

        def gaussian(lengths: Sequence[int], *shape: int) -> Requests:
            return [torch.randn(length, *shape, generator=generator).to(self.dtype) for length in lengths]

        inputs = batch.arguments | {
            "query": batch.as_queries(gaussian(batch.query_lengths, heads, self.width)),
            "key": batch.as_keys(gaussian(batch.key_lengths, self.key_heads, self.width)),
            "value": batch.as_keys(gaussian(batch.key_lengths, self.key_heads, self.width)),
            "sparse_indices": batch.picks(self.key_heads, self.k, generator, self.block),
            "scale_value": self.spread * (self.width + ROPE * absorbed) ** -0.5,
        }
        if self.reach is not None:
            inputs["sparse_indices"] = batch.as_queries([self._alike_picks(*each, generator) for each in self.lengths])
        if self.shared:
            inputs["value"] = inputs["key"]
        if absorbed:
            inputs["attention_mode"] = 2
        if absorbed and self.rope:
            inputs["query_rope"] = batch.as_queries(gaussian(batch.query_lengths, heads, ROPE))
            inputs["key_rope"] = batch.as_keys(gaussian(batch.key_lengths, self.key_heads, ROPE))
        if self.sinks:  # Some below the largest logit and some above it.
            inputs["sinks"] = self.spread * (2 + 2 * torch.randn(heads, generator=generator))
        return inputs | {"sparse_block_size": self.block, "return_softmax_lse": True, **self.options}

    def _alike_picks(self, rows: int, keys: int, generator: torch.Generator) -> torch.Tensor:
        places = torch.randperm(keys, generator=generator)[: self.reach]
        chosen = torch.rand(rows, self.key_heads, len(places), generator=generator).argsort()[..., : self.k]
        return torch.nn.functional.pad(places[chosen].sort().values.int(), (0, self.k - chosen.shape[-1]), value=-1)


def _small(size: int, layouts: tuple[str, str], **fields: Any) -> Inputs:
    return Case(small_lengths(size), layouts, k=6, **fields).inputs()


def random_case(dice: Dice) -> Case:
    batch, block = dice.batch(128, 40), dice.one_of(1, 1, 2 ** dice.randint(1, 7))
    batch["page_size"] += -batch["page_size"] % block
    if dice.chance(0.25):
        batch |= {"width": LATENT, "key_heads": 1, "rope": dice.chance(0.7)}
    longest = max(keys for _, keys in batch["lengths"])
    return Case(
        **batch,
        k=dice.one_of(dice.size(1, 300), dice.randint(1, longest + 9)) // block + dice.chance(0.5) or 1,
        block=block,
        dtype=dice.one_of(BF16, FP16),
        shared=dice.chance(0.5),
        sinks=dice.chance(0.3),
        spread=dice.one_of(0.3, 3, 3, 30, 3000),
        options=dice.window() | {"return_softmax_lse": dice.chance(0.8)},
    )


SAMPLES = Samples(
    sized=workloads.sparse_inputs,
    typical={"requests": 1, "rows": 1, "keys": 8192, "heads": 128, "key_heads": 1, "head_dim": 512, "page_size": 128}
    | {"sparse_count": 2048, "sparse_block_size": 1, "picks": "scattered", "dtype": "bf16"},
    choices={"picks": workloads.PICKS},
    tiny={"keys": 16, "heads": 2, "head_dim": 32, "page_size": 16, "sparse_count": 8},
    small={
        "grouped": lambda size: _small(size, DENSE, key_heads=2, sinks=True),
        "absorbed": lambda size: _small(size, PAGED, width=LATENT),
    },
    random=random_case,
    weight=3,  # The attention core has the most paths.
    bounds=sparse_bounds,
    device_integers=["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table", "sparse_indices"],
    skipped_if_wrong=["sparse_indices"],
)
