"""The cases that reach the compressor's synchronisation: each with a chip and a number of cube cores."""

from ops.compressor.cases import Case


class SharedPage(Case):
    def inputs(self):
        inputs = super().inputs()
        inputs["state_block_table"].clamp_(max=1)
        return inputs


COMPRESSOR_RUNS = [
    ("ascend910b", Case([(6, 11), (3, 1)], width=72, hidden=1096, rope=72), 2),
    ("ascend910b", SharedPage([(0, 700)], ratio=32, coff=1, width=8, hidden=16), 1),
    # Its last round leaves a core without a tile.
    ("ascend950", Case([(0, 1010)], ratio=128, coff=1, width=8, hidden=16, keeps_all=False), 3),
]
