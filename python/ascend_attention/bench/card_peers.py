"""The vendor's operators that do the same job as ours. They run in a process of their own, without our package:
with it, `torch_npu.npu_lightning_indexer` would time our kernel."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ascend_attention.bench.card_timing import cases, microseconds
from ascend_attention.bench.harness import Settings
from ascend_attention.bench.mirror import require_card
from ascend_attention.bench.suites import SUITES
from ascend_attention.bench.vendor import Vendor
from ascend_attention.samples.record import Inputs
from ascend_attention_tools import packages

PEERS: dict[str, Vendor] = {name: suite.VENDOR for name, suite in SUITES.items() if hasattr(suite, "VENDOR")}


def _time_here(name: str, arguments: Inputs, settings: Settings) -> float | str:
    function, prepare = PEERS[name]
    try:
        return microseconds(prepare(getattr(sys.modules["torch_npu"], function), arguments), settings)
    except (RuntimeError, AttributeError) as error:
        return " ".join(str(error).split())


def measure(names: Sequence[str], settings: Settings) -> dict[str, list[float | str]]:
    """For each case of each operator that has a peer: its time in microseconds, or why there is none."""
    if not (names := [name for name in names if name in PEERS]):
        return {}
    entries = os.environ.get(packages.PATH_VARIABLE, "").split(":")
    others = ":".join(entry for entry in entries if not packages.is_ours(Path(entry)))
    # Without the task queue, an operator that fails does not take the later ones with it.
    environment = os.environ | {packages.PATH_VARIABLE: others, "TASK_QUEUE_ENABLE": "0"}
    with tempfile.NamedTemporaryFile("r") as answer:
        command = [sys.executable, "-m", __name__, json.dumps([names, settings, answer.name])]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
        if not (written := answer.read()):
            raise RuntimeError(
                f"timing the vendor's operators failed with status {result.returncode}:\n{result.stderr}"
            )
    return dict(json.loads(written))


def _main(names: Sequence[str], settings: Sequence[Any], answer: str) -> None:
    require_card()
    asked = Settings(*settings)
    times = {name: [_time_here(name, arguments, asked) for *_, arguments in cases(name, asked.quick)] for name in names}
    Path(answer).write_text(json.dumps(times))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
