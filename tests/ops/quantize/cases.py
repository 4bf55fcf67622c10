"""The table of quantize cases that drives every backend."""

import ascend_attention as aa
from ascend_attention.samples import quantize as samples
from ascend_attention.samples.record import BF16, FLOATS, FP8, FP16
from support.backends import assert_same


class QuantizeCase(samples.Case):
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

FP8_CASES = {
    **{f"{dtype} heads": QuantizeCase((2, 37, 3, 128), dtype, target=FP8) for dtype in FLOATS},
    **{f"width {width}": QuantizeCase((21, width), FP16, target=FP8) for width in (0, 1, 77, 4097)},
    "many rows": QuantizeCase((9000, 32), BF16, target=FP8),
}
