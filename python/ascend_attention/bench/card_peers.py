"""The vendor's operators that do the same job as ours. They run in a process of their own, without our package:
with it, `torch_npu.npu_lightning_indexer` would time our kernel."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ascend_attention.bench.card_timing import cases, microseconds
from ascend_attention.bench.harness import Settings
from ascend_attention.runtime.mirror import Mirror, require_card
from ascend_attention_tools import packages

Arguments = dict[str, Any]
Call = Callable[[], object]


def _same_arguments(peer: Any, arguments: Arguments) -> Call:
    return partial(peer, **Mirror(arguments).arguments)


def _indexer(peer: Any, arguments: Arguments) -> Call:
    if (package := packages.our_package()) and packages.offers(package, "LightningIndexer"):
        raise RuntimeError(f"{package} is installed into the toolkit and hides it: install with --install-path")
    return _same_arguments(peer, arguments)


def _quantized_indexer(peer: Any, arguments: Arguments) -> Call:
    return _same_arguments(peer, {"query_quant_mode": 0, "key_quant_mode": 0} | arguments)


def _fp16_attention(peer: Any, arguments: Arguments) -> Call:
    query, key, value = (
        (arguments[name] * arguments[f"{name}_scale"][..., None]).half().to("npu") for name in ("query", "key", "value")
    )
    heads = {"num_heads": query.shape[2], "num_key_value_heads": key.shape[2]}
    return partial(peer, query, key, value, scale=query.shape[3] ** -0.5, input_layout="BSND", **heads)


def _linear(peer: Any, arguments: Arguments) -> Call:
    alpha = arguments["alpha"]
    bias = (arguments["bias"].float() * arguments["beta"] / alpha).round().int().to("npu")
    # An fp32 scale would be converted anew in every timed call.
    scale = sys.modules["torch_npu"].npu_trans_quant_param(torch.tensor([alpha]).to("npu"))
    return partial(peer, arguments["x"].to("npu"), arguments["weight"].to("npu").t(), scale, bias=bias)


def _quantize(peer: Any, arguments: Arguments) -> Call:
    return partial(peer, arguments["x"].to("npu"))


def _scatter(peer: Any, arguments: Arguments) -> Call:
    slots = arguments["indices"].reshape(-1, 1).to("npu")
    rows = arguments["rows"].reshape(len(slots), -1).to("npu")
    cache = arguments["dst"].reshape(-1, rows.shape[1]).to("npu")
    return lambda: peer(cache, slots, rows.to(cache.dtype))


# For each of our operators: the function of torch_npu, and how our arguments become a call of it.
PEERS: dict[str, tuple[str, Callable[[Any, Arguments], Call]]] = {
    "lightning_indexer": ("npu_lightning_indexer", _indexer),
    "quant_lightning_indexer": ("npu_quant_lightning_indexer", _quantized_indexer),
    "sparse_flash_attention": ("npu_sparse_flash_attention", _same_arguments),
    "int8_attention": ("npu_fused_infer_attention_score", _fp16_attention),
    "w8a8_linear": ("npu_quant_matmul", _linear),
    "quantize": ("npu_dynamic_quant", _quantize),
    "set_rows": ("npu_scatter_nd_update_", _scatter),
}


def _time_here(name: str, arguments: Arguments, settings: Settings) -> float | str:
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
