"""Whole processes with the real torch_npu on the simulated card."""

import json
import re
import shutil
import sys
from importlib.util import find_spec

import pytest

from ascend_attention.samples import SAMPLES
from ascend_attention_tools import packages
from ascend_attention_tools.folders import card_folder
from support.backends import ROOT
from support.card_runner import TOOL

# What a user of torch_npu could see change.
STATE = """
def state():
    import os, torch, torch_npu
    spaces = (torch_npu, torch_npu.npu, torch_npu.npu.Stream, torch.Tensor)
    names = {(space.__name__, name): id(value) for space in spaces for name, value in vars(space).items()
             if not isinstance(value, type(os))}
    kernels = torch._C._dispatch_dump("npu::npu_lightning_indexer")
    settings = {name: value for name, value in os.environ.items() if name.startswith(("ASCEND", "TASK", "TORCH_DEV"))}
    return names, kernels, settings, torch.npu.is_initialized(), "libcust_opapi" in open("/proc/self/maps").read()
"""


PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]


def test_the_device_option_runs_the_cases_of_every_operator(card, tmp_path):
    tests = [*PYTEST, "--device", "npu", "--every", "8", f"--report={tmp_path / 'report.json'}"]
    printed = card.python(*tests, cwd=ROOT, env={"TASK_QUEUE_ENABLE": "1"})
    assert f"Cases ran on a simulated Ascend910B3 for: {', '.join(sorted(SAMPLES))}\n" in printed
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["chip"], report["simulated"], report["finished"]) == ("Ascend910B3", True, True)
    assert all(report["versions"].values())
    counts = {outcome: int(re.search(rf"(\d+) {outcome}", printed)[1]) for outcome in ("passed", "skipped")}
    assert report["tests"] == counts
    assert set(re.findall(r"^SKIPPED .*: (.*)$", printed, re.MULTILINE)) == {"this card has no fp8"}
    assert {row["operator"] for row in report["times"]} == set(SAMPLES)
    for row in report["times"]:
        assert row["simulated_card_us"] == pytest.approx(row["modelled_us"], rel=0.1)


def test_the_report_has_each_failure_and_what_could_not_be_timed(card, tmp_path):
    tests = [
        *PYTEST,
        "--device",
        "npu",
        f"--report={tmp_path / 'report.json'}",
        "tests/card/on_card",
        "-k",
        "another_thread",
    ]
    assert card.start(*TOOL, "simulate", "--no-package", "--", sys.executable, *tests, cwd=ROOT).returncode == 1
    report = json.loads((tmp_path / "report.json").read_text())
    (failure,) = report["failures"]
    assert "another_thread" in failure["test"] and "is not installed" in failure["message"]
    assert report["times"] and all("is not installed" in row["error"] for row in report["times"])


def test_the_device_option_says_when_there_is_no_card(card, tmp_path):
    tests = [*PYTEST, "--device", "npu", f"--report={tmp_path / 'report.json'}"]
    result = card.start(sys.executable, *tests, cwd=ROOT, env={"LD_LIBRARY_PATH": ""})
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert re.search("torch_npu cannot be imported: .*libhccl.*ascend-attention doctor", result.stderr)
    assert "libhccl" in json.loads((tmp_path / "report.json").read_text())["error"]


def test_a_skipped_card_test_can_be_made_a_failure(card, tmp_path):
    if find_spec("torch_npu"):
        pytest.skip("needs an environment without torch_npu")
    command = [sys.executable, *PYTEST, __file__, "-k", "doctor_finds"]
    hidden = {"ASCEND_ATTENTION_TORCH_NPU": str(tmp_path), "PYTHONPATH": ""}
    assert "1 skipped" in card.start(*command, cwd=ROOT, env=hidden).stdout
    result = card.start(*command, "--require-card", cwd=ROOT, env=hidden)
    assert result.returncode == 1 and "forbids this skip. Skipped: needs torch_npu" in result.stdout


