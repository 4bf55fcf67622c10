"""The cases of set_rows and uniform_causal_attention. Every backend runs each."""

import math
from dataclasses import dataclass

import torch

import ascend_attention as aa
from backends import assert_same
from linear_cases import FLOATS

F32, F16, BF16, I8 = torch.float32, torch.float16, torch.bfloat16, torch.int8
INTEGERS = [I8, torch.uint8, torch.int16, torch.int32, torch.int64]


def random_tensor(shape, dtype, generator):
    if dtype.is_floating_point:
        return (torch.randn(shape, generator=generator) * 3).to(dtype)
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max, shape, generator=generator, dtype=dtype)


@dataclass(frozen=True)
class SetRowsCase:
    slots: tuple  # dst's axes that count slots
    row: tuple  # and the others.
    count: int
    source: torch.dtype = F32
    target: torch.dtype = BF16
    scale: torch.dtype | None = None
    index: torch.dtype = torch.int32

    def inputs(self):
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

    def check(self, vary=lambda inputs: inputs):
        given, expected = vary(self.inputs()), self.inputs()
        assert aa.set_rows(**given) is given["dst"]
        aa.reference.set_rows(**expected)
        for name in ["dst", "scales"] if self.scale else ["dst"]:
            assert_same(given[name], expected[name])


SET_ROWS_CASES = {
    **{f"{a} to {b}": SetRowsCase((4, 16), (2, 45), 40, a, b) for a in FLOATS for b in FLOATS},
    **{f"{each} as it is": SetRowsCase((50,), (7,), 30, each, each) for each in INTEGERS},
    **{f"{a} with {b} scales": SetRowsCase((4, 16), (3, 40), 40, a, I8, b) for a in FLOATS for b in (F32, F16)},
    "ggml's cache of several sequences": SetRowsCase((1, 3, 20), (64,), 25, F32, F16, index=torch.int64),
    "a paged latent cache, on many cores": SetRowsCase((4, 128), (1, 576), 300),
    "rows of two bytes": SetRowsCase((4, 16), (1,), 50, F32, F16),
    "rows of one byte, without an axis": SetRowsCase((4, 16), (), 50, I8, I8),
    "several batches of int32 indices": SetRowsCase((5000,), (3,), 4500),
    "several batches of int64 indices": SetRowsCase((900,), (3,), 3072, index=torch.int64),
    "rows wider than a tile": SetRowsCase((3,), (9001,), 9, BF16, F16),
    "bytes wider than a tile": SetRowsCase((3,), (9001,), 6, F32, F32),
    "quantised rows wider than a tile": SetRowsCase((3,), (2, 2100), 7, F16, I8, F32),
    "more heads than a tile holds": SetRowsCase((3,), (150, 16), 5, F32, I8, F16),
    "an indexer's keys, on many cores": SetRowsCase((4, 128), (1, 128), 1100, BF16, I8, F16),
    "one row fills dst": SetRowsCase((), (4, 8), 2),
    "no rows": SetRowsCase((8,), (4,), 0),
    "no rows to quantise": SetRowsCase((8,), (4,), 0, F32, I8, F32),
    "rows of no width": SetRowsCase((8,), (0,), 3),
}


@dataclass(frozen=True)
class MeanCase:
    beams: int
    width: int
    dtype: torch.dtype = F32
    step: int = 3

    def inputs(self):
        generator = torch.Generator().manual_seed(self.width)
        scales = {"input_scale": 0.03, "input_zero_point": 120, "output_scale": 0.011, "output_zero_point": 77}
        return {
            "features": random_tensor((self.beams, 1, self.width), self.dtype, generator),
            "state": random_tensor((self.beams, self.width), F32, generator),
            "step": self.step,
            "selected_beams": torch.randint(max(self.beams, 1), (self.beams,), generator=generator),
        } | (scales if self.dtype == torch.uint8 else {})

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
