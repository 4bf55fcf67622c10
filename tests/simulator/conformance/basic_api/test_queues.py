"""Which flags a vector core's queues take."""

import pytest
import torch

import ascend_attention as aa

X = torch.arange(64.0)


def test_a_pool_leaves_no_flag_behind(kernel, generation):
    assert torch.equal(kernel(generation, "pooled_queues", [X], X.shape, X.dtype), -X)


def test_only_the_910bs_queues_take_the_kernels_event_ids(kernel):
    assert torch.equal(kernel("ascend950", "pooled_queues", [X], X.shape, X.dtype, True), -X)
    with pytest.raises(aa.SimulatorError, match="flag 0 from MTE3 to vector is set twice"):
        kernel("ascend910b", "pooled_queues", [X], X.shape, X.dtype, True)
