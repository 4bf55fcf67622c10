"""The tables of w8a8_linear and quantize cases that drive every backend. Both must match the reference exactly."""

from dataclasses import dataclass

import torch

import ascend_attention as aa
from ascend_attention.workloads import linear_inputs
from backends import assert_same

BF16, FP16, FP32, INT8 = torch.bfloat16, torch.float16, torch.float32, torch.int8
OUT_DTYPES = [INT8, FP32, FP16, BF16]
BIAS_DTYPES = [None, INT8, FP32]
FLOATS = [FP32, FP16, BF16]


@dataclass(frozen=True)
class Case:
    rows: int
    in_features: int
    out_features: int
    out_dtype: torch.dtype = INT8
    bias: torch.dtype | None = INT8
    per_output: bool = False
    seed: int = 0

    def inputs(self):
        sizes = {"rows": self.rows, "in_features": self.in_features, "out_features": self.out_features}
        inputs = linear_inputs(**sizes, seed=self.seed) | {"out_dtype": self.out_dtype}
        if self.bias != INT8:
            inputs["bias"] = self.bias and inputs["bias"] / 1.7
        if self.per_output:
            inputs["alpha"] *= torch.linspace(0.3, 2, self.out_features)
        return inputs

    def check(self, linear=aa.w8a8_linear):
        assert_same(linear(**self.inputs()), aa.reference.w8a8_linear(**self.inputs()))


CASES = {
    "one tile": Case(16, 32, 16, FP32, None),
    "one element": Case(1, 1, 1),
    **{f"{out} out, {bias} bias": Case(19, 96, 70, out, bias) for out in OUT_DTYPES for bias in BIAS_DTYPES},
    **{f"{out} out, alpha per output": Case(5, 64, 301, out, per_output=True) for out in OUT_DTYPES},
    **{f"{rows} rows": Case(rows, 128, 48) for rows in (1, 2, 7, 129, 1100)},
    **{f"{size} inputs": Case(18, size, 40, FP32) for size in (0, 3, 33, 100, 513, 5000)},
    **{f"{size} outputs": Case(33, 64, size) for size in (1, 15, 257, 3000)},
    "no rows": Case(0, 32, 16),
    "no outputs": Case(4, 32, 0),
    "rows over 65535 elements apart": Case(3, 70000, 5, FP32),
    "OPT-125M decode": Case(1, 768, 768),
    "OPT-125M prefill": Case(260, 768, 768, FP32, FP32),
}


@dataclass(frozen=True)
class QuantizeCase:
    shape: tuple
    dtype: torch.dtype = FP32
    seed: int = 0

    def inputs(self):
        """Rows differ widely in size, and one in eight is zero."""
        generator = torch.Generator().manual_seed(self.seed)
        sizes = torch.randint(8, (*self.shape[:-1], 1), generator=generator)
        return {"x": (torch.randn(self.shape, generator=generator) * (sizes != 1) * 7.0 ** (sizes - 4)).to(self.dtype)}

    def check(self, quantize=aa.quantize):
        values, scale = quantize(**self.inputs())
        expected_values, expected_scale = aa.reference.quantize(**self.inputs())
        assert_same(scale[..., None], expected_scale[..., None])
        assert_same(values, expected_values)


QUANTIZE_CASES = {
    **{f"{dtype} heads": QuantizeCase((2, 37, 3, 128), dtype) for dtype in FLOATS},
    **{f"{dtype} of odd width": QuantizeCase((45, 77), dtype) for dtype in FLOATS},
    **{f"width {width}": QuantizeCase((21, width), FP16) for width in (0, 1, 16, 65, 768, 4097)},
    "one axis": QuantizeCase((50,)),
    "no rows": QuantizeCase((0, 64)),
    "many rows": QuantizeCase((9000, 32), BF16),
    "rows wider than on-chip memory": QuantizeCase((3, 100003)),
}
