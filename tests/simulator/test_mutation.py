"""Drops each synchronisation site of every kernel in turn; the simulator must object."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.compare import quant_indexer_mismatch
from ascend_attention.samples.batches import PAGED
from ops.compressor.mutation_runs import COMPRESSOR_RUNS
from ops.indexer_kl_loss.mutation_runs import INDEXER_LOSS_RUNS
from ops.int8_attention import cases as attention
from ops.lightning_indexer import cases as indexer
from ops.lightning_indexer.estimated import ESTIMATED_RUNS
from ops.quant_lightning_indexer.cases import QuantCase
from ops.quantize.cases import QUANTIZE_CASES
from ops.set_rows.cases import FP8_CASES, PACKED_CASES, PACKED_FP8_CASES, SET_ROWS_CASES
from ops.sparse_attn_sharedkv.mutation_runs import JOINED_AND_PACKED_RUNS
from ops.sparse_flash_attention import cases as sparse
from ops.sparse_flash_attention.mutation_runs import GROUP_RUNS
from ops.sparse_flash_attention_grad.cases import MUTATION_RUNS as BACKWARD_RUNS
from ops.uniform_causal_attention.cases import MEAN_CASES
from ops.w8a8_linear.cases import CASES as LINEAR_CASES
from support.mutants import DIRECTIONS, SITES, Mutants, lines_that_escape


class EveryBand(QuantCase):
    def check(self):
        inputs = self.inputs()
        for name in ("weights", "query_dequant_scale"):
            inputs[name][..., :3] = torch.tensor([2.0**-24, 1, 2.0**15])
        assert quant_indexer_mismatch(aa.quant_lightning_indexer(**inputs), inputs) is None


# Between them, these reach every path: many steps on one core, rows split in pieces, a lone row, and tiny blocks.
INDEXER_RUNS = [
    (indexer.Case([(9, 2700), (2, 0), (6, 900)], 70, PAGED, group=12, spare_rows=1, options={"pre_tokens": 1900}), 1),
    (indexer.Case([(2, 11000), (1, 700)], 2100, group=2, width=16), 2),
    (indexer.Case([(4, 11000)], 2100, group=2, width=16), 1),
    # Its one weight is negative, so the best scores tie at 0 and the merge takes them all from one piece.
    (indexer.Case([(1, 5000)], 1100, group=1, width=16, seed=2), 1),
    (indexer.Case([(1, 20)] * 6, 33, group=1, width=16, options={"return_value": False}), 1),
    # Unordered: unscored rows, whole rows with many ties, joined pieces, trimmed ones, and more than one list holds.
    (indexer.Case([(9, 700), (2, 0)], 64, group=1, width=16, options={"pre_tokens": 63}).unordered(), 1),
    (indexer.Case([(8, 3900), (5, 90)], 70, group=1, width=16).unordered(return_value=True), 1),
    (indexer.Case([(4, 7000), (3, 3000)], 1100, group=8, width=16).unordered(), 2),
    (indexer.Case([(1, 30000), (1, 9000)], 2048, group=8, width=16).unordered(), 5),
    (indexer.Case([(1, 18000)], 8192, group=1, width=16).unordered(), 1),
]
# A case and a number of cube cores.
RUNS = [
    *INDEXER_RUNS,
    *ESTIMATED_RUNS,
    (EveryBand(indexer.Case([(1, 1100)], 8192, key_heads=2, width=16)), 1),
    (EveryBand(indexer.Case([(5, 1300), (2, 513)], 1100, PAGED, key_heads=2)), 1),
    # The last row sees nothing of its first piece.
    (EveryBand(indexer.Case([(4, 900)], 20, width=16, options={"pre_tokens": 385}).unordered()), 3),
    (EveryBand(indexer.Case([(1, 20)] * 24, 8, width=16)), 1),
    (EveryBand(indexer.Case([(9, 2803)], 30, PAGED, group=40, page_size=4, ratio=4)), 1),
    *((attention.CASES[name], 1) for name in ("global as in OPT", "one key", "mask BHS1", "torch.bool mask")),
    *((attention.CASES[name], 1) for name in ("TND with TND", "k of 33", "more queries than keys")),
    (attention.CASES["only query scaled per token"], 1),
    (attention.Case([(9, 600)] * 2, key_heads=3, width=80, **attention.STATIC), 1),
    (attention.Case([(2, 40)], key_heads=5, per_channel=("key", "value")), 1),
    (attention.Case([(2, 700)], k=600, mask=(torch.bool, "BHSK")), 1),
    (attention.Case([(1, 5000)], width=16, options={"return_lse": False}), 3),
    *((sparse.CASES[name], 1) for name in ("blocks cut by the length", "groups of 65", "sinks TND with TND")),
    (sparse.CASES["width 144"], 1),
    (sparse.CASES["sinks of a split row"], 3),
    (sparse.mla([(1, 1700)], k=1600, group=40), 1),
    (LINEAR_CASES["3000 outputs"], 1),
    (QUANTIZE_CASES["one axis"], 1),
    *((SET_ROWS_CASES[name], 1) for name in ("torch.float32 to torch.bfloat16", "torch.uint8 as it is")),
    *((SET_ROWS_CASES[name], 1) for name in ("quantised rows wider than a tile", "several batches of int64 indices")),
    *(
        (SET_ROWS_CASES[name], 1)
        for name in ("torch.bfloat16 to torch.bfloat16", "torch.float16 with torch.float16 scales")
    ),
    (SET_ROWS_CASES["pairs in pages of 2"], 1),
    (PACKED_CASES["576 in two batches of pairs"], 1),
    *((MEAN_CASES[name], 1) for name in ("torch.uint8, step 3", "wider than a tile or a task")),
]
RUNS = [("ascend910b", *run) for run in RUNS] + [("ascend950", *run) for run in INDEXER_RUNS]
RUNS += INDEXER_LOSS_RUNS
RUNS += COMPRESSOR_RUNS + JOINED_AND_PACKED_RUNS + GROUP_RUNS
RUNS += [("ascend950", case, 1) for case in (FP8_CASES["torch.bfloat16 to fp8"], PACKED_FP8_CASES["512 from bf16"])]
RUNS += [("ascend950", EveryBand(indexer.Case([(9, 1100)], 30, PAGED, group=40), data=torch.float8_e4m3fn), 1)]
RUNS += BACKWARD_RUNS

# The sites whose loss the simulator cannot see, by their file and the text that follows them.
UNNOTICED = {
    # A core's signal could come one meeting early, but the simulator counts each core's signals apart.
    ("common/pipeline.h", "}\n\n// Buffers that one pipe fills"),
    # These guard a function against any caller. Today's callers all pass another barrier on the way.
    ("common/flash/online_softmax.h", "AscendC::Duplicate(bias_, 0.0F"),
    *(("common/indexed/unpacker.h", text) for text in ("AscendC::Duplicate(", "if (row_.has_exponents")),
    ("int8_flash_attention/scales.h", "if (needs_queries(lane)) compact"),
    ("row_quantize/quantizer.h", "AscendC::Duplicate(largest"),
    # It fixes the order of two atomic writes, which are no race.
    ("common/gradients/key_sums.h", "in_flight_ = 0;"),
    # What is called next begins with a barrier of its own.
    ("row_quantize/quantizer.h", "const Bytes result = next_result();"),
    ("set_rows/owned_rows.h", "fill_range(owners"),
    # Only the 950 runs these barriers, and the simulator keeps that chip's vector instructions in order.
    *(("common/indexed/unpacker.h", f"AscendC::{call}(bits") for call in ("Cast", "ShiftLeft")),
    *(("set_rows/converter.h", f"AscendC::{call}(") for call in ("Mins", "Maxs")),
    *(
        ("aa_set_packed_rows/pack_640.h", f"AscendC::{call}")
        for call in ("Maxs(", "Muls(", "Mins(", "Adds(bits, bits, (", "ShiftRight(", "Adds(bits, bits, int", "Cast(")
    ),
}


def is_unnoticed(site):
    return any(site.startswith(file) and SITES.get(site, "").startswith(text) for file, text in UNNOTICED)


@pytest.fixture(scope="module")
def mutants(tmp_path_factory, build_cache):
    with Mutants(tmp_path_factory.mktemp("mutants"), build_cache) as built:
        yield built


@pytest.fixture(scope="module")
def reached(mutants):
    """The sites of each run. With all of them in place, it must be clean and right."""
    return [mutants.run(*run) for run in RUNS]


def test_no_site_escapes_the_pattern():
    assert sum(map(is_unnoticed, SITES)) == len(UNNOTICED)
    assert lines_that_escape() == []


@pytest.mark.parametrize("site", [*SITES, *DIRECTIONS])
def test_dropping_a_site_is_noticed(site, mutants, reached):
    runs = [run for run, sites in zip(RUNS, reached, strict=True) if site in sites]
    assert runs, "no run reaches this site"
    try:
        for run in runs:
            mutants.run(*run, without=site)
    except aa.SimulatorError as error:
        assert error.kind in ("race", "deadlock", "flag", "unfinished", "uninitialised")
        assert not is_unnoticed(site), "take this site out of UNNOTICED"
    else:
        assert is_unnoticed(site)
