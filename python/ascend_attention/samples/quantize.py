"""The sample calls of `quantize`."""

from dataclasses import dataclass

import torch

from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import FLOATS, FP8, FP32, INT8, Inputs, Samples, gaussian


@dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]
    dtype: torch.dtype = FP32
    seed: int = 0
    target: torch.dtype = INT8

    def inputs(self) -> Inputs:
        """Rows differ widely in size, and one in eight is zero."""
        generator = torch.Generator().manual_seed(self.seed)
        sizes = torch.randint(8, (*self.shape[:-1], 1), generator=generator)
        x = torch.randn(self.shape, generator=generator) * (sizes != 1) * 7.0 ** (sizes - 4)
        return {"x": x.to(self.dtype), "dtype": self.target}


def _random(dice: Dice) -> Case:
    width = dice.size(0, 40000)
    return Case((dice.size(0, 200000 // (width + 40)), width), dice.choice(FLOATS), target=dice.one_of(INT8, FP8))


SAMPLES = Samples(
    sized=lambda rows, width, dtype, out_dtype: {"x": gaussian(rows, width).to(dtype), "dtype": out_dtype},
    typical={"rows": 32768, "width": 128, "dtype": "bf16", "out_dtype": "int8"},
    tiny={"rows": 1, "width": 64, "dtype": "fp32"},
    small={"rows": lambda size: {"x": gaussian(size, 2, 8 * size).half()}},
    random=_random,
)
