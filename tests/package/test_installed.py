"""The package as a user gets it: an sdist, and a wheel that is installed and run away from the checkout."""

import os
import re
import shutil
import site
import subprocess
import sys
import tarfile
import venv
import zipfile

import pytest

from support.backends import ROOT

pytest.importorskip("build", reason="needs the dev extra")
pytest.importorskip("scikit_build_core", reason="needs the dev extra")

BUILT_FROM = [
    "CMakeLists.txt",
    "README.md",
    "build.sh",
    "pyproject.toml",
    "cmake",
    "npu",
    "op_*",
    "python",
    "runtime",
    "sim",
]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with the sdist, the wheel, and an environment that has it and borrows this one's dependencies.

    The wheel reuses the checkout's objects, which saves minutes. The first two tests show that the sdist's would be
    no different.
    """
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "build", "--no-isolation", "--sdist", "--wheel", "--outdir", folder, ROOT)
    venv.create(folder / "env")
    (wheel,) = folder.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", folder / "env/bin/python", "install", "--no-deps", "--no-index", wheel)
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder


def test_the_sdist_holds_every_file_that_the_builds_read(home):
    found = [path for name in BUILT_FROM for top in ROOT.glob(name) for path in (top, *top.rglob("*"))]
    files = [path for path in found if path.is_file() and "__pycache__" not in path.parts]
    assert ROOT / "op_kernel/common/chip.h" in files
    (sdist,) = home.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        packed = {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive if each.isfile()}
    assert [path for path in files if packed.get(str(path.relative_to(ROOT))) != path.read_bytes()] == []
    assert [name for name in packed if name.startswith(("build/", ".venv/"))] == []


def test_nothing_in_the_wheel_leads_back_to_the_checkout(home):
    (wheel,) = home.glob("*.whl")
    leads_back = re.compile(rb"(?<![\w.$/-])" + re.escape(os.fsencode(ROOT)) + b"/")
    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if leads_back.search(archive.read(name))] == []


def test_one_wheel_serves_every_python_and_torch(home):
    (wheel,) = home.glob("*.whl")
    assert "-py3-none-" in wheel.name
    assert "ascend_attention/py.typed" in zipfile.ZipFile(wheel).namelist()
    for library in (home / "env").rglob("*.so"):
        assert "torch" not in run("readelf", "-d", library)


def test_the_demo_runs_from_the_wheel(home):
    assert run(home / "env/bin/python", "-c", "import ascend_attention as aa; print(aa.__file__)", cwd=home).startswith(
        str(home)
    )
    assert run(home / "env/bin/ascend-attention", "demo", cwd=home).count("matches") == 4


def test_the_simulated_card_runs_from_the_wheel(home, card):
    command = [
        home / "env/bin/ascend-attention",
        "simulate",
        "--",
        home / "env/bin/python",
        ROOT / "examples/eager_npu.py",
    ]
    result = card.start(*command, cwd=home)
    assert "matches the reference" in result.stdout, result.stderr


def test_the_example_operator_builds_against_the_wheel(home):
    example = shutil.copytree(ROOT / "examples/scaled_relu", home / "scaled_relu")
    environment = os.environ | {"XDG_CACHE_HOME": str(home / "cache")}
    assert "matches PyTorch" in run(home / "env/bin/python", example / "run.py", cwd=home, env=environment)
