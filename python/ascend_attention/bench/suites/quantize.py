"""The benchmark of `quantize`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import quantize
from ascend_attention.bench.harness import DisagreementError, Row, Settings, Table
from ascend_attention.bench.int8_tables import BANDWIDTH, OF_MEMORY, peer_columns, time_beside_memory
from ascend_attention.bench.vendor import Vendor, VendorCall
from ascend_attention.samples.record import DTYPES, INT8, Inputs

_CASTS = [("fp32", "int8"), ("fp16", "int8"), ("bf16", "int8"), ("fp32", "fp8"), ("bf16", "fp8")]
_FULL = [(12288, 64), (1024, 4096)]
_QUICK = [(48, 64)]


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    rows: list[Row] = []
    for shape in _QUICK if settings.quick else _FULL:
        for source, target in _CASTS:
            case = f"{shape[0]} x {shape[1]}, {source} to {target}"
            x = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(DTYPES[source])
            ours, peer = (
                partial(quantize, x, DTYPES[target]),
                partial(torch_quantize, x, torch.empty(shape), DTYPES[target]),
            )
            if not all(map(torch.equal, ours(), peer())):
                raise DisagreementError(f"{case}: ours and PyTorch quantise differently")
            candidates: dict[str, Callable[[], object]] = {"ours": ours, "eager": peer}
            written = sum(each.nbytes for each in ours())
            rows.append({"case": case, **time_beside_memory(candidates, settings.repeats, x.nbytes, written)})
    yield Table("peers", "quantize, rows x width", [*peer_columns(["eager"]), BANDWIDTH, OF_MEMORY], rows)


def torch_quantize(x: torch.Tensor, work: torch.Tensor, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """Works in a reused fp32 buffer."""
    floats = x if x.dtype == torch.float32 else work.copy_(x)
    scale = torch.maximum(floats.amax(-1), -floats.amin(-1)) / (127 if dtype == INT8 else 448)
    torch.div(floats, scale.clamp(min=torch.finfo(torch.float32).tiny)[..., None], out=work)
    return (work.round_() if dtype == INT8 else work).to(dtype), scale


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    return partial(peer, arguments["x"].to("npu"))


VENDOR = Vendor("npu_dynamic_quant", _vendor_call)
