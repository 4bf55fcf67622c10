"""Kernels for the less common calls of the basic API."""

from pathlib import Path

import pytest
import torch

import ascend_attention as aa

KERNELS = [
    *("atomic", "padded", "loops", "groups", "dump"),
    *("copy", "nibbles", "reduce_all", "saturation"),
    *("quantised", "batched", "nibble_product", "scaled_product", "sparse_product", "strided_load"),
    "pooled_queues",
]


@pytest.fixture(scope="session")
def kernel(tmp_path_factory):
    """Runs a kernel, and returns its output."""
    operator = aa.build_operators(Path(__file__).parent, cache=tmp_path_factory.mktemp("basic_api"))["Probe"]

    def run(soc, name, inputs, shape, dtype, *options, blocks=1):
        out = torch.empty(shape, dtype=dtype)
        *raw, raw_out = (tensor.reshape(-1).view(torch.uint8) for tensor in (*inputs, out))
        attributes = {f"option{index}": int(value) for index, value in enumerate(options)}
        with aa.simulate(soc, auto_sync=False):
            operator(*raw, out=raw_out, kind=KERNELS.index(name), blocks=blocks, **attributes)
        return out

    return run


@pytest.fixture
def pack():
    """Puts the low bits of neighbours into one byte, the first lowest."""

    def packed(values, bits=4):
        groups = values.long().unflatten(-1, (-1, 8 // bits)) & (2**bits - 1)
        return (groups << torch.arange(0, 8, bits)).sum(-1).to(torch.uint8)

    return packed
