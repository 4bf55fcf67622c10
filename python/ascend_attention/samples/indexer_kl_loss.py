"""The sample calls of `indexer_kl_loss`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ascend_attention import reference, workloads
from ascend_attention.reference.indexer_loss_bounds import loss_bounds
from ascend_attention.samples.batches import DENSE, Batch, Lengths, Requests, small_lengths
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FP16, Inputs, Samples
from ascend_attention.samples.sparse_flash_attention import LATENT, ROPE

PACKED = ("TND", "TND")


@dataclass(frozen=True, eq=False)
class Case:
    lengths: Lengths
    layouts: tuple[str, str] = DENSE
    k: int | None = 40  # None gives the dense loss.
    group: int = 2
    key_heads: int = 1  # Of one selection.
    selections: int = 1
    width: int = 32  # LATENT gives absorbed MLA.
    rope: bool = True  # Whether absorbed MLA has its rope tensors.
    index_heads: int = 3  # Of one selection.
    index_width: int = 16
    dtype: torch.dtype = BF16
    spare_rows: int = 0
    sinks: bool = False
    knows_softmax: bool = False  # Whether attention's statistics are given.
    like_a_model: bool = False  # With a first key that draws most attention, outlier channels and repeated picks.
    spread: float = 3.0  # The deviation of the logits, and roughly that of the scores.
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    def inputs(self) -> Inputs:
        """Keyword arguments. Padding is NaN."""
        generator = torch.Generator().manual_seed(self.seed)
        batch = Batch(self.lengths, self.layouts, 0, self.spare_rows, generator)
        rows, keys, key_heads = batch.query_lengths, batch.key_lengths, self.selections * self.key_heads
        heads, index_heads = key_heads * self.group, self.selections * self.index_heads

        def gaussian(lengths: Sequence[int], *shape: int) -> Requests:
            requests = [torch.randn(length, *shape, generator=generator) for length in lengths]
            for each in requests if self.like_a_model else ():
                each[..., 3] += 3 if lengths is rows else 40
                each[:1, :, 3] += 0 if lengths is rows else shape[-1] ** 0.5
            return [each.to(self.dtype) for each in requests]

        weights = [torch.randn(count, index_heads, generator=generator) for count in rows]
        inputs: Inputs = {
            **batch.arguments,
            "index_query": batch.as_queries(gaussian(rows, index_heads, self.index_width)),
            "index_key": batch.as_keys(gaussian(keys, self.selections, self.index_width)),
            "weights": batch.as_queries(weights) * self.spread * (self.index_heads * self.index_width) ** -0.5,
            "query": batch.as_queries(gaussian(rows, heads, self.width)),
            "key": batch.as_keys(gaussian(keys, key_heads, self.width)),
            "sparse_indices": None if self.k is None else batch.picks(self.selections, self.k, generator),
            "scale_value": self.spread * self.width**-0.5,
            **self.options,
        }
        if self.like_a_model and self.k is not None:
            inputs["sparse_indices"][..., 0] = 0
            inputs["sparse_indices"][..., 2::5] = inputs["sparse_indices"][..., 1:2]
        if self.width == LATENT:
            inputs["attention_mode"] = 2
        if self.width == LATENT and self.rope:
            inputs["query_rope"] = batch.as_queries(gaussian(rows, heads, ROPE))
            inputs["key_rope"] = batch.as_keys(gaussian(keys, 1, ROPE))
        if self.sinks:  # Some below the largest logit and some above it.
            inputs["sinks"] = self.spread * (2 + 2 * torch.randn(heads, generator=generator))
        return _with_softmax(inputs) if self.knows_softmax else inputs


def _with_softmax(inputs: Inputs) -> Inputs:
    """Statistics over every visible key, of which a list has only a part. They take the place of the sinks."""
    dense: Inputs = {**inputs, "sparse_indices": None, "return_statistics": True}
    *_, lse = reference.indexer_kl_loss(**dense)
    rest = {name: each for name, each in inputs.items() if name != "sinks"}
    return rest | {"softmax_max": lse - 1, "softmax_sum": torch.full_like(lse, torch.e)}


def random_case(dice: Dice) -> Case:
    batch = dice.batch(128, 60)
    del batch["page_size"]
    selections = dice.one_of(1, batch["key_heads"])
    batch |= {"key_heads": batch["key_heads"] // selections, "layouts": dice.one_of(DENSE, PACKED)}
    batch["group"] = min(batch["group"], 128 // batch["key_heads"])
    if dice.chance(0.2):
        batch |= {"width": LATENT, "key_heads": 1, "rope": dice.chance(0.7)}
        selections = 1
    longest = max(keys for _, keys in batch["lengths"])
    return Case(
        **batch,
        k=dice.one_of(None, None, dice.size(1, 300), dice.randint(1, longest + 9)),
        selections=selections,
        index_heads=dice.size(1, 64),
        index_width=16 * dice.size(1, 16),
        dtype=dice.one_of(BF16, FP16),
        sinks=dice.chance(0.3),
        knows_softmax=dice.chance(0.2),
        spread=dice.one_of(0.3, 3, 3, 10),
        options=dice.window() | {"return_statistics": dice.chance(0.7)},
    )


def _sized(sparse_count: int, dense: bool, **sizes: Any) -> Inputs:
    return workloads.indexer_loss_inputs(**sizes, sparse_count=0 if dense else sparse_count)


SMALL_CASES: dict[str, Callable[[int], Case]] = {
    "picks": lambda size: Case(small_lengths(size), k=6, selections=2),
    "dense": lambda size: Case(small_lengths(size), PACKED, k=None, width=LATENT),
}


def _small(name: str, size: int) -> Inputs:
    return SMALL_CASES[name](size).inputs()


SAMPLES = Samples(
    sized=_sized,
    typical={"rows": 80, "keys": 8192, "heads": 16, "key_heads": 1, "head_dim": 512, "index_heads": 64}
    | {"index_dim": 128, "sparse_count": 2048, "dense": False, "dtype": "bf16"},
    tiny={"rows": 1, "keys": 16, "heads": 2, "head_dim": 32, "index_heads": 2, "index_dim": 16, "sparse_count": 8},
    small={name: partial(_small, name) for name in SMALL_CASES},
    random=random_case,
    bounds=loss_bounds,
    device_integers=["actual_seq_lengths_query", "actual_seq_lengths_kv", "sparse_indices"],
    skipped_if_wrong=["sparse_indices"],
)
