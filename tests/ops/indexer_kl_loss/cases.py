"""The table of indexer_kl_loss cases that drives every backend, in both directions."""

import functools

import torch

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.reference.indexer_loss_bounds import gradient_bounds, loss_bounds
from ascend_attention.samples import indexer_kl_loss as samples
from ascend_attention.samples.batches import DENSE
from ascend_attention.samples.indexer_kl_loss import PACKED
from ascend_attention.samples.indexer_kl_loss_grad import with_statistics
from ascend_attention.samples.record import FP16
from ascend_attention.samples.sparse_flash_attention import LATENT

TRAINED = ("index_query", "index_key", "weights")


def gradients(inputs, d_loss, loss_function=aa.indexer_kl_loss, dtype=None):
    leaves = {name: inputs[name].detach().to(dtype).requires_grad_() for name in TRAINED}
    loss = loss_function(**inputs | leaves)
    return torch.autograd.grad(loss, list(leaves.values()), d_loss.to(loss.dtype), materialize_grads=True)


class Case(samples.Case):
    """The gradients are held against float64 autograd on the reference."""

    @functools.cached_property
    def expected(self):
        with use_threads(1):
            inputs = self.inputs()
            backward = with_statistics(inputs)
            exact = gradients(inputs, backward["d_loss"].nan_to_num(), aa.reference.indexer_kl_loss, torch.float64)
            return inputs, backward, loss_bounds(inputs | {"return_statistics": True}), gradient_bounds(backward, exact)

    def check_loss(self, loss_function=aa.indexer_kl_loss):
        inputs, _, bounds, _ = self.expected
        results = loss_function(**inputs, return_statistics=True)
        mismatch = bounds.mismatch(results)
        assert mismatch is None, mismatch
        return results

    def check_gradients(self, gradient_function=aa.indexer_kl_loss_grad, **changes):
        _, backward, _, bounds = self.expected
        mismatch = bounds.mismatch(gradient_function(**backward | changes))
        assert mismatch is None, mismatch

    def check(self):
        _, *statistics = self.check_loss()
        self.check_gradients(**dict(zip(aa.IndexerLossOutput._fields[1:], statistics, strict=True)))


RAGGED = [(3, 300), (0, 40), (1, 600), (2, 0), (5, 3), (2, 129)]
SHORT = [(3, 300), (2, 33)]
WINDOW = {"sparse_mode": 0, "pre_tokens": 70, "next_tokens": 3}
BOTH = {
    "one key": functools.partial(Case, [(1, 1)], group=1, index_heads=1),
    **{
        f"ragged {layouts[0]}": functools.partial(Case, RAGGED, layouts, key_heads=2, spare_rows=2)
        for layouts in (DENSE, PACKED)
    },
    "a selection for each key head": functools.partial(Case, RAGGED, selections=3, group=3, width=64, dtype=FP16),
    "two key heads for each selection": functools.partial(Case, SHORT, PACKED, selections=2, key_heads=2, sinks=True),
    "one head for each key head": functools.partial(Case, [(19, 140)], key_heads=5, group=1, width=192),
    "the most key heads": functools.partial(Case, [(3, 20)], key_heads=128, group=1, width=16, index_heads=64),
    "MLA": functools.partial(Case, SHORT, width=LATENT, group=16, index_heads=64, index_width=128),
    "MLA of 128 heads without rope": functools.partial(Case, [(3, 70)], width=LATENT, rope=False, group=128),
    "odd heads and widths": functools.partial(Case, SHORT, group=13, width=144, index_heads=43, index_width=208),
    "a window": functools.partial(Case, [(40, 400), (9, 4)], options=WINDOW, dtype=FP16),
    "sinks": functools.partial(Case, RAGGED, sinks=True, group=9, spare_rows=1),
    "attention's statistics": functools.partial(Case, SHORT, key_heads=2, sinks=True, knows_softmax=True),
    "like a model": functools.partial(Case, SHORT, like_a_model=True, group=8, width=64, index_heads=8, spread=1),
    "nearly one-hot": functools.partial(Case, SHORT, spread=30),
}
CASES = {
    **{f"{name}, picks": make(k=270) for name, make in BOTH.items()},
    **{f"{name}, dense": make(k=None) for name, make in BOTH.items()},
    "a whole prompt": Case([(90, 90)], k=None, index_heads=40),
    "few picks for many rows": Case([(90, 90)], k=3, index_heads=1),
    "more logits than a thread keeps": Case([(1, 8300)], k=None, group=128, width=16),
}
