"""What `build.sh` asks pip for. Its environments get a pip that only records its arguments."""

import os
import shutil
import subprocess
import sys

import pytest

from support.backends import ROOT

# Makes an environment whose python is real, and whose pip and ascend-attention are not.
PYTHON = f"""#!/bin/sh
[ "$2" = venv ] || exec {sys.executable} -S "$@"
{sys.executable} -m venv --without-pip "$3"
cp pip "$3/bin/"
cp pip "$3/bin/ascend-attention"
"""
PIP = """#!/bin/sh
[ "$1" = index ] && echo "Available versions: $OFFERED" && exit
echo "$(basename "$0") $*" >>calls.txt
"""


@pytest.fixture
def project(tmp_path):
    tomli = pytest.importorskip("tomli", reason="needs the build tools of build.sh")
    for name in ("build.sh", "pyproject.toml", "CMakeLists.txt"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("cmake", "op_def", "sim", "python", "runtime"):
        (tmp_path / name).mkdir()
    (tmp_path / "owner").mkdir()
    settings = tomli.loads((ROOT / "pyproject.toml").read_text())
    (tmp_path / "owner/tomli.py").write_text(f"def load(file): return {settings!r}")
    for name, text in (("interpreter", PYTHON), ("pip", PIP)):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "pytest.py").write_text("import sys; print('pytest in', sys.prefix)")
    return tmp_path


def build(project, *arguments, owned=(), offered=""):
    for name, version in owned:
        (folder := project / f"owner/{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    variables = {"PYTHON": project / "interpreter", "PYTHONPATH": project / "owner", "OFFERED": offered}
    command, environment = [project / "build.sh", *arguments], {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, env=environment, cwd=project, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("command", ["test --device npu", "bench --device=npu", "doctor"])
def test_a_cards_owner_keeps_their_torch_and_torch_npu(command, project):
    result = build(project, *command.split(), owned=[("torch", "2.7.1+cpu"), ("torch_npu", "2.7.1")])
    assert result.returncode == 0, result.stderr
    (environment,) = project.glob("build/card-env-*")
    (borrowed,) = environment.glob("lib/*/site-packages/owner.pth")
    assert str(project / "owner") in borrowed.read_text().splitlines()
    calls = (project / "calls.txt").read_text()
    assert "pip install torch==2.7.1+cpu -r" in calls and "2.13" not in calls and "torch_npu" not in calls
    assert f"pytest in {environment}" in result.stdout or f"ascend-attention {command}" in calls
    assert not (project / ".venv").exists()


def test_without_the_owners_torch_npu_nothing_is_installed(project):
    result = build(project, "test", "--device", "npu", owned=[("torch", "2.7.1")])
    assert result.returncode == 1 and "lacks torch or torch_npu: activate the environment" in result.stderr
    assert not (project / "build").exists()


@pytest.mark.parametrize(
    ("offered", "warns"),
    [("2.14.0, 2.13.0, 2.12.0+cpu", True), ("2.13.0+cu130, 2.13.0+cpu", True), ("2.14.0, 2.13.0+cpu, 2.13.0", False)],
)
def test_a_cuda_build_is_announced_before_anything_is_installed(offered, warns, project):
    result = build(project, "install", offered=offered)
    assert result.returncode == 0, result.stderr
    first = result.stderr.splitlines()[0]
    assert ("a CUDA build of several GB" in first and "PIP_EXTRA_INDEX_URL" in first) == warns
    requirements = (project / ".venv/torch-dev-models.txt").read_text()
    assert "pytest>=8" in requirements and "ascend-attention" not in requirements
