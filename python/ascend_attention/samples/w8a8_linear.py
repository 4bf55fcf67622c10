"""The sample calls of `w8a8_linear`."""

from dataclasses import dataclass

import torch

from ascend_attention import workloads
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FP16, FP32, INT8, Inputs, Samples

OUT_DTYPES = [INT8, FP32, FP16, BF16]
BIAS_DTYPES = [None, INT8, FP32, torch.int32]


@dataclass(frozen=True)
class Case:
    rows: int
    in_features: int
    out_features: int
    out_dtype: torch.dtype = INT8
    bias: torch.dtype | None = INT8
    per_output: bool = False
    per_row: bool = False
    seed: int = 0

    def inputs(self) -> Inputs:
        sizes = {"rows": self.rows, "in_features": self.in_features, "out_features": self.out_features}
        inputs: Inputs = workloads.linear_inputs(**sizes, seed=self.seed) | {"out_dtype": self.out_dtype}
        if self.bias == torch.int32:
            inputs |= {"bias": inputs["bias"].int() * 1001, "beta": 1.0}
        elif self.bias != INT8:
            inputs["bias"] = self.bias and inputs["bias"] / 1.7
        if self.per_output:
            inputs["alpha"] *= torch.linspace(0.3, 2, self.out_features)
        if self.per_row:
            inputs["x_scale"] = torch.linspace(1.7, 0.1, self.rows)
        return inputs


def _random(dice: Dice) -> Case:
    sizes = dice.size(0, 300), dice.size(0, 2100), dice.size(0, 600)
    dtypes = dice.choice(OUT_DTYPES), dice.choice(BIAS_DTYPES)
    return Case(*sizes, *dtypes, dice.chance(0.5), dice.chance(0.5), dice.randrange(2**31))


SAMPLES = Samples(
    sized=lambda dtype, **sizes: workloads.linear_inputs(**sizes) | {"out_dtype": dtype},
    typical={"rows": 1024, "in_features": 768, "out_features": 768, "dtype": "int8"},
    tiny={"rows": 1, "in_features": 64, "out_features": 64},
    small={
        "plain": lambda size: Case(size, 32, 8 * size + 1, bias=None).inputs(),
        "per_output": lambda size: Case(size, 32, 7, FP16, per_output=True).inputs(),
        "dynamic": lambda size: Case(size, 32, 7, BF16, torch.int32, per_output=True, per_row=True).inputs(),
    },
    random=_random,
)
