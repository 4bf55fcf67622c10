"""The table of set_rows cases that drives every backend."""

import torch

import ascend_attention as aa
from ascend_attention.samples import set_rows as samples
from ascend_attention.samples.record import BF16, FLOATS, FP8, FP16, FP32, INT8
from ascend_attention.samples.set_rows import INTEGERS
from support.backends import assert_same


class _Checked:
    def check(self, vary=lambda inputs: inputs):
        given, expected = vary(self.inputs()), self.inputs()
        assert aa.set_rows(**given) is given["dst"]
        aa.reference.set_rows(**expected)
        for name in ["dst"] if expected.get("scales") is None else ["dst", "scales"]:
            assert_same(given[name], expected[name])


class SetRowsCase(_Checked, samples.Case):
    pass


class PackedCase(_Checked, samples.PackedCase):
    pass


SET_ROWS_CASES = {
    **{f"{a} to {b}": SetRowsCase((4, 16), (2, 45), 40, a, b) for a in FLOATS for b in FLOATS},
    **{f"{each} as it is": SetRowsCase((50,), (7,), 30, each, each) for each in INTEGERS},
    **{f"{a} with {b} scales": SetRowsCase((4, 16), (3, 40), 40, a, INT8, b) for a in FLOATS for b in (FP32, FP16)},
    "ggml's cache of several sequences": SetRowsCase((1, 3, 20), (64,), 25, FP32, FP16, index=torch.int64),
    "a paged latent cache, on many cores": SetRowsCase((4, 128), (1, 576), 300),
    "rows of two bytes": SetRowsCase((4, 16), (1,), 50, FP32, FP16),
    "rows of one byte, without an axis": SetRowsCase((4, 16), (), 50, INT8, INT8),
    "several batches of int32 indices": SetRowsCase((5000,), (3,), 4500),
    "several batches of int64 indices": SetRowsCase((900,), (3,), 3072, index=torch.int64),
    "rows wider than a tile": SetRowsCase((3,), (9001,), 9, BF16, FP16),
    "bytes wider than a tile": SetRowsCase((3,), (9001,), 6, FP32, FP32),
    "quantised rows wider than a tile": SetRowsCase((3,), (2, 2100), 7, FP16, INT8, FP32),
    "more heads than a tile holds": SetRowsCase((3,), (150, 16), 5, FP32, INT8, FP16),
    "an indexer's keys, on many cores": SetRowsCase((4, 128), (1, 128), 1100, BF16, INT8, FP16),
    "one row fills dst": SetRowsCase((), (4, 8), 2),
    "no rows": SetRowsCase((8,), (4,), 0),
    "no rows to quantise": SetRowsCase((8,), (4,), 0, FP32, INT8, FP32),
    "rows of no width": SetRowsCase((8,), (0,), 3),
    **{f"pairs in pages of {size}": SetRowsCase((9, size), (1, 40), 50, BF16, BF16, pairs=True) for size in (2, 4, 8)},
    "pairs with scales, on many cores": SetRowsCase((4, 128), (1, 128), 1100, BF16, INT8, FP16, pairs=True),
    "several batches of int32 pairs": SetRowsCase((40, 5, 8), (3,), 2100, pairs=True),
    "several batches of int64 pairs": SetRowsCase((40, 8), (3,), 1536, index=torch.int64, pairs=True),
    "no pairs": SetRowsCase((8, 2), (4,), 0, pairs=True),
}

FP8_CASES = {
    **{f"{each} to fp8": SetRowsCase((4, 16), (2, 45), 40, each, FP8) for each in [*FLOATS, FP8]},
    **{f"fp8 to {each}": SetRowsCase((4, 16), (2, 45), 40, FP8, each) for each in FLOATS},
    **{f"{a} with {b} scales": SetRowsCase((4, 16), (3, 40), 40, a, FP8, b) for a in FLOATS for b in (FP32, FP16)},
    "an indexer's keys by pairs": SetRowsCase((4, 128), (1, 128), 1100, BF16, FP8, FP32, pairs=True),
    "rows wider than a tile": SetRowsCase((3,), (9001,), 9, FP32, FP8),
    "quantised rows wider than a tile": SetRowsCase((3,), (2, 2100), 7, FP16, FP8, FP32),
}


def _packed_cases(width, target):
    return {
        f"{width} {name}": case
        for name, case in {
            "from bf16": PackedCase((4, 16, 1), width, 45, BF16, target),
            "from fp16, with the rope part apart": PackedCase((50,), width, 21, FP16, target, rope_apart=True),
            "by pairs in pages of 2": PackedCase((9, 2, 1), width, 30, BF16, target, torch.int64, pairs=True),
            "in two batches of pairs": PackedCase((4, 128, 1), width, 520, BF16, target, torch.int64, pairs=True),
            "one row": PackedCase((2, 4), width, 1, FP16, target),
            "no rows": PackedCase((2, 4), width, 0, BF16, target),
        }.items()
    }


PACKED_CASES = _packed_cases(576, INT8)
PACKED_FP8_CASES = _packed_cases(576, FP8) | _packed_cases(512, FP8)
