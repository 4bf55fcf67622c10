"""The OpDef's inference, the torch operator and the benchmark."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.bench.harness import DisagreementError, Settings
from ascend_attention.bench.suites import sparse_flash_attention as suite
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.record import FP16
from ops.sparse_flash_attention.cases import Case, mla
from support.backends import SOCS

QUICK = Settings(quick=True, repeats=1)


def test_it_is_defined_for_each_chip_and_cann_copies_no_cache():
    definition = OPERATORS["sparse_flash_attention"].operator.definition
    assert set(definition.configs) == set(SOCS)
    assert {each.name for each in definition.inputs if not each.auto_contiguous} == {"key", "value", "key_rope"}


@pytest.mark.parametrize(
    ("query", "key", "layouts", "out", "statistics"),
    [
        ([2, -1, 8, 64], [2, -1, 2, 64], ("BSND", "BSND"), (2, -1, 8, 64), (2, 2, -1, 4)),
        ([7, 16, 512], [9, 128, 1, 512], PAGED, (7, 16, 512), (1, 7, 16)),
        ([7, -1, 64], [9, 2, 64], ("TND", "TND"), (7, -1, 64), (2, 7, -1)),
        ([7, 16, 512], [-2], PAGED, (7, 16, 512), (-1, 7, -1)),
        ([-2], [-2], ("BSND", "BSND"), (-1,) * 4, (-1,) * 4),
    ],
)
@pytest.mark.parametrize("asked", [False, True])
def test_inference_with_unknown_sizes_and_ranks(query, key, layouts, out, statistics, asked):
    attributes = {"scale_value": 1.0, "layout_query": layouts[0], "layout_kv": layouts[1], "return_softmax_lse": asked}
    inputs = [(query, FP16), (key, FP16), (key, FP16), ([-2], torch.int32), *[None] * 6]
    assert OPERATORS["sparse_flash_attention"].operator.infer(inputs, attributes) == [
        (out, FP16),
        *[(statistics if asked else (0,), torch.float32)] * 2,
    ]


@pytest.mark.parametrize(
    "case",
    [
        *(Case([(2, 40)] * 2, layouts, key_heads=3, sinks=True) for layouts in LAYOUT_PAIRS[::2]),
        mla([(2, 32), (1, 16)], PAGED, options={"return_softmax_lse": False}),
    ],
    ids=["BSND", "TND", "MLA"],
)
def test_opcheck(case):
    inputs = {name: each.nan_to_num() if torch.is_tensor(each) else each for name, each in case.inputs().items()}
    torch.library.opcheck(torch.ops.ascend_attention.sparse_flash_attention.default, (), inputs)


def test_compiles_as_one_graph_with_statistics():
    compiled = torch.compile(aa.sparse_flash_attention, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows, keys in ((3, 100), (5, 300)):
        mla([(rows, keys), (2, 50)], PAGED).check(compiled)


def test_the_benchmark_compares_with_the_faster_peer():
    peers, contexts = suite.measure(QUICK)
    assert len(peers.rows) == 4
    for row in peers.rows:
        assert row["speedup"] == pytest.approx(min(row["torch_fp32_ms"], row["torch_bf16_ms"]) / row["ms"])
    assert len({row["scratch_bytes"] for row in contexts.rows}) == 1


def test_the_benchmark_notices_a_wrong_result(monkeypatch):
    def without_rope(key_rope, **others):
        return aa.sparse_flash_attention(key_rope=torch.zeros_like(key_rope), **others)

    monkeypatch.setattr(suite, "sparse_flash_attention", without_rope)
    with pytest.raises(DisagreementError, match="ours"):
        list(suite.measure(QUICK))
