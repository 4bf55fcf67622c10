"""The table of w8a8_linear cases that drives every backend."""

import ascend_attention as aa
from ascend_attention.samples import w8a8_linear as samples
from ascend_attention.samples.record import FP32
from ascend_attention.samples.w8a8_linear import BIAS_DTYPES, OUT_DTYPES
from support.backends import assert_same


class Case(samples.Case):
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
    **{f"{bias} bias, a scale per row": Case(200, 64, 150, FP32, bias, True, per_row=True) for bias in BIAS_DTYPES},
    "no rows": Case(0, 32, 16),
    "no outputs": Case(4, 32, 0),
    "rows over 65535 elements apart": Case(3, 70000, 5, FP32),
    "OPT-125M decode": Case(1, 768, 768),
    "OPT-125M prefill": Case(260, 768, 768, FP32, FP32),
}
