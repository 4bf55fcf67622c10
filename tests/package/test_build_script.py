"""`./build.sh npu` as far as it goes without CANN: its arguments, its errors, and what it asks CANN to build."""

import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from ascend_attention.runtime import package
from support.backends import ROOT, SOCS

CMAKE_FOLDER = "compiler/tikcpp/ascendc_kernel_cmake"


class Project:
    def __init__(self, folder):
        self.home, self.root, self.toolkit = folder, folder.resolve() / "project", folder / "cann"
        for name in ("cmake", "npu", "op_api", "op_def", "op_host", "op_kernel"):
            shutil.copytree(ROOT / name, self.root / name)
        shutil.copy(ROOT / "build.sh", self.root)
        (self.toolkit / CMAKE_FOLDER / "fwk_modules").mkdir(parents=True)
        (self.toolkit / CMAKE_FOLDER / "fwk_modules/func.cmake").write_text("# npu_op_package")
        self.set_version("9.1.0")
        recorder = Path(__file__).with_name("recording_toolkit.cmake")
        shutil.copy(recorder, self.toolkit / CMAKE_FOLDER / "asc-config.cmake")

    def set_version(self, version):
        (self.toolkit / "compiler/version.info").write_text(f"Version={version}\nversion_dir=cann\n")

    def build(self, *arguments, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": self.home, "ASCEND_HOME_PATH": self.toolkit}
        environment |= {"KERNEL_COMPILER": "true", **variables}
        command = [self.root / "build.sh", "npu", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def calls(self, *arguments):
        result = self.build(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        assert f"{self.root}/build/npu/custom_opp.run --install-path" in result.stdout
        found = defaultdict(list)
        for line in (self.root / "build/npu/calls.txt").read_text().splitlines():
            name, *values = line.split(";")
            found[name].append(values)
        return found


@pytest.fixture
def project(tmp_path):
    if not (shutil.which("cmake") and shutil.which("make")):
        pytest.skip("needs cmake and make")
    return Project(tmp_path)


def kernels(calls):
    return {each[2]: f"{each[4]}/{each[6]}" for each in calls["npu_op_kernel_sources"] if each[1] == "OP_TYPE"}


def test_by_default_every_operator_is_built_for_every_chip(project):
    calls = project.calls()
    assert sorted(calls["chips"][0]) == sorted(SOCS)
    assert calls["npu_op_package"][0][:3] == ["ascend_attention", "TYPE", "RUN"]
    assert kernels(calls).keys() == package.library().definitions.keys()
    assert all((project.root / "op_kernel" / file).is_file() for file in kernels(calls).values())
    host = {str(file) for pattern in ("op_def/*.cpp", "op_host/**/*.cpp") for file in project.root.glob(pattern)}
    libraries = {kind: set(sources) for _, kind, *sources in calls["npu_op_library"]}
    assert host == libraries["TILING"] and host < libraries["GRAPH"] and host < set(calls["npu_op_code_gen"][0])
    added = {name for each in calls["npu_op_package_add"] for name in each[2:]}
    assert added == {each[0] for each in calls["npu_op_library"] + calls["npu_op_kernel_library"]}


def test_a_subset_registers_nothing_else_and_leaves_nothing_of_an_earlier_build(project):
    (project.root / "build/npu").mkdir(parents=True)
    (project.root / "build/npu/a_stale.run").touch()
    calls = project.calls("--ops", "W8a8Linear,row_quantize", "row_quantize", "--soc=Ascend910B3", "--jobs", "1")
    assert calls["chips"] == [["ascend910b"]]
    assert kernels(calls).keys() == {"W8a8Linear", "RowQuantize"}
    definitions = [Path(each).stem for each in calls["npu_op_code_gen"][0] if "/op_def/" in each]
    assert definitions == ["row_quantize", "w8a8_linear"]


def test_the_kernels_options(project):
    everywhere, before_the_950 = (" ".join(each[1:]) for each in project.calls()["npu_op_kernel_options"])
    assert everywhere.startswith("ALL OPTIONS --cce-auto-sync=off")
    assert "-mllvm -cce-aicore-hoist-movemask=false -mllvm -cce-vf-remove-membar=false" in everywhere
    assert before_the_950 == "ALL COMPUTE_UNIT Ascend910B1 Ascend910_9391 OPTIONS -mllvm -cce-aicore-jump-expand=true"


@pytest.mark.parametrize("operator", ["lightning_indexer", "row_quantize"])
def test_a_file_of_op_api_is_built_with_its_operator_only(operator, project):
    (sources,) = (each[2:] for each in project.calls("--ops", operator)["npu_op_library"] if each[1] == "ACLNN")
    assert (str(project.root / "op_api/lightning_indexer.cpp") in sources) == (operator == "lightning_indexer")


@pytest.mark.parametrize(
    ("version", "arguments", "status", "message"),
    [
        ("8.5.0", ["--soc", "ascend910b"], 1, "is CANN 8.5.0: install the CANN toolkit 9.0 or later"),
        ("9.0.0-beta.2", [], 1, "ascend950 needs 9.1: upgrade, or pass --soc ascend910b,ascend910_93"),
        ("9.0.0", ["--soc", "ascend910b"], 0, ""),
        ("10.0.0", [], 0, ""),
        ("", [], 0, "does not say its version"),
    ],
)
def test_the_toolkits_version(version, arguments, status, message, project):
    project.set_version(version)
    result = project.build(*arguments)
    assert result.returncode == status and message in result.stderr
    assert (project.root / "build").exists() == (status == 0)


def test_a_new_op_def_needs_no_edit(project):
    (project.root / "op_def/my_norm.cpp").write_text("OP_ADD(MyNorm);\n")
    assert kernels(project.calls())["MyNorm"] == "my_norm/my_norm.cpp"


def test_a_failed_kernel_fails_the_build(project):
    result = project.build(KERNEL_COMPILER="false")
    assert result.returncode != 0 and "binary" in result.stderr
    assert not list(project.root.glob("build/npu/*.run"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--soc", "ascend310p"], "--soc is 'ascend310p'; allowed: ascend910b ascend910_93 ascend950"),
        (["--ops", "row_quantize,softmax"], "--ops is 'softmax'; allowed: "),
        (["--ops", "*"], "--ops is '*'"),
        (["--ops", "--soc", "ascend950"], "--ops needs a value"),
        (["--soc="], "--soc needs a value"),
        (["--jobs", "0"], "--jobs is '0'"),
        (["--chip"], "unknown option '--chip'"),
        (["row_quantize"], "'row_quantize' belongs to no option"),
    ],
)
def test_bad_arguments(project, arguments, message):
    result = project.build(*arguments)
    assert result.returncode == 2 and message in result.stderr
    assert not (project.root / "build").exists()


def test_without_a_toolkit_it_says_what_to_install_or_source(project):
    def message(**variables):
        result = project.build(**variables)
        assert result.returncode == 1 and result.stdout == ""
        assert not (project.root / "build").exists() and not (project.root / ".venv").exists()
        return result.stderr

    assert "set_env.sh" in message(ASCEND_HOME_PATH="")
    assert "install the CANN toolkit 9.0 or later" in message(ASCEND_HOME_PATH=project.home)
    script = project.home / "Ascend/cann/set_env.sh"
    script.parent.mkdir(parents=True)
    script.touch()
    assert f"run 'source {script}'" in message(ASCEND_HOME_PATH="")


def test_a_path_that_cann_cannot_build_in_is_refused(project):
    project.root = project.root.rename(project.home / "my project")
    assert "use a path without spaces" in project.build().stderr
