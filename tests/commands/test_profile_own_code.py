"""`profile` on a user's operator folder or script."""

import json
import re

import pytest
import torch

from ascend_attention.cli import main
from support.backends import ROOT

FOLDER = str(ROOT / "examples/scaled_relu")
SCRIPT = """
import sys, torch, ascend_attention as aa
from neighbour import WIDTH
for rows in sys.argv[2:]:
    aa.quantize(torch.ones(int(rows), WIDTH))
with aa.simulate("ascend950"):
    aa.set_rows(torch.zeros(4, 8), [1], torch.ones(1, 8))
sys.exit(0)
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, build_cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(build_cache))
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")


@pytest.mark.parametrize("tensor", ["fp32:2000x512", "../x.pt"])
def test_a_folder_gets_its_costliest_lines_and_waits(tensor, tmp_path, capsys):
    torch.save(torch.ones(2000, 512), tmp_path / "x.pt")
    options = ["--input", f"x={tensor}", "--attribute", "scale=0.5", "--figure", "hbm_to_ub_rate=1", "--lines", "2"]
    assert main(["profile", FOLDER, *options]) == 0
    lines, waits = capsys.readouterr().out.split("The costliest lines")[1].split("What each pipe waited for")
    (line, pipe), _ = re.findall(r"at scaled_relu.cpp:(\d+) +vector core (\w+)", lines)
    assert pipe == "MTE2"
    assert "DataCopy" in (ROOT / FOLDER / "op_kernel/scaled_relu.cpp").read_text().splitlines()[int(line) - 1]
    assert re.search(r"vector core vector +MTE2 +[\d.]+ +[5-9]\d%", waits)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"scaled_relu.png", "scaled_relu.trace.json"}


@pytest.mark.parametrize(("options", "shown"), [([], "RowQuantize"), (["--launch", "3"], "SetRows")])
def test_a_script_has_all_its_launches_listed_and_one_shown(options, shown, tmp_path, capsys):
    (tmp_path / "neighbour.py").write_text("WIDTH = 64")
    (tmp_path / "model.py").write_text(SCRIPT)
    assert main(["profile", "../model.py", *options, "--arguments", "--rows", "1", "900"]) == 0
    output = capsys.readouterr().out
    assert "own aa.simulate blocks kept their chips" in output
    assert re.search(r"RowQuantize +Ascend910B3 +2 +[\d.]+ +2\nSetRows +Ascend950PR_9589 +1 +[\d.]+ +3\n", output)
    assert f"\n{shown} on " in output
    assert json.loads((tmp_path / "out/model.trace.json").read_text())["traceEvents"][1]["name"] == shown


@pytest.mark.parametrize(
    ("arguments", "script", "message"),
    [
        (["lightning"], "", "there is no lightning; allowed: a script, an operator's folder, compressor, in"),
        (["../s.py"], "", "launched no kernel"),
        (["../s.py"], "raise SystemExit(3)", "s.py exited with 3"),
        (["../s.py"], "1 / 0", "s.py failed"),
        (["../s.py", "--rows", "3"], "", "has no --rows; allowed: --arguments"),
        (["quantize", "--input", "x=fp16:8"], "", "quantize has no --input"),
        (["quantize", "--rows", "1", "--launch", "2"], "", "--launch is 2; allowed: 1..1"),
        ([FOLDER, "--input", "x=fp12:8"], "", "the dtype fp12; allowed: bf16"),
        ([FOLDER, "--input", "x=../s.py"], "text", "allowed: DTYPE:SHAPE"),
        ([FOLDER, "--input", "x=fp32:8", "--attribute", "scale=half"], "", "--attribute scale is 'half'"),
        ([FOLDER, "--input", "z=fp32:8"], "", "has no argument z"),
        ([FOLDER, "--type", "Relu"], "", "--type is Relu; allowed"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, script, message, tmp_path, capsys):
    (tmp_path / "s.py").write_text(script)
    assert main(["profile", *arguments]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert list((tmp_path / "out").iterdir()) == []
