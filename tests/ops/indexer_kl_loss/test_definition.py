"""Results that can be worked out by hand, or in a few lines of PyTorch."""

import math

import pytest
import torch
from torch.testing import assert_close

import ascend_attention as aa
from ops.indexer_kl_loss.cases import CASES, TRAINED, Case, gradients
from support.backends import EACH_KIND, assert_same, running_on_cores, scratch_bytes

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)


@pytest.fixture(autouse=True)
def on_the_backend(backend):
    with running_on_cores(backend, 2):
        yield


def one_row(logits, scores, picks, **options):
    """The last of the keys' positions, with these logits for each head and these positive scores."""
    heads, keys = len(logits), len(scores)
    key, index_key = torch.zeros(2, 1, keys, 1, 16).half()
    key[0, :, 0, :heads], index_key[0, :, 0, 0] = torch.tensor(logits).T, torch.tensor(scores)
    query, index_query = (torch.eye(16).half()[None, None, :count] for count in (heads, 1))
    return options | {
        **{"index_query": index_query, "index_key": index_key, "weights": torch.full((1, 1, 1), math.log(2))},
        **{"query": query, "key": key, "scale_value": math.log(2)},
        "sparse_indices": None if picks is None else torch.tensor([[[picks]]]),
    }


def divergence(wanted, predicted):
    return sum(p * math.log(p / q) for p, q in zip(wanted, predicted, strict=True))


@pytest.mark.parametrize("loss_function", [aa.indexer_kl_loss, aa.reference.indexer_kl_loss])
@pytest.mark.parametrize(
    ("picks", "options", "wanted", "predicted"),
    [
        (None, {}, [3 / 8, 2 / 8, 3 / 8], [1 / 7, 2 / 7, 4 / 7]),
        ([2, -1, 0], {}, [1 / 2, 1 / 2], [4 / 5, 1 / 5]),
        ([0, 0, 1], {}, [11 / 30, 11 / 30, 8 / 30], [1 / 4, 1 / 4, 2 / 4]),
        ([0, 1, 2], {"pre_tokens": 1}, [5 / 12, 7 / 12], [1 / 3, 2 / 3]),
        # The sink takes half of the first head, which so counts half.
        (None, {"sinks": torch.tensor([math.log(4), -math.inf])}, [1 / 3, 1 / 4, 5 / 12], [1 / 7, 2 / 7, 4 / 7]),
    ],
)
def test_the_loss_and_its_slope(picks, options, wanted, predicted, loss_function):
    inputs = one_row([[1, 0, 0], [0, 0, 1]], [1, 2, 3], picks, **options)
    assert loss_function(**inputs).item() == pytest.approx(divergence(wanted, predicted), abs=1e-5)
    seen = [at for at in picks or range(3) if at >= 2 - options.get("pre_tokens", 2)]
    slopes = (torch.tensor(predicted) - torch.tensor(wanted)) * math.log(2)
    d_index_key = gradients(inputs, torch.ones(1, 1), loss_function)[1][0, :, 0, 0]
    assert_close(d_index_key.float(), torch.zeros(3).index_add(0, torch.tensor(seen), slopes), atol=5e-4, rtol=0)


@pytest.mark.parametrize(
    ("picks", "options"), [([-1, -1], {}), ([0], {"pre_tokens": 0}), (None, {"sinks": torch.tensor([200.0])})]
)
def test_a_row_without_attention_on_any_key_has_no_loss_and_no_gradient(picks, options):
    inputs = one_row([[1, 0]], [1, 2], picks, **options)
    assert aa.indexer_kl_loss(**inputs).item() == 0
    assert not any(each.any() for each in gradients(inputs, torch.tensor([[torch.nan]])))


def test_a_key_that_no_row_picks_may_be_nan():
    clean, spoilt = (one_row([[1, value, 0]], [1, value, 3], [2, -1, 0]) for value in (0, torch.nan))
    assert_same(aa.indexer_kl_loss(**spoilt), aa.indexer_kl_loss(**clean))
    for actual, expected in zip(*(gradients(each, torch.ones(1, 1)) for each in (spoilt, clean)), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("name", ["key", "index_key"])
def test_a_nan_shows_in_the_rows_that_see_it(name):
    inputs = Case([(6, 70)], k=None).inputs()
    inputs[name][0, 67] = torch.nan
    assert aa.indexer_kl_loss(**inputs).isnan().tolist() == [[False] * 3 + [True] * 3]
    assert all(each.isnan().any() for each in gradients(inputs, torch.ones(1, 6)))


def test_an_infinite_gradient_arrives_where_a_loss_scaler_looks():
    inputs = one_row([[1, 0]], [1, 2], None)
    assert not any(each.isfinite().all() for each in gradients(inputs, torch.tensor([[torch.inf]])))


def test_attentions_own_statistics_change_nothing():
    inputs = CASES["sinks, picks"].inputs()
    attention = {name: each for name, each in inputs.items() if name not in TRAINED}
    _, maxima, sums = aa.sparse_flash_attention(**attention, value=inputs["key"], return_softmax_lse=True)
    with_statistics = aa.indexer_kl_loss(**inputs | {"sinks": None, "softmax_max": maxima, "softmax_sum": sums})
    assert_close(with_statistics, aa.indexer_kl_loss(**inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("k", [None, 40])
def test_scratch_does_not_grow_with_the_rows(k, backend):
    def both_directions(rows):
        inputs = Case([(rows, 70)], k=k, group=64, width=16).inputs()
        _, *statistics = aa.indexer_kl_loss(**inputs, return_statistics=True)
        backward = inputs | dict(zip(aa.IndexerLossOutput._fields[1:], statistics, strict=True))
        return (
            scratch_bytes(backend, lambda: aa.indexer_kl_loss(**inputs)),
            scratch_bytes(backend, lambda: aa.indexer_kl_loss_grad(**backward, d_loss=torch.ones(1, rows))),
        )

    assert both_directions(80) == both_directions(160)
