"""The loss in a training step: under autocast, checkpointing, torch.compile and deterministic mode."""

import contextlib

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import ascend_attention as aa
from support.backends import EACH_KIND, SOCS, assert_same, running_on_cores

pytestmark = [pytest.mark.parametrize("backend", EACH_KIND), pytest.mark.parametrize("count", [None, 8])]


@contextlib.contextmanager
def deterministic_mode():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


class Layer(torch.nn.Module):
    """An indexer of 4 heads beside an attention of 4 heads on 2 key heads."""

    def __init__(self, count):
        super().__init__()
        torch.manual_seed(0)
        self.indexer, self.attention, self.count = torch.nn.Linear(32, 84), torch.nn.Linear(32, 96), count
        self.hidden = torch.randn(2, 24, 32)

    def forward(self, hidden):
        with torch.autocast("cpu", torch.bfloat16):
            *index, weights = self.indexer(hidden).split([64, 16, 4], -1)
            # In fp32, as a norm or a rope would leave them.
            index_query, index_key, query, key = (
                each.unflatten(-1, (-1, 16)).float() for each in (*index, *self.attention(hidden).split([64, 32], -1))
            )
            picks = self.count and aa.lightning_indexer(index_query, index_key, weights, sparse_count=self.count)[0]
            return aa.indexer_kl_loss(index_query, index_key, weights, query, key, picks, 1.0)

    def gradient(self, run):
        self.zero_grad()
        run(self.hidden).mean().backward()
        assert self.attention.weight.grad is None or not self.attention.weight.grad.any()
        return self.indexer.weight.grad


def test_checkpointing_and_compiling_change_no_bit(count, backend):
    layer = Layer(count)
    torch.compiler.reset()
    with running_on_cores(backend, 2), deterministic_mode():
        eager = layer.gradient(layer)
        assert eager.abs().min() > 0
        assert_same(layer.gradient(lambda hidden: checkpoint(layer, hidden, use_reentrant=False)), eager)
        assert_same(layer.gradient(torch.compile(layer, fullgraph=True, backend="aot_eager")), eager)


def test_deterministic_mode_does_not_depend_on_the_cores_pace(count, backend):
    def d_index_key(**figures):
        leaf = inputs[1].clone().requires_grad_()
        pace = (
            aa.simulate(backend, figures={"cube_cores": 3, **figures})
            if backend in SOCS
            else running_on_cores(backend, 3)
        )
        with pace, deterministic_mode():
            aa.indexer_kl_loss(inputs[0], leaf, *inputs[2:], picks, 1.0, sparse_mode=0).backward(d_loss)
        return leaf.grad

    # The first row's gradient cancels the last's, which leaves only what the order of the additions has rounded off.
    generator = torch.Generator().manual_seed(0)
    query, key = (torch.randn(1, rows, 1, 16, generator=generator).bfloat16() for rows in (1, 8))
    inputs = [query.repeat(1, 96, 1, 1), key, torch.ones(1, 96, 1), -query.repeat(1, 96, 1, 1), key]
    picks = count and torch.arange(count).expand(1, 96, 1, -1)
    d_loss = torch.randn(1, 48, generator=generator).mul(8).exp()
    d_loss = torch.cat([d_loss, -d_loss.flip(1)], 1)
    first = d_index_key()
    for figures in ({"cross_core_cycles": 5000}, {"hbm_latency": 9000, "l2_to_ub_rate": 3}):
        assert_same(d_index_key(**figures), first)


def test_the_loss_falls(count, backend):
    layer = Layer(count)
    optimizer = torch.optim.Adam(layer.indexer.parameters(), 0.01)
    with running_on_cores(backend, 2):
        before = layer(layer.hidden).mean()
        for _ in range(6):
            layer.gradient(layer)
            optimizer.step()
        assert layer(layer.hidden).mean() < 0.8 * before
