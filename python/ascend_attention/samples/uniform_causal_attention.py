"""The sample calls of `uniform_causal_attention`."""

from dataclasses import dataclass

import torch

from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import FLOATS, FP16, FP32, Inputs, Samples, gaussian, random_tensor

STEP = 5
SCALE = 0.03
ZERO_POINT = 128


@dataclass(frozen=True)
class Case:
    beams: int
    width: int
    dtype: torch.dtype = FP32
    step: int = 3

    def inputs(self) -> Inputs:
        generator = torch.Generator().manual_seed(self.width)
        scales = {"input_scale": 0.03, "input_zero_point": 120, "output_scale": 0.011, "output_zero_point": 77}
        return {
            "features": random_tensor((self.beams, 1, self.width), self.dtype, generator),
            "state": random_tensor((self.beams, self.width), FP32, generator),
            "step": self.step,
            "selected_beams": torch.randint(max(self.beams, 1), (self.beams,), generator=generator),
        } | (scales if self.dtype == torch.uint8 else {})


def running_mean_inputs(beams: int, width: int, dtype: torch.dtype) -> Inputs:
    """A later step, with random parents."""
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(beams, width, generator=generator)
    inputs: Inputs = {
        "state": torch.randn(beams, width, generator=generator),
        "step": torch.tensor(STEP, dtype=torch.int32),
        "selected_beams": torch.randint(beams, (beams,), generator=generator, dtype=torch.int32),
    }
    if dtype == torch.uint8:
        features = (features / SCALE + ZERO_POINT).clamp(0, 255)
        inputs |= dict.fromkeys(["input_scale", "output_scale"], SCALE)
        inputs |= dict.fromkeys(["input_zero_point", "output_zero_point"], ZERO_POINT)
    return {"features": features.to(dtype), **inputs}


def _small(size: int, dtype: torch.dtype, **scales: float) -> Inputs:
    features, state = (20 * gaussian(size, 8 * size).abs()).to(dtype), gaussian(size, 8 * size)
    beams = torch.arange(size) // 2
    return {"features": features, "state": state, "step": torch.tensor(size), "selected_beams": beams, **scales}


def _random(dice: Dice) -> Case:
    width, dtype = dice.size(0, 40000), dice.one_of(*FLOATS, torch.uint8)
    return Case(dice.size(0, 100000 // (width + 300)), width, dtype, dice.size(1, 2**24))


SAMPLES = Samples(
    sized=running_mean_inputs,
    typical={"beams": 8, "width": 512, "dtype": "fp32"},
    tiny={"beams": 1, "width": 64},
    small={
        "float": lambda size: _small(size, FP16),
        "uint8": lambda size: _small(
            size, torch.uint8, input_scale=0.5, input_zero_point=3, output_scale=0.25, output_zero_point=100
        ),
    },
    random=_random,
    device_integers=["selected_beams"],
)
