"""The benchmark of `w8a8_linear`, with int8 output."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import reference, w8a8_linear
from ascend_attention.bench import linear_peer
from ascend_attention.bench.harness import Settings, Table
from ascend_attention.bench.int8_tables import Contest, against_peers, by_level
from ascend_attention.bench.vendor import Vendor, VendorCall
from ascend_attention.samples.record import Inputs
from ascend_attention.workloads import linear_inputs

_FULL = [(1024, 768, 768), (1, 768, 768), (1, 4096, 4096)]
_QUICK = [(40, 128, 96), (1, 128, 96)]
# The peers round ties differently. Ours must be exact.
_PEER_TOLERANCE = 0.002


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    contests = [_contest(*shape) for shape in (_QUICK if settings.quick else _FULL)]
    yield against_peers("w8a8_linear with int8 output, rows x inputs x outputs", contests, settings.repeats)
    yield by_level(contests[:1], settings.repeats)


def _contest(rows: int, in_features: int, out_features: int) -> Contest:
    inputs = linear_inputs(rows=rows, in_features=in_features, out_features=out_features)
    bias = inputs["bias"].float() * inputs["beta"]

    def peer(product: linear_peer.Product) -> torch.Tensor:
        return linear_peer.round_to_int8(linear_peer.linear(product, inputs["x"], inputs["alpha"], bias))

    peers = {
        name: [partial(peer, ways[i]) for i in linear_peer.contenders(ways, inputs["x"])]
        for name, ways in linear_peer.products(inputs["weight"], rows).items()
    }
    return Contest(
        f"{rows} x {in_features} x {out_features}",
        partial(w8a8_linear, **inputs),
        peers,
        expected=reference.w8a8_linear(**inputs),
        tolerance=0,
        peer_tolerance=_PEER_TOLERANCE,
        operations=2 * rows * in_features * out_features,
        bytes_read=(rows + out_features) * in_features,
    )


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    alpha = arguments["alpha"]
    bias = (arguments["bias"].float() * arguments["beta"] / alpha).round().int().to("npu")
    # An fp32 scale would be converted anew in every timed call.
    scale = sys.modules["torch_npu"].npu_trans_quant_param(torch.tensor([alpha]).to("npu"))
    return partial(peer, arguments["x"].to("npu"), arguments["weight"].to("npu").t(), scale, bias=bias)


VENDOR = Vendor("npu_quant_matmul", _vendor_call)
