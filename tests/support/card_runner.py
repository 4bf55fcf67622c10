"""Runs scripts with the real torch_npu on the simulated card. Importing torch_npu here would break the other tests."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from support.backends import ROOT

TOOL = [sys.executable, "-m", "ascend_attention_tools"]


class Card:
    """`./build.sh test` puts torch_npu into .venv/torch_npu. ASCEND_ATTENTION_TORCH_NPU names another folder."""

    def __init__(self):
        self.folder = Path(os.environ.get("ASCEND_ATTENTION_TORCH_NPU") or Path(sys.prefix, "torch_npu"))
        if not (self.folder / "torch_npu").is_dir() and find_spec("torch_npu") is None:
            pytest.skip(f"needs torch_npu in {self.folder}, where `./build.sh test` puts it")
        if torch.version.cuda is not None:
            pytest.skip("torch_npu needs the CPU build of torch, and this one is for CUDA")

    def start(self, *command, env=None, **options):
        """Run any command where it can import torch_npu and the tests' helpers, and return the finished process."""
        environment = os.environ | {"PYTHONPATH": f"{self.folder}:{ROOT / 'tests'}"}
        environment.pop("TORCH_DEVICE_BACKEND_AUTOLOAD", None)
        environment |= env or {}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False, **options)

    def python(self, *arguments, soc="ascend910b", flags=(), **options):
        """Run Python on the simulated card, and return what it prints. It must succeed."""
        result = self.start(*TOOL, "simulate", "--soc", soc, *flags, "--", sys.executable, *arguments, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
