"""`simulate`, `doctor` and the search for our package, none of which needs torch_npu or even torch."""

import os
import re
import subprocess
import sys
from importlib.metadata import PackageNotFoundError
from importlib.util import find_spec

import pytest

from ascend_attention.cli import main
from ascend_attention_tools import doctor, packages
from support.card_runner import TOOL


@pytest.fixture
def without_torch(tmp_path):
    """Runs the command where torch cannot be imported, and CANN is not set up."""
    (tmp_path / "torch.py").write_text("raise OSError('libtorch.so is damaged')")
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)}
    return lambda *arguments: subprocess.run(
        [*TOOL, *arguments], env=environment, capture_output=True, text=True, check=False
    )


def test_simulate_passes_on_arguments_and_the_exit_status(without_torch):
    script = "import sys; print(sys.argv[1:]); sys.exit(7)"
    result = without_torch("simulate", "--", sys.executable, "-c", script, "--soc", "a b", "--", "$HOME")
    assert (result.returncode, result.stdout) == (7, "['--soc', 'a b', '--', '$HOME']\n")


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        (["torch/__init__.py"], "warning: torch_npu is not installed"),
        (["torch/__init__.py", "torch/lib/libtorch_cuda.so", "torch_npu.py"], "warning: torch is built for CUDA"),
        (["torch/__init__.py", "torch_npu.py"], ""),
    ],
)
def test_simulate_warns_of_what_python_lacks_and_goes_on(files, warning, without_torch, tmp_path):
    if "torch_npu.py" not in files and find_spec("torch_npu"):
        pytest.skip("needs an environment without torch_npu")
    for file in files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    result = without_torch("simulate", "--", "echo", "ran")
    assert result.stdout == "ran\n"
    assert result.stderr.startswith(warning) and bool(result.stderr) == bool(warning)


def test_a_stray_argument_brings_up_its_commands_own_usage(without_torch):
    result = without_torch("doctor", "strict")
    assert result.returncode == 2
    assert re.match(r"usage: ascend-attention doctor .*--strict.*\n.*unrecognized arguments: strict", result.stderr)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["simulate"], 1, "there is no command to run"),
        (["simulate", "--soc", "h100", "--", "echo", "ran"], 1, "soc is 'h100'; allowed: ascend910b"),
        (["simulate", "--", "no-such-program"], 127, "cannot run no-such-program"),
        (["simulate", "--", ""], 1, "there is no command to run"),
        (["demo"], 1, "libtorch.so is damaged; `ascend-attention doctor`"),
    ],
)
def test_a_refusal_is_one_line(arguments, status, message, without_torch):
    result = without_torch(*arguments)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert message in line


