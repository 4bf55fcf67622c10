"""Attention's backward pass on NPU tensors."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from support.attention_autograd import TRAINING_CASES, assert_near, deterministic_mode
from support.operator_samples import start_compiling_afresh

pytestmark = pytest.mark.parametrize("name", ["MLA", "picked entries"])


def test_the_gradients_are_those_of_the_reference(name):
    case = TRAINING_CASES[name]
    assert_near(case.gradients(device="npu"), case.expected)


def test_autocast_checkpointing_and_compiling_change_no_bit_in_the_deterministic_mode(name):
    case = TRAINING_CASES[name]

    def wrapped(**inputs):
        with torch.autocast("npu", torch.bfloat16):
            return checkpoint(case.operator, use_reentrant=False, **inputs)

    with deterministic_mode(), start_compiling_afresh():
        eager = case.gradients(device="npu")
        compiled = case.gradients(torch.compile(case.operator, fullgraph=True, backend="aot_eager"), device="npu")
        for found in (compiled, case.gradients(wrapped, torch.float32, "npu")):
            torch.testing.assert_close(found, eager, rtol=0, atol=0, check_dtype=False)
