"""A training step of an indexer on the card, with the indexer's loss."""

import pytest
import torch
import torch_npu  # noqa: F401
from torch.utils.checkpoint import checkpoint

import ascend_attention as aa


@pytest.mark.parametrize("count", [None, 8])
def test_a_step_under_autocast_checkpointing_and_compile(count):
    def loss(index_query, index_key, weights, query, key):
        with torch.autocast(query.device.type, torch.bfloat16):
            picks = count and aa.lightning_indexer(index_query, index_key, weights, sparse_count=count)[0]
            return aa.indexer_kl_loss(index_query, index_key, weights, query, key, picks, 0.25).sum()

    def gradients(run, device):
        leaves = [each.detach().to(device).requires_grad_() for each in tensors]
        return [each.cpu() for each in torch.autograd.grad(run(*leaves), leaves[:3])]

    torch.manual_seed(0)
    tensors = [torch.randn(1, 20, *shape) / 2 for shape in ((4, 16), (1, 16), (4,), (4, 32), (2, 32))]
    torch.use_deterministic_algorithms(True)
    try:
        eager = gradients(loss, "npu")
        torch.testing.assert_close(eager, gradients(loss, "cpu"), atol=0.02, rtol=0.02)
        for run in (
            lambda *leaves: checkpoint(loss, *leaves, use_reentrant=False),
            torch.compile(loss, fullgraph=True, backend="aot_eager"),
        ):
            torch.testing.assert_close(gradients(run, "npu"), eager, atol=0, rtol=0)
    finally:
        torch.use_deterministic_algorithms(False)
