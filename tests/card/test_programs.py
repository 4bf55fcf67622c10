"""Programs that know nothing of the simulated card, and its options."""

import json
import re
import sys

import pytest
import torch

import ascend_attention as aa
from support.backends import ROOT
from support.card_runner import TOOL

PROGRAMS = ROOT / "tests/card/programs"
SCRIPT = """import torch, torch_npu, ascend_attention as aa
x = torch.arange(64.0, device="npu").view(2, 32)
for _ in range(3):
    values, scales = aa.quantize(x + 1)
print(int(values.sum()), torch_npu.npu_swiglu(x).shape[1])
"""
PRINTED = f"{aa.reference.quantize(torch.arange(1.0, 65).view(2, 32))[0].sum()} 16\n"


@pytest.mark.parametrize("file", sorted(PROGRAMS.glob("test_*.py")), ids=lambda file: file.stem)
def test_on_the_card(card, file, tmp_path):
    assert " passed" in card.python("-m", "pytest", "-q", "-p", "no:cacheprovider", file, cwd=tmp_path)


@pytest.fixture
def simulate(card, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return lambda *flags, **options: card.start(
        *TOOL, "simulate", *flags, "--", sys.executable, "script.py", cwd=tmp_path, **options
    )


def test_the_summary_and_the_trace(simulate, tmp_path):
    result = simulate("--summary", "--trace", "all.json", env={"TASK_QUEUE_ENABLE": "1"})
    assert result.stdout == PRINTED, result.stderr
    events = json.loads((tmp_path / "all.json").read_text())["traceEvents"]
    times = [each["dur"] for each in events if each["name"] == "RowQuantize"]
    assert len(times) == 3 and any(each["name"] == "DataCopyPad" for each in events)
    assert re.search(rf"^RowQuantize +3 +{sum(times):.1f}$", result.stderr, re.MULTILINE)
    listed = dict(re.findall(r"^((?:aten|npu)\.\w+) +(\d+)$", result.stderr, re.MULTILINE))
    assert (listed["aten.add"], listed["npu.npu_swiglu"]) == ("3", "1") and "aten.sigmoid" not in listed
    assert re.findall(r"script\.py:(\d+) in <module> +(\d+)", result.stderr) == [("5", "1")]


def test_fast_runs_the_cpu_kernels_and_says_so(simulate):
    result = simulate("--fast", "--summary")
    assert result.stdout == PRINTED
    assert result.stderr.startswith("--fast: our operators run their CPU kernels")
    assert re.search(r"^RowQuantize +3$", result.stderr, re.MULTILINE) and "Modelled us" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"), [(["--trace", "no/such.json"], "No such file"), (["--trace", "a", "--fast"], "not allowed")]
)
def test_a_trace_that_cannot_be_written_is_refused_at_once(simulate, flags, message):
    result = simulate(*flags)
    assert result.returncode != 0 and result.stdout == "" and message in result.stderr


def test_the_users_own_sitecustomize_still_runs(card, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine', flush=True)")
    printed = card.python("-c", "pass", env={"PYTHONPATH": str(tmp_path)})
    assert printed == "mine\nmine\n"  # The launcher is a Python too.
