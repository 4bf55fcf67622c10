"""The OpDef, its inference, the torch operator and the commands."""

import json

import pytest
import torch

import ascend_attention as aa
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.bench.suites import quant_lightning_indexer as suite
from ascend_attention.cli import main
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.record import FP16
from ascend_attention.workloads import indexer_inputs, quantized_indexer_inputs
from ops.lightning_indexer.cases import Case
from ops.quant_lightning_indexer.cases import QuantCase
from support.backends import LEVELS, SOCS

BENCH = ["bench", "--quick", "--op", "quant_lightning_indexer"]


def test_the_op_def_serves_every_chip_and_leaves_the_caches_in_place():
    definition = OPERATORS["quant_lightning_indexer"].operator.definition
    assert set(definition.configs) == set(SOCS)
    assert [each.name for each in definition.inputs if each.ignore_contiguous] == ["key", "key_dequant_scale"]


@pytest.mark.parametrize(
    ("query", "key", "expected"), [([6, 8, 128], [9, 16, 2, 128], (6, 2, 7)), ([-2], [-1, 16, 1, 128], (-1, 1, 7))]
)
def test_inference(query, key, expected):
    inputs = [(query, torch.int8), (key, torch.int8), *[([-2], FP16)] * 3, None, None, None]
    attributes = {"layout_query": "TND", "layout_key": "PA_BSND", "sparse_count": 7}
    assert OPERATORS["quant_lightning_indexer"].operator.infer(inputs, attributes) == [(expected, torch.int32)]


@pytest.mark.parametrize("layouts", LAYOUT_PAIRS, ids="-".join)
def test_opcheck(layouts):
    inputs = QuantCase(Case([(2, 40), (2, 40)], 8, layouts)).inputs()
    inputs["key_dequant_scale"].nan_to_num_()
    results = torch.library.opcheck(torch.ops.ascend_attention.quant_lightning_indexer.default, (), inputs)
    assert set(results.values()) == {"SUCCESS"}


def test_compiles_as_one_graph():
    compiled = torch.compile(aa.quant_lightning_indexer, fullgraph=True, dynamic=True, backend="aot_eager")
    for keys in (100, 300):
        QuantCase(Case([(3, keys), (2, 50)], 8, PAGED)).check(compiled)


def test_the_benchmark_compares_with_bf16_at_each_level(capsys):
    assert main([*BENCH, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["results"]["quant_lightning_indexer"]["levels"]
    assert {row["simd"] for row in rows} == set(LEVELS)
    assert [row["speedup"] for row in rows] == pytest.approx([row["bf16_ms"] / row["ms"] for row in rows])


def test_wrong_picks_fail_the_benchmark(monkeypatch, capsys):
    def worst_keys(weights, **others):
        return aa.quant_lightning_indexer(weights=-weights, **others)

    monkeypatch.setattr(suite, "quant_lightning_indexer", worst_keys)
    assert main(BENCH) == 1
    assert "of their picks" in capsys.readouterr().err


def test_profile_runs_it(tmp_path, capsys):
    assert main(["profile", "quant_lightning_indexer", "--keys", "2048", "--output", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith("Int8LightningIndexer on Ascend910B3")


def test_the_modelled_prefill_beats_the_16_bit_indexer():
    inputs = indexer_inputs(requests=1, rows=16, keys=8192)
    with aa.simulate(figures={"cube_cores": 2}) as run:
        aa.lightning_indexer(**inputs)
        aa.quant_lightning_indexer(**quantized_indexer_inputs(inputs))
    assert run.launches[0].time_us > 1.5 * run.launches[1].time_us
