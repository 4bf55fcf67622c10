"""The benchmark runs, reports every figure and notices wrong results. Nothing here depends on speed."""

import argparse
import json
from typing import Any

import pytest
import torch

import ascend_attention as aa
from ascend_attention import bench, cpu
from ascend_attention.bench import indexer, indexer_peer
from ascend_attention.workloads import indexer_inputs


def run_bench(*arguments: str) -> int:
    parser = argparse.ArgumentParser()
    bench.add_arguments(parser)
    return bench.run(parser.parse_args(["--quick", *arguments]))


def test_json_holds_every_figure(capsys: pytest.CaptureFixture[str]) -> None:
    threads_before = torch.get_num_threads()
    with cpu.use_simd(cpu.simd_levels()[-1]):
        assert run_bench("--json", "--threads", "1") == 0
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
        assert run_bench("--op", "lightning_indexer") == 0
    printed = capsys.readouterr().out
    for expected in (cpu.cpu_name(), "portable", "vs faster peer", "Of peak", "Scratch bytes"):
        assert expected in printed


def test_wrong_picks_fail_the_run(monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> None:
    def worst_keys(*, weights: torch.Tensor, **others: Any) -> tuple[torch.Tensor, torch.Tensor]:
        return aa.lightning_indexer(weights=-weights, **others)

    monkeypatch.setattr(indexer, "lightning_indexer", worst_keys)
    assert run_bench() == 1
    assert "of their picks" in capsys.readouterr().err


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
