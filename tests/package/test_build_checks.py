"""The checks that the build and the linter make of the C++ notice a fault."""

import json
import platform
import runpy
import subprocess

import pytest

from support.backends import ROOT

SIMD = runpy.run_path(str(ROOT / ".ci/check_simd_symbols.py"))
SHARED = "inline int twice(int x) { return 2 * x; } int NAME(int x) { return twice(x); }"


@pytest.mark.parametrize(
    ("wide", "plain", "printed"),
    [
        (SHARED, SHARED, "wide.cpp leaks twice(int) to plain.cpp, which is built without -m"),
        (f"static {SHARED}", SHARED, "no SIMD level leaks"),
        ("int start(); int value = start();", SHARED, "wide.cpp has a static initialiser"),
    ],
)
def test_the_simd_check(wide, plain, printed, tmp_path, capsys):
    level = "-mavx2" if platform.machine() == "x86_64" else "-march=armv8.2-a"
    entries = []
    for name, source, flags in (("wide", wide, level), ("plain", plain, "")):
        (tmp_path / f"{name}.cpp").write_text(source.replace("NAME", name))
        command = f"c++ {flags} -c {name}.cpp -o {name}.o"
        subprocess.run(command.split(), cwd=tmp_path, check=True)
        entries.append({"directory": str(tmp_path), "file": f"{name}.cpp", "command": command})
    (tmp_path / "commands.json").write_text(json.dumps(entries))
    assert SIMD["main"](tmp_path / "commands.json") == (0 if printed.startswith("no ") else 1)
    assert printed in capsys.readouterr().out


def test_an_index_that_differs_from_the_op_def_fails_the_build(tmp_path):
    checks = next(ROOT.glob("build/py3-*/index_checks.cpp"), None)
    if checks is None:
        pytest.skip("needs the build folder of ./build.sh")
    header = tmp_path / "op_host/row_quantize/host.h"
    header.parent.mkdir(parents=True)
    header.write_text((ROOT / "op_host/row_quantize/host.h").read_text().replace("kY, kScale", "kScale, kY"))
    folders = [tmp_path, ROOT, ROOT / "op_host/row_quantize", ROOT / "runtime/include"]
    command = ["c++", "-std=c++17", "-fsyntax-only", *(f"-I{each}" for each in folders), checks]
    assert "the OpDef of RowQuantize has y at 0" in subprocess.run(command, capture_output=True, text=True).stderr
