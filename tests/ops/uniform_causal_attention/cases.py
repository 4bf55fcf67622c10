"""The table of uniform_causal_attention cases that drives every backend."""

import torch

import ascend_attention as aa
from ascend_attention.samples import uniform_causal_attention as samples
from ascend_attention.samples.record import FLOATS
from support.backends import assert_same


class MeanCase(samples.Case):
    def check(self, vary=lambda inputs: inputs):
        actual = aa.uniform_causal_attention(**vary(self.inputs()))
        for pair in zip(actual, aa.reference.uniform_causal_attention(**self.inputs()), strict=True):
            assert_same(*pair)


MEAN_CASES = {
    **{f"{dtype}, step {step}": MeanCase(5, 77, dtype, step) for dtype in [*FLOATS, torch.uint8] for step in (1, 3)},
    "one feature of one beam": MeanCase(1, 1),
    "more beams than a tile holds": MeanCase(150, 3, torch.uint8),
    "wider than a tile or a task": MeanCase(2, 33001),
    "the last step": MeanCase(3, 16, step=2**24),
    "no beams": MeanCase(0, 8),
    "no features": MeanCase(3, 0),
}
