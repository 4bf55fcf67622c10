"""The table of compressor cases that drives every backend."""

import ascend_attention as aa
from ascend_attention.reference.compression import compressor_bounds
from ascend_attention.samples import compressor as samples
from ascend_attention.samples.record import BF16, FP16, FP32


def check(inputs):
    """The entries are right, and so is every element of the state. Returns the entries."""
    bounds = compressor_bounds(inputs)
    entries = aa.compressor(**inputs)
    mismatch = bounds.mismatch(entries, inputs["state_cache"])
    assert mismatch is None, mismatch
    return entries


class Case(samples.Case):
    def check(self):
        check(self.inputs())


MIXED = [(0, 9), (3, 1), (5, 0), (6, 1), (130, 23), (8, 4)]

CASES = {
    "one group": Case([(0, 4)]),
    "no finished group": Case([(0, 3), (9, 2)]),
    "no tokens": Case([(5, 0), (0, 0)]),
    "no requests": Case([], spare_tokens=5),
    "every start in a group": Case([(start, 1) for start in range(13)]),
    "padded batch": Case(MIXED, packed=False),
    "unused and spare tokens": Case(MIXED, unused=2, spare_tokens=7),
    "pages only for the last tokens": Case([(0, 70), (21, 50)], keeps_all=False, page_size=2),
    "rope by halves": Case(MIXED, rotary_mode=1, rope=12),
    **{f"pages of {size}": Case(MIXED, page_size=size) for size in (1, 2, 4, 7, 128)},
    **{
        f"ratio {ratio}, coff {coff}": Case([(0, 2 * ratio + 1), (3 * ratio - 1, 1), (ratio + 1, ratio)], ratio, coff)
        for ratio, coff in ((1, 1), (1, 2), (3, 2), (4, 1), (128, 1), (128, 2))
    },
    **{
        f"width {width}, rope {rope}": Case([(2, 11)], width=width, rope=rope, hidden=16)
        for width, rope in ((8, 2), (24, 24), (200, 6), (1024, 1024))
    },
    **{f"hidden {size}, {n} tokens": Case([(2, n)], hidden=size) for size in (8, 136, 1096) for n in (3, 19)},
    **{
        f"{dtype}, norm in {norm}, rope in {rope}": Case(MIXED, dtype=dtype, norm_dtype=norm, rope_dtype=rope)
        for dtype, norm, rope in ((BF16, BF16, FP32), (BF16, FP32, BF16), (FP16, FP16, FP16), (FP16, FP32, FP32))
    },
    "most hidden channels": Case([(3, 9)], width=8, hidden=32768),
    "fp16 decode": Case([(7, 1)], dtype=FP16, hidden=72),
    "several rounds": Case([(5, 700), (0, 3), (126, 500)], 100, width=8, hidden=16),
    "V4's entries at ratio 4": Case([(8195, 1), (0, 21)], 4, 2, 512, 128, 64),
    "V4's entries at ratio 128": Case([(8191, 1), (250, 7)], 128, 1, 512, 128, 64, 32),
    "V4's indexer keys": Case([(8195, 3), (0, 40)], 4, 2, 128, 256, 64),
}
