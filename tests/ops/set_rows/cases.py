"""The table of set_rows cases that drives every backend."""

import torch

import ascend_attention as aa
from ascend_attention.samples import set_rows as samples
from ascend_attention.samples.record import BF16, FLOATS, FP16, FP32, INT8
from ascend_attention.samples.set_rows import INTEGERS
from support.backends import assert_same


class SetRowsCase(samples.Case):
    def check(self, vary=lambda inputs: inputs):
        given, expected = vary(self.inputs()), self.inputs()
        assert aa.set_rows(**given) is given["dst"]
        aa.reference.set_rows(**expected)
        for name in ["dst", "scales"] if self.scale else ["dst"]:
            assert_same(given[name], expected[name])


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
}
