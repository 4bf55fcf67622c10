"""The sample calls of `set_rows`."""

import math
from dataclasses import dataclass

import torch

from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import (
    BF16,
    FLOATS,
    FP8,
    FP16,
    FP32,
    INT8,
    Inputs,
    Samples,
    gaussian,
    random_tensor,
)

INTEGERS = [INT8, torch.uint8, torch.int16, torch.int32, torch.int64]
PACKED_BYTES = {576: 656, 512: 640}
_PAGE_SIZE = 128


@dataclass(frozen=True)
class Case:
    slots: tuple[int, ...]  # dst's axes that count slots
    row: tuple[int, ...]  # and the others.
    count: int
    source: torch.dtype = FP32
    target: torch.dtype = BF16
    scale: torch.dtype | None = None
    index: torch.dtype = torch.int32
    pairs: bool = False

    def inputs(self) -> Inputs:
        """Slots repeat, and some are -1. The cache is full of other values, which must survive."""
        generator = torch.Generator().manual_seed(self.count)
        shape = (*self.slots, *self.row)
        indices = _random_indices(self.slots, self.count, self.index, self.pairs, generator)
        return {
            "dst": random_tensor(shape, self.target, generator),
            "indices": indices,
            "rows": random_tensor((self.count, *self.row), self.source, generator),
            "scales": self.scale and random_tensor(shape[:-1], self.scale, generator),
        } | ({"pairs": True} if self.pairs else {})


@dataclass(frozen=True)
class PackedCase:
    slots: tuple[int, ...]
    width: int  # Of a row before it is packed.
    count: int
    source: torch.dtype = BF16
    target: torch.dtype = FP8
    index: torch.dtype = torch.int32
    pairs: bool = False
    rope_apart: bool = False

    def inputs(self) -> Inputs:
        """Groups of 64 differ widely in size, some are zero, and one channel stands out."""
        generator = torch.Generator().manual_seed(self.count)
        sizes = torch.randint(10, (self.count, self.width // 64), generator=generator).repeat_interleave(64, 1)
        rows = torch.randn(sizes.shape, generator=generator) * (sizes > 1) * 9.0 ** (sizes - 7)
        rows[:, 200] *= 50
        rows = rows.to(self.source)
        return {
            "dst": random_tensor((*self.slots, PACKED_BYTES[self.width]), INT8, generator).view(self.target),
            "indices": _random_indices(self.slots, self.count, self.index, self.pairs, generator),
            "rows": rows[:, :-64].contiguous() if self.rope_apart else rows,
            "rope": rows[:, -64:].contiguous() if self.rope_apart else None,
            "pairs": self.pairs,
            "packed": True,
        }


def _as_pairs(slots: torch.Tensor, page_size: int) -> torch.Tensor:
    """As vllm-ascend makes them, so -1 becomes the last row of page -1."""
    return torch.stack([slots // page_size, slots % page_size], -1)


def _random_indices(
    slots: tuple[int, ...], count: int, dtype: torch.dtype, pairs: bool, generator: torch.Generator
) -> torch.Tensor:
    indices = torch.randint(math.prod(slots), (count,), generator=generator, dtype=dtype)
    indices[2::7] = -1
    return _as_pairs(indices, math.prod(slots[1:])) if pairs else indices


def set_rows_inputs(
    rows: int, width: int, dtype: torch.dtype, rows_dtype: torch.dtype, pairs: bool = False, packed: bool = False
) -> Inputs:
    """Rows for distinct random slots of a paged cache with four times as many. Rows are quantised to 8 bits."""
    if packed and width not in PACKED_BYTES:
        raise ValueError(f"width is {width}; allowed for packed rows: 576, 512")
    generator = torch.Generator().manual_seed(0)
    pages = -(-4 * rows // _PAGE_SIZE)
    quantises = dtype in (INT8, FP8) and rows_dtype in FLOATS and not packed
    slots = torch.randperm(pages * _PAGE_SIZE, generator=generator)[:rows]
    return {
        "dst": torch.zeros(pages, _PAGE_SIZE, 1, PACKED_BYTES[width] if packed else width, dtype=dtype),
        "indices": _as_pairs(slots, _PAGE_SIZE) if pairs else slots,
        "rows": torch.randn(rows, width, generator=generator).to(rows_dtype),
        "scales": torch.zeros(pages, _PAGE_SIZE, 1) if quantises else None,
        "pairs": pairs,
        "packed": packed,
    }


def _small(size: int, dtype: torch.dtype) -> Inputs:
    slots = torch.arange(size) * 7 - 1
    return {"dst": torch.ones(size + 1, 16, 2, 8, dtype=dtype), "indices": slots, "rows": gaussian(size, 2, 8)}


def _small_packed(size: int) -> Inputs:
    rows = {"rows": gaussian(size, 512).bfloat16(), "rope": gaussian(size, 64).bfloat16(), "packed": True}
    return {"dst": torch.ones(size + 1, 16, 656, dtype=INT8), "indices": torch.arange(size) * 7 - 1, **rows}


def _random(dice: Dice) -> Case | PackedCase:
    index, pairs = dice.one_of(torch.int32, torch.int64), dice.chance(0.3)
    if dice.chance(0.3):
        width, target = dice.one_of((576, INT8), (576, INT8), (576, FP8), (512, FP8))
        slots, source = (dice.size(1, 6), dice.size(1, 64)), dice.one_of(FP16, BF16)
        return PackedCase(slots, width, dice.size(0, 300), source, target, index, pairs, dice.chance(0.5))
    row, integer = (dice.size(1, 5), dice.size(1, 2500)), dice.choice(INTEGERS)
    most = max(200000 // (row[0] * row[1] + 40), 2)
    source, target, scale = dice.one_of(
        (dice.one_of(*FLOATS, FP8), dice.one_of(*FLOATS, FP8), None),
        (dice.choice(FLOATS), dice.one_of(INT8, INT8, FP8), dice.one_of(FP32, FP16)),
        (integer, integer, None),
    )
    return Case((dice.size(1, 4), dice.size(1, most)), row, dice.size(0, most), source, target, scale, index, pairs)


SAMPLES = Samples(
    sized=set_rows_inputs,
    typical={"rows": 4096, "width": 576, "dtype": "bf16", "rows_dtype": "fp32", "pairs": False, "packed": False},
    tiny={"rows": 1, "width": 64},
    small={
        "plain": lambda size: _small(size, BF16),
        "scaled": lambda size: _small(size, INT8) | {"scales": torch.ones(size + 1, 16, 2)},
        "pairs": lambda size: (
            _small(size, BF16) | {"indices": _as_pairs(torch.arange(size) * 7 - 1, 16), "pairs": True}
        ),
        "packed": _small_packed,
    },
    random=_random,
    weight=2,
    device_integers=["indices"],
    skipped_if_wrong=["indices"],
)
