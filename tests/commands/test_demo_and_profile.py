import json
import os
import re
import subprocess

import pytest

import ascend_attention as aa
from ascend_attention.cli import main
from support.backends import ROOT


def test_the_demo_checks_both_backends(capsys):
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    for table in re.fullmatch(r"Lightning indexer(.*)Int8 attention(.*)", output, re.DOTALL).groups():
        assert re.search(r"CPU path.* ms measured +matches", table)
        assert re.search(r"simulated Ascend910B3.* us modelled +matches", table)


def test_the_demo_fails_on_attention_that_ignores_the_picks(capsys, monkeypatch):
    def over_the_first_keys(run=aa.int8_attention, **inputs):
        return run(**inputs | {"sparse_indices": inputs["sparse_indices"].argsort()})

    monkeypatch.setattr(aa, "int8_attention", over_the_first_keys)
    assert main(["demo"]) == 1
    assert capsys.readouterr().out.count("WRONG: lse of row (0, 0)") == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda picks: picks.flip(-1), "expected rising positions"), (lambda picks: picks.argsort().int(), "with score")],
    ids=["order", "set"],
)
def test_the_demo_fails_on_wrong_picks(spoil, message, capsys, monkeypatch):
    monkeypatch.setattr(aa, "lightning_indexer", lambda run=aa.lightning_indexer, **x: (spoil(run(**x)[0]), None))
    assert main(["demo"]) == 1
    assert re.search(rf"WRONG: row \(0, 0, 0\), place \d+: .*{message}", capsys.readouterr().out)


def test_profile_names_the_bottleneck_and_writes_both_files(tmp_path, capsys):
    folder = tmp_path / "new folder"
    arguments = ["--soc", "ascend910_93", "--rows", "4", "--keys", "4096", "--figure", "fixpipe_to_gm_rate=3"]
    assert main(["profile", *arguments, "--output", str(folder)]) == 0
    output = capsys.readouterr().out
    assert re.search(r"LightningIndexer on Ascend910_9391: [\d.]+ us, modelled", output)
    assert "Bottleneck: cube core Fixpipe" in output
    assert json.loads((folder / "lightning_indexer.trace.json").read_text())["traceEvents"]
    assert (folder / "lightning_indexer.png").read_bytes().startswith(b"\x89PNG")


def profiled(arguments, folder, capsys):
    """The operator's type and its modelled time."""
    assert main(["profile", *arguments.split(), "--output", str(folder)]) == 0
    assert (folder / f"{arguments.split()[0]}.png").exists()
    operator, time = re.match(r"(\w+) on Ascend910B3: ([\d.,]+) us", capsys.readouterr().out).groups()
    return operator, float(time.replace(",", ""))


@pytest.mark.parametrize(
    ("arguments", "operator"),
    [
        ("int8_attention --keys 600 --heads 8 --page-size 128 --probs global --dtype int8", "Int8FlashAttention"),
        ("w8a8_linear --rows 40 --in-features 64 --dtype fp16", "W8a8Linear"),
        ("quantize --rows 40 --width 64", "RowQuantize"),
    ],
)
def test_profile_runs_each_operator(arguments, operator, tmp_path, capsys):
    assert profiled(arguments, tmp_path, capsys)[0] == operator


@pytest.mark.parametrize(
    ("sizes", "option"), [("--rows 2048 --keys 2048 --heads 1", "--causal"), ("--keys 16384", "--sparse-count 64")]
)
def test_profile_shows_the_work_that_attention_skips(sizes, option, tmp_path, capsys):
    arguments = f"int8_attention --key-heads 1 --head-dim 32 --figure cube_cores=2 {sizes}"
    assert profiled(f"{arguments} {option}", tmp_path, capsys)[1] < 0.8 * profiled(arguments, tmp_path, capsys)[1]


def test_profile_lists_the_chip_table(capsys):
    assert main(["profile", "--list-figures"]) == 0
    assert re.search(r"fixpipe_to_gm_rate +76 +assumed", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--soc", "h100"], "soc is 'h100'"),
        (["--head-dim", "100", "--keys", "16"], "head width of 100"),
        (["w8a8_linear", "--causal"], "w8a8_linear has no --causal; allowed: --rows, --in-features"),
        (["quantize", "--rows", "1", "--dtype", "int8"], "x has dtype int8"),
        (["--figure", "x=1"], "unknown name 'x'"),
        (["--output", __file__], "not a folder"),
        (["--output", f"{__file__}/a/b"], "test_demo_and_profile.py is not a folder"),
    ],
)
def test_profile_refuses_in_one_line_and_writes_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["profile", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("CXX", "no-such-compiler", "no C++ compiler"),
        ("PYTHON", "no-such-python", "was not found"),
        ("PYTHON", None, "3.8.1 is too old"),
    ],
)
def test_build_script_says_in_one_line_what_is_missing(variable, value, message, tmp_path):
    old_python = tmp_path / "python"
    old_python.write_text('#!/bin/sh\n[ "$1" = --version ] && echo Python 3.8.1\n')
    old_python.chmod(0o755)
    environment = os.environ | {variable: value or str(old_python)}
    result = subprocess.run([ROOT / "build.sh", "demo"], env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert message in line
