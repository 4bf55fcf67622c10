import pytest
import torch

import ascend_attention as aa
from ops.indexer_kl_loss.cases import CASES, gradients
from support.backends import EACH_KIND, assert_same, running_on, running_on_cores

MANY_ROWS = ["a whole prompt", "few picks for many rows", "a selection for each key head, dense"]


@pytest.mark.parametrize("name", CASES)
def test_is_within_the_bounds(name, backend):
    # Few cores take several rows each, and are quick to simulate.
    with running_on_cores(backend, 2):
        CASES[name].check()


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", MANY_ROWS)
def test_on_every_core(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("name", [*MANY_ROWS, "like a model, picks"])
def test_in_a_fixed_order(name, backend):
    with running_on_cores(backend, 3):
        CASES[name].check_gradients(deterministic=True)


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", ["sinks, picks", "ragged TND, dense"])
def test_autograd_gives_what_the_gradient_operator_does(name, backend):
    inputs, backward, _, _ = CASES[name].expected
    with running_on_cores(backend, 2):
        loss, *statistics = aa.indexer_kl_loss(**inputs, return_statistics=True)
        assert_same(aa.indexer_kl_loss(**inputs), loss)
        expected = aa.indexer_kl_loss_grad(
            **backward | dict(zip(aa.IndexerLossOutput._fields[1:], statistics, strict=True))
        )
        for actual, wanted in zip(gradients(inputs, backward["d_loss"]), expected, strict=True):
            assert_same(actual, wanted)


@pytest.mark.parametrize("name", ["ragged BSND, picks", "sinks, dense", "like a model, picks"])
def test_the_reference_gradient_is_that_of_the_reference_loss(name):
    CASES[name].check_gradients(aa.reference.indexer_kl_loss_grad)


@pytest.mark.parametrize("name", ["MLA, picks", "like a model, dense"])
def test_the_bounds_notice_an_error_of_a_tenth(name):
    _, backward, _, bounds = CASES[name].expected
    right = aa.indexer_kl_loss_grad(**backward)
    for field in right._fields:
        assert field in bounds.mismatch(right._replace(**{field: getattr(right, field) * torch.tensor(1.1)}))
