"""Ordinary variations give the same result, and bad input an error that names it."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.indexer_kl_loss_grad import with_statistics
from ascend_attention.samples.sparse_flash_attention import LATENT
from ops.indexer_kl_loss.cases import TRAINED, Case, gradients
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same, running_on_cores
from support.variations import ordinary_variations

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)

LENGTHS = [(3, 50), (2, 20)]
GROUPED, MLA = Case(LENGTHS, k=9, key_heads=2, selections=2, sinks=True), Case(LENGTHS, k=9, width=LATENT, sinks=True)
INTEGERS = ["actual_seq_lengths_query", "actual_seq_lengths_kv"]
TENSORS = [*TRAINED, "query", "key", "query_rope", "key_rope", "sparse_indices", "sinks", *INTEGERS]
VARIATIONS = ordinary_variations(TENSORS, INTEGERS)


@pytest.mark.parametrize("variation", VARIATIONS)
def test_variation(variation, backend):
    inputs = MLA.inputs()
    with running_on_cores(backend, 1):
        assert_same(aa.indexer_kl_loss(**inputs | VARIATIONS[variation](inputs)), aa.indexer_kl_loss(**inputs))


def test_16_bit_weights_get_a_gradient_of_their_dtype(backend):
    inputs = GROUPED.inputs()
    weights = inputs["weights"].bfloat16()
    with running_on_cores(backend, 1):
        narrow, wide = (
            gradients(inputs | {"weights": each}, torch.ones(2, 3))[2] for each in (weights, weights.float())
        )
    assert_same(narrow, wide.bfloat16())


@pytest.mark.parametrize(("batch", "rows", "keys", "k"), [(0, 2, 9, 3), (2, 0, 9, None), (2, 3, 0, None), (2, 3, 9, 0)])
def test_zero_sizes(batch, rows, keys, k, backend):
    query, key = torch.ones(batch, rows, 2, 16).half(), torch.ones(batch, keys, 1, 16).half()
    inputs = {"index_query": query, "index_key": key, "weights": query[..., 0], "query": query, "key": key}
    inputs |= {"sparse_indices": None if k is None else torch.zeros(batch, rows, 1, k).int(), "scale_value": 1.0}
    with running_on_cores(backend, 2):
        assert_same(aa.indexer_kl_loss(**inputs), torch.zeros(batch, rows))
        for name, gradient in zip(TRAINED, gradients(inputs, torch.ones(batch, rows)), strict=True):
            assert_same(gradient, torch.zeros_like(inputs[name]))


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("name", TENSORS)
def test_a_spoilt_tensor_is_named(name, spoil, backend):
    inputs, (change, error) = MLA.inputs(), SPOILS[spoil]
    assert_refused(backend, error, name, lambda: aa.indexer_kl_loss(**inputs | {name: change(inputs[name])}))


@pytest.mark.parametrize("name", ["d_loss", *aa.IndexerLossOutput._fields[1:]])
@pytest.mark.parametrize("k", [None, 9])
def test_statistics_of_another_call_are_named(name, k, backend):
    inputs = with_statistics(Case(LENGTHS, k=k).inputs()) | {name: torch.ones(2, 1, 4)}
    assert_refused(
        backend, ValueError, f"^{name} has shape|: {name} has shape", lambda: aa.indexer_kl_loss_grad(**inputs)
    )


def halves(*shape):
    return torch.ones(shape).bfloat16()


STATISTIC = torch.ones(2, 4, 3, 2)
REFUSALS = {
    "layout_kv is 'PA_BSND'; allowed: unpaged": {"layout_kv": "PA_BSND"},
    "index_key has 3 heads; allowed: a divisor of key's 4": {"index_key": halves(2, 50, 3, 16)},
    "index_key has shape .* with the rows of key": {"index_key": halves(2, 49, 2, 16)},
    "index_key has shape .* a head width of 16": {"index_key": halves(2, 50, 2, 32)},
    "index_query has shape .* with the rows of query": {"index_query": halves(2, 4, 6, 16)},
    "index_query has 5 heads and index_key has 2": {"index_query": halves(2, 3, 5, 16)},
    "index_query has 130 heads": {"index_query": halves(2, 3, 130, 16)},
    "index_query has a head width of 24": {"index_query": halves(2, 3, 6, 24)},
    "query has 130 heads for each head of index_key": {"query": halves(2, 3, 260, 32)},
    "sparse_indices has shape": {"sparse_indices": torch.zeros(2, 3, 4, 9).int()},
    "sparse_indices holds 20 for request 1": {"sparse_indices": torch.full((2, 3, 2, 9), 20)},
    "actual_seq_lengths_kv is 51": {"actual_seq_lengths_kv": [51, 20]},
    "scale_value is inf": {"scale_value": torch.inf},
    "softmax_sum is None": {"softmax_max": STATISTIC},
    "softmax_sum has shape": {"softmax_max": STATISTIC, "softmax_sum": STATISTIC[:1]},
    "softmax_max has shape": {"softmax_max": STATISTIC[:1], "softmax_sum": STATISTIC[:1], "sinks": None},
    "sinks is given with softmax_max": {"softmax_max": STATISTIC, "softmax_sum": STATISTIC},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusal(message, backend):
    assert_refused(backend, ValueError, message, lambda: aa.indexer_kl_loss(**GROUPED.inputs() | REFUSALS[message]))
