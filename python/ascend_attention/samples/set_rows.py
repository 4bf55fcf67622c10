"""The sample calls of `set_rows`."""

import math
from dataclasses import dataclass

import torch

from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FLOATS, FP16, FP32, INT8, Inputs, Samples, gaussian, random_tensor

INTEGERS = [INT8, torch.uint8, torch.int16, torch.int32, torch.int64]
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

    def inputs(self) -> Inputs:
        """Slots repeat, and some are -1. The cache is full of other values, which must survive."""
        generator = torch.Generator().manual_seed(self.count)
        shape = (*self.slots, *self.row)
        indices = torch.randint(math.prod(self.slots), (self.count,), generator=generator, dtype=self.index)
        indices[2::7] = -1
        return {
            "dst": random_tensor(shape, self.target, generator),
            "indices": indices,
            "rows": random_tensor((self.count, *self.row), self.source, generator),
            "scales": self.scale and random_tensor(shape[:-1], self.scale, generator),
        }


def set_rows_inputs(rows: int, width: int, dtype: torch.dtype, rows_dtype: torch.dtype) -> Inputs:
    """Rows for distinct random slots of a paged cache with four times as many. An int8 cache gets scales."""
    generator = torch.Generator().manual_seed(0)
    pages = -(-4 * rows // _PAGE_SIZE)
    quantises = dtype == torch.int8 and rows_dtype.is_floating_point
    return {
        "dst": torch.zeros(pages, _PAGE_SIZE, 1, width, dtype=dtype),
        "indices": torch.randperm(pages * _PAGE_SIZE, generator=generator)[:rows],
        "rows": torch.randn(rows, width, generator=generator).to(rows_dtype),
        "scales": torch.zeros(pages, _PAGE_SIZE, 1) if quantises else None,
    }


def _small(size: int, dtype: torch.dtype) -> Inputs:
    slots = torch.arange(size) * 7 - 1
    return {"dst": torch.ones(size + 1, 16, 2, 8, dtype=dtype), "indices": slots, "rows": gaussian(size, 2, 8)}


def _random(dice: Dice) -> Case:
    row, integer = (dice.size(1, 5), dice.size(1, 2500)), dice.choice(INTEGERS)
    most = max(200000 // (row[0] * row[1] + 40), 2)
    source, target, scale = dice.one_of(
        (dice.choice(FLOATS), dice.choice(FLOATS), None),
        (dice.choice(FLOATS), INT8, dice.one_of(FP32, FP16)),
        (integer, integer, None),
    )
    slots, index = (dice.size(1, 4), dice.size(1, most)), dice.one_of(torch.int32, torch.int64)
    return Case(slots, row, dice.size(0, most), source, target, scale, index)


SAMPLES = Samples(
    sized=set_rows_inputs,
    typical={"rows": 4096, "width": 576, "dtype": "bf16", "rows_dtype": "fp32"},
    tiny={"rows": 1, "width": 64},
    small={
        "plain": lambda size: _small(size, BF16),
        "scaled": lambda size: _small(size, INT8) | {"scales": torch.ones(size + 1, 16, 2)},
    },
    random=_random,
    device_integers=["indices"],
    skipped_if_wrong=["indices"],
)
