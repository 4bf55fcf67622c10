from pathlib import Path

import pytest
import torch

import ascend_attention as aa

ROOT = Path(__file__).resolve().parent.parent
SOCS = ["ascend910b", "ascend910_93", "ascend950"]
BACKENDS = [*aa.cpu.simd_levels(), *SOCS]
# One of each kind, for tests of what does not depend on the level or the chip.
EACH_KIND = [aa.cpu.simd_levels()[-1], SOCS[0]]


def running_on(backend):
    return aa.simulate(backend) if backend in SOCS else aa.cpu.use_simd(backend)


def assert_same(actual, expected):
    """Exact equality. A failure gives the row, the position and both values."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if not torch.equal(actual, expected):
        at = tuple((actual != expected).nonzero()[0].tolist())
        pytest.fail(f"row {at[:-1]}, position {at[-1]}: got {actual[at].item()}, expected {expected[at].item()}")