def test_doctor_gives_every_missing_thing_a_remedy(without_torch):
    result = without_torch("doctor", "--strict")
    assert result.returncode == 1
    subjects = re.findall(r"^(.*?) +fix +.+\n +Remedy: .+$", result.stdout, re.MULTILINE)
    assert subjects == ["SIMD level", "torch", "torch_npu", "CANN", "Chip", "Operator package"]
    assert "cannot be imported: libtorch.so is damaged" in result.stdout


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package that offers these operators, and puts it last on ASCEND_CUSTOM_OPP_PATH."""
    monkeypatch.setenv("ASCEND_OPP_PATH", str(tmp_path))
    monkeypatch.setenv(packages.PATH_VARIABLE, "/no/such/folder:")

    def make(vendor, *operators, on_path=True):
        folder = tmp_path / "vendors" / vendor
        (folder / packages.API_LIBRARY).parent.mkdir(parents=True)
        (folder / packages.API_LIBRARY).write_text("".join(f"aclnn{each}GetWorkspaceSize\0" for each in operators))
        if on_path:
            monkeypatch.setenv(packages.PATH_VARIABLE, f"{os.environ[packages.PATH_VARIABLE]}:{folder}/")
        return folder

    return make


def test_another_package_ahead_of_ours_is_never_run_in_its_place(install):
    install("custom_transformer", "LightningIndexer")
    ours = install("ascend_attention", "LightningIndexer", "RowQuantize")
    install("later", "RowQuantize")
    assert packages.find_package("RowQuantize") == ours
    with pytest.raises(
        RuntimeError, match=r"custom_transformer has a LightningIndexer too.*put .*ascend_attention first"
    ):
        packages.find_package("LightningIndexer")
    with pytest.raises(RuntimeError, match=r"was built without W8a8Linear: .*build\.sh npu"):
        packages.find_package("W8a8Linear")
    with pytest.raises(RuntimeError, match="from an older release, without RowQuantizeV1"):
        packages.find_package("RowQuantize", "RowQuantizeV1")


def test_a_package_that_is_installed_into_the_toolkit_is_found(install):
    ours = install("ascend_attention", "RowQuantize", on_path=False)
    with pytest.raises(RuntimeError, match="is not installed"):
        packages.find_package("RowQuantize")
    (ours.parent / "config.ini").write_text("load_priority=gone,ascend_attention\n")
    assert packages.find_package("RowQuantize") == ours


HEALTHY = {
    "cpu_path": {
        "version": "2.13.0+cpu",
        "for_cuda": False,
        "level": "avx2",
        "levels": ["portable", "avx2"],
        "operators": ["LightningIndexer", "RowQuantize"],
    },
    "torch_npu_import": {"version": "2.13.0"},
    "toolkit": {"version": "9.0.0"},
    "chip": {"name": "Ascend910B3", "count": 8},
}


@pytest.mark.parametrize(
    ("probe", "found", "expected"),
    [
        ("chip", {}, r"Chip +ok +8 x Ascend910B3\n.*with RowQuantize; built without LightningIndexer\nvLLM.*\n\nReady"),
        ("cpu_path", {"level": "portable"}, "this CPU has avx2\n +Remedy: unset ASCEND_ATTENTION_SIMD"),
        ("cpu_path", {"for_cuda": True}, "built for CUDA\n +Remedy: .*CPU build"),
        ("cpu_path", {"version": "2.9.1"}, r"does not match torch 2.9\n +Remedy: pip install 'torch_npu==2.9.\*'"),
        ("toolkit", {"version": "8.3.RC1"}, "CANN +fix +8.3.RC1 .*\n +Remedy: install the CANN toolkit 9.0"),
        ("chip", {"name": "Ascend950PR_9589"}, "toolkit 9.1(.*\n)+.*no kernels for ascend950\n.*npu --soc ascend950"),
        ("chip", {"name": "Ascend310P3"}, "Ascend310P3\n +Remedy: the kernels are for ascend910b"),
        ("chip", {"error": "CANN finds no card"}, "finds no card\n +Remedy: install the driver"),
    ],
)
def test_doctors_reading_of_what_it_finds(probe, found, expected, install, monkeypatch, capsys):
    (install("ascend_attention", "RowQuantize") / "op_impl/ai_core/tbe/kernel/ascend910b").mkdir(parents=True)
    facts = HEALTHY | {probe: HEALTHY[probe] | found}
    monkeypatch.setattr(doctor, "_probe", lambda function: facts[function.__name__])
    monkeypatch.setattr(doctor, "version", lambda _: "2.13.0")
    assert main(["doctor", "--strict"]) == bool(found)
    assert re.search(expected, capsys.readouterr().out)


@pytest.mark.parametrize("has_cann", [False, True])
def test_without_cann_doctor_keeps_torch_npu_where_it_cannot_break_torch(has_cann, monkeypatch, capsys):
    def not_installed(name):
        raise PackageNotFoundError(name)

    facts = HEALTHY if has_cann else HEALTHY | {"toolkit": {"error": "no libascendcl.so"}}
    monkeypatch.setattr(doctor, "_probe", lambda function: facts[function.__name__])
    monkeypatch.setattr(doctor, "version", not_installed)
    main(["doctor"])
    remedy = re.search(r"torch_npu +fix +not installed\n(.*)", capsys.readouterr().out)[1]
    assert "pip install 'torch_npu==2.13.*'" in remedy
    assert ("--target FOLDER" in remedy) != has_cann
