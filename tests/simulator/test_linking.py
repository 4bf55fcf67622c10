import os
import subprocess
import sys

from support.backends import ROOT


def test_a_folder_loads_first_where_the_linker_keeps_every_library(tmp_path):
    """Clang and some builds of GCC link in that way."""
    compiler = f"{os.environ.get('CXX', 'c++')} -Wl,--no-as-needed"
    program = f"import sys, ascend_attention as aa; print(*aa.build_operators(sys.argv[1], cache={str(tmp_path)!r}))"
    command = [sys.executable, "-c", program, ROOT / "examples/scaled_relu"]
    result = subprocess.run(command, env=os.environ | {"CXX": compiler}, capture_output=True, text=True, check=False)
    assert result.stdout == "ScaledRelu\n", result.stderr