def test_a_streams_limit_holds_when_the_task_queue_plans_in_its_own_thread(card):
    script = """
import torch, torch_npu, ascend_attention as aa
x = torch.ones(1, 64, 1, 16).half().npu()
def peak():
    torch.npu.reset_peak_memory_stats()
    aa.lightning_indexer(x, x, x[..., 0])
    return torch.npu.max_memory_allocated()
stream = torch.npu.Stream()
torch.npu.set_stream_limit(stream, 1, 1)
with torch.npu.stream(stream):
    limited = peak()
print(limited < peak())
"""
    assert card.python("-c", script, env={"TASK_QUEUE_ENABLE": "2"}) == "True\n"


def test_the_eager_example_on_a_950_with_expandable_segments(card):
    environment = {"PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
    printed = card.python(ROOT / "examples/eager_npu.py", soc="ascend950", env=environment)
    assert printed == "(1, 2, 8, 64) on npu:0 matches the reference\n"


def test_importing_changes_nothing_in_torch_npu_and_values_can_be_validated(card):
    script = """
before = state()
import torch, ascend_attention as aa
assert state() == before
print(torch.npu.get_device_name())
x = torch.ones(1, 4, 1, 16).half().npu()
try:
    aa.lightning_indexer(x, x, x[..., 0], actual_seq_lengths_key=[5])
except ValueError as error:
    print(error)
"""
    chip, refusal = card.python("-c", STATE + script, soc="ascend910_93", flags=["--validate"]).splitlines()
    assert chip == "Ascend910_9391"
    assert re.match("actual_seq_lengths_key.* 5", refusal)


def test_the_errors_of_a_card_without_our_package(card):
    script = """
import sys, ascend_attention as aa
assert "torch_npu" not in sys.modules
import torch, torch_npu
x = torch.ones(1, 4, 1, 16).half().npu()
for indexer in (aa.lightning_indexer, torch_npu.npu_lightning_indexer):
    try:
        indexer(x, x, x[..., 0])
    except RuntimeError as error:
        print(str(error).splitlines()[0])

# The card must work afterwards.
try:
    torch_npu.npu_transpose(x, (3, 2, 1, 0))
except RuntimeError as error:
    print(repr(error), x.float().cpu().sum().item())
"""
    environment = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    ours, vendors, old_style = card.python("-c", script, flags=["--no-package"], env=environment).splitlines()
    assert re.search("is not installed.*build.sh npu.*set_env.bash", ours)
    assert "aclnnLightningIndexerGetWorkspaceSize not in libopapi.so" in vendors
    assert re.search(r"lacks the built-in operator npu.npu_transpose.* 64\.0$", old_style)


def test_bench_times_every_operator_and_the_vendors_without_our_package(card, tmp_path):
    # A copy of our package under another name plays the vendor's indexer.
    ours = card_folder() / "vendors" / packages.VENDOR
    other = shutil.copytree(ours, tmp_path / "other")
    bench = ["env", f"{packages.PATH_VARIABLE}={ours}:{other}", *TOOL, "bench", "--device", "npu", "--quick", "--json"]
    result = card.start(*TOOL, "simulate", "--", *bench)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["times"], report["chip"]) == ("modelled", "Ascend910B3")
    assert set(report["results"]) == set(SAMPLES)
    for name, tables in report["results"].items():
        for row in tables["peers"]:
            assert row["us"] > 1
            if name == "lightning_indexer":
                assert row["speedup"] == row["vendor_us"] / row["us"] == pytest.approx(1, rel=0.1)
            elif "vendor" in row:
                assert re.search("no model of its time|lacks the built-in|is not installed", row["vendor_error"])


def test_doctor_finds_the_simulated_card_ready(card):
    printed = card.python(*TOOL[1:], "doctor", "--strict", soc="Ascend910B1")
    assert re.search("Chip +ok +1 x Ascend910B1, simulated\nOperator package +ok .*LightningIndexer", printed)


def test_the_commands_work_where_torch_npu_breaks_importing_torch(card):
    without_cann = {"LD_LIBRARY_PATH": ""}
    assert "Failed to load the backend" in card.start(sys.executable, "-c", "import torch", env=without_cann).stderr
    result = card.start(*TOOL, "doctor", env=without_cann)
    assert result.returncode == 0
    assert re.match(
        r"SIMD level +ok .*\ntorch +ok .*\ntorch_npu +fix .*libhccl.*\n +Remedy: .*AUTOLOAD=0", result.stdout
    )
    assert card.start(*TOOL, "profile", "--help", env=without_cann).returncode == 0
