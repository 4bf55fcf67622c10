"""The benchmark runs, reports every figure and notices wrong results. Nothing here depends on speed."""

import argparse
import json
from typing import Any

import pytest
import torch

import ascend_attention as aa
from ascend_attention import cpu
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.bench import harness, indexer_peer
from ascend_attention.bench.suites import SUITES
from ascend_attention.commands import bench
from ascend_attention.samples import SAMPLES
from ascend_attention.workloads import indexer_inputs


def run_bench(*arguments: str) -> int:
    parser = argparse.ArgumentParser()
    bench.add_arguments(parser)
    return bench.run(parser.parse_args(["--quick", *arguments]))


def test_json_holds_every_figure(capsys: pytest.CaptureFixture[str]) -> None:
    threads_before = torch.get_num_threads()
    with cpu.use_simd(cpu.simd_levels()[-1]):
        assert run_bench("--json", "--threads", "1", "--op", "lightning_indexer") == 0
    assert torch.get_num_threads() == threads_before

    report = json.loads(capsys.readouterr().out)
    assert (report["cpu"], report["threads"]) == (cpu.cpu_name(), 1)
    tables = report["results"]["lightning_indexer"]
    assert [row["case"] for row in tables["peers"]] == ["prefill", "decode"]
    for row in tables["peers"]:
        assert row["speedup"] == pytest.approx(min(row["torch_fp32_ms"], row["torch_bf16_ms"]) / row["ms"])
        assert row["share_of_peak"] == pytest.approx(row["gflops"] / row["peak_gflops"])
    measured = {(row["dtype"], row["simd"]) for row in tables["levels"]}
    assert measured == {(dtype, level) for dtype in ("bf16", "fp16") for level in cpu.simd_levels()}
    assert [row["threads"] for row in tables["threads"]] == [1, 2]
    assert len({row["scratch_bytes"] for row in tables["contexts"]}) == 1


def test_tables_name_the_machine(capsys: pytest.CaptureFixture[str]) -> None:
    with cpu.use_simd("portable"):
        assert run_bench() == 0
    printed = capsys.readouterr().out
    for expected in (cpu.cpu_name(), "portable", "vs faster peer", "Of peak", "Scratch bytes", "next token"):
        assert expected in printed


def test_wrong_picks_fail_the_run(monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> None:
    def worst_keys(*, weights: torch.Tensor, **others: Any) -> tuple[torch.Tensor, torch.Tensor]:
        return aa.lightning_indexer(weights=-weights, **others)

    monkeypatch.setattr(SUITES["lightning_indexer"], "lightning_indexer", worst_keys)
    assert run_bench() == 1
    assert "of their picks" in capsys.readouterr().err


@pytest.mark.parametrize("op", ["int8_attention", "w8a8_linear", "quantize", "int8_opt_attention"])
def test_int8_suites_compare_with_the_faster_peer(op: str, capsys: pytest.CaptureFixture[str]) -> None:
    with cpu.use_simd(cpu.simd_levels()[-1]):
        assert run_bench("--json", "--op", op) == 0
    tables = json.loads(capsys.readouterr().out)["results"][op]
    assert len(tables["peers"]) >= 2
    for row in tables["peers"]:
        peers = [time for key, time in row.items() if key.startswith("torch_")]
        assert row["speedup"] == pytest.approx(min(peers) / row["ms"])
    if op in ("int8_attention", "w8a8_linear"):
        assert {row["simd"] for row in tables["levels"]} == set(cpu.simd_levels())
        for row in tables["peers"] + tables["levels"]:
            assert row["share_of_peak"] == pytest.approx(row["gops"] / row["peak_gops"])
    if op == "int8_attention":
        assert len({row["scratch_bytes"] for row in tables["sparse"]}) == 1


def test_the_attention_modes_are_timed_at_each_context(capsys: pytest.CaptureFixture[str]) -> None:
    assert run_bench("--json", "--op", "attention_modes") == 0
    for phase, rows in json.loads(capsys.readouterr().out)["results"]["attention_modes"].items():
        assert [row["tokens"] for row in rows] == [24, 48]
        assert all(row[f"{phase}_{name}_ms"] > 0 for row in rows for name in ("sdpa", "int8", "sparse", "sparse_int8"))


WRONG = {
    "int8_attention": lambda **given: -aa.int8_attention(**given),
    "w8a8_linear": lambda **given: aa.w8a8_linear(**given | {"bias": None}),
    "quantize": lambda x, dtype: aa.quantize(-x, dtype),
    "set_rows": lambda **given: aa.set_rows(**given | {"rows": -given["rows"]}),
    "uniform_causal_attention": lambda **given: aa.uniform_causal_attention(**given | {"step": 1}),
}


@pytest.mark.parametrize("op", WRONG)
def test_a_wrong_result_fails_the_run(op, monkeypatch, capsys):
    monkeypatch.setattr(SUITES[op], op, WRONG[op])
    assert run_bench("--op", op) == 1
    assert "ours" in capsys.readouterr().err


def test_a_wrong_layer_fails_the_run(monkeypatch, capsys):
    monkeypatch.setattr(aa.nn.W8A8B8O8Linear, "forward", lambda _, x: x)
    assert run_bench("--op", "int8_opt_attention") == 1
    assert "ours" in capsys.readouterr().err


def test_every_operator_has_a_suite_and_a_tiny_call(capsys):
    assert set(SAMPLES) <= set(SUITES)
    assert run_bench("--json", "--op", "tiny_calls") == 0
    rows = json.loads(capsys.readouterr().out)["results"]["tiny_calls"]["calls"]
    assert {row["case"] for row in rows} == {each.public_name for each in OPERATORS.values()}


@pytest.mark.parametrize(("read", "written"), [(400, 0), (400, 100), (400, 400), (100, 400)])
def test_the_memory_yardstick_moves_the_bytes_asked_for(read: int, written: int) -> None:
    stream = harness.streaming(read, written)
    with torch.profiler.profile(record_shapes=True) as profile:
        stream()
    sizes = {each.name: 4 * each.input_shapes[0][0] for each in profile.events() if each.cpu_parent is None}
    copied = sizes.get("aten::copy_", 0)
    assert (copied + sizes.get("aten::sum", 0), copied + sizes.get("aten::fill_", 0)) == (read, written)


@pytest.mark.parametrize("option", ["--threads", "--repeats"])
def test_counts_must_be_positive(option: str, capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(SystemExit):
        run_bench(option, "0")
    assert option in capsys.readouterr().err


@pytest.mark.parametrize("keys_first", [False, True])
def test_peer_matches_the_reference_with_ragged_chunks(keys_first: bool) -> None:
    inputs = indexer_inputs(requests=2, rows=37, keys=384, heads=8, head_dim=32)
    picks = indexer_peer.indexer(inputs, 64, torch.float32, indexer_peer.Chunking(8, 256, keys_first))
    expected = aa.reference.lightning_indexer(**inputs, sparse_count=64)[0].squeeze(2)
    assert torch.equal(picks.sort().values, expected.sort().values.long())


def test_the_latent_layer_reports_its_time_and_memory(capsys):
    pytest.importorskip("transformers", reason="needs the models extra")
    assert run_bench("--json", "--op", "latent_attention") == 0
    for row in json.loads(capsys.readouterr().out)["results"]["latent_attention"]["layer"]:
        assert 0 < row["mib"] < row["stock_mib"]
