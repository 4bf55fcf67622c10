"""The backward pass, against autograd on the reference."""

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

import ascend_attention as aa
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.lightning_indexer import DTYPE_COLUMNS
from ops.lightning_indexer.cases import Case
from support.backends import assert_same
from support.variations import strided

DIFFERENTIABLE = ("query", "key", "weights")
RAGGED = [(5, 130), (0, 40), (1, 21), (3, 0), (9, 6)]

CASES = {
    **{"-".join(pair): Case(RAGGED, 20, pair, key_heads=2, spare_rows=2) for pair in LAYOUT_PAIRS},
    **{f"{data} with {weights}": Case([(3, 90)], 16, dtypes=(data, weights)) for data, weights in DTYPE_COLUMNS},
    **{f"ratio 4 with {pair[1]} keys": Case(RAGGED, 20, pair, spare_rows=2, ratio=4) for pair in LAYOUT_PAIRS[:3]},
    "window": Case([(9, 60)], 8, options={"sparse_mode": 0, "pre_tokens": 5, "next_tokens": 2}),
    "no lengths": Case([(4, 30)] * 2, 8, options={"actual_seq_lengths_query": None, "actual_seq_lengths_key": None}),
    "lists": Case([(2, 20), (1, 5)], 8, PAGED, options={"actual_seq_lengths_key": [20, 5], "layout_query": "tnd"}),
    "several chunks": Case([(7, 2100), (6, 300)], 2048, PAGED, group=2, width=128),
}


def gradients(indexer, inputs, dtype=None):
    leaves = {name: inputs[name].detach().to(dtype or inputs[name].dtype).requires_grad_() for name in DIFFERENTIABLE}
    indices, values = indexer(**inputs | leaves)
    pull = torch.randint(-2, 3, values.shape, generator=torch.Generator().manual_seed(1)).to(values.dtype)
    return torch.autograd.grad(values, list(leaves.values()), pull.masked_fill(indices < 0, torch.nan))


def check(inputs, indexer=aa.lightning_indexer):
    """Inputs are small integers, so fp32 sums are exact and rounding them once gives the very bits."""
    expected = gradients(aa.reference.lightning_indexer, inputs, torch.float32)
    for name, actual, wanted in zip(DIFFERENTIABLE, gradients(indexer, inputs), expected, strict=True):
        assert wanted.isfinite().all() and wanted.any()
        assert_same(actual, wanted.to(inputs[name].dtype))


@pytest.mark.parametrize("name", CASES)
def test_gradients_are_the_references(name):
    check(CASES[name].inputs())


def test_requests_that_share_pages_add_up():
    inputs = Case([(2, 32)] * 2, 8, PAGED).inputs()
    check(inputs | {"block_table": inputs["block_table"][:1].expand(2, -1)})


def test_strided_tensors():
    inputs = CASES["TND-PA_BSND"].inputs()
    check(inputs | {"query": strided(inputs["query"], 1), "key": strided(inputs["key"], 0)})


def test_after_the_simulated_kernel():
    with aa.simulate():
        check(Case([(3, 50)], 8).inputs())


def test_compiled_with_dynamic_sizes():
    compiled = torch.compile(aa.lightning_indexer, fullgraph=True, dynamic=True, backend="aot_eager")
    for lengths in ([(3, 50), (2, 20)], [(4, 90), (1, 7), (2, 33)]):
        check(Case(lengths, 8, PAGED).inputs(), compiled)


@pytest.mark.parametrize("layouts", LAYOUT_PAIRS, ids="-".join)
@pytest.mark.parametrize("lengths", [[(3, 0)], [(0, 20)]], ids=["no keys", "no queries"])
def test_nothing_picked_gives_zeros(layouts, lengths):
    inputs = Case(lengths, 4, layouts).inputs()
    for name, gradient in zip(DIFFERENTIABLE, gradients(aa.lightning_indexer, inputs), strict=True):
        assert_same(gradient, torch.zeros_like(inputs[name]))


def test_values_may_be_changed_in_place_but_keys_may_not():
    inputs = Case([(2, 3)], 4).inputs()
    inputs["query"].requires_grad_()
    indices, values = aa.lightning_indexer(**inputs)
    loss = values.masked_fill_(indices < 0, 0).sum()
    loss.backward(retain_graph=True)
    assert inputs["query"].grad.any()
    inputs["key"].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_memory_does_not_grow_with_queries_times_keys():
    def largest_allocation(length):
        query, key = (torch.randn(1, length, 1, 16).half().requires_grad_() for _ in range(2))
        _, values = aa.lightning_indexer(query, key, torch.ones(1, length, 1), sparse_count=256, return_value=True)
        pull = torch.ones_like(values)
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
            values.backward(pull)
        return max(event.self_cpu_memory_usage for event in recorded.events())

    assert 0 < largest_allocation(2048) <= largest_allocation(512)


def test_torch_func_gives_autograds_gradient_and_refuses_a_second():
    generator = torch.Generator().manual_seed(0)
    query, key = (torch.randn(shape, generator=generator).half() for shape in ((1, 2, 3, 16), (1, 9, 1, 16)))
    weights = torch.rand(1, 2, 3, generator=generator)

    def loss(weights):
        return aa.lightning_indexer(query, key, weights, sparse_count=2, return_value=True)[1].float().square().sum()

    (expected,) = torch.autograd.grad(loss(leaf := weights.clone().requires_grad_()), leaf)
    assert expected.any()
    assert torch.equal(torch.func.grad(loss)(weights), expected)
    assert torch.equal(torch.func.grad(lambda each: torch.func.grad_and_value(loss)(each)[1])(weights), expected)
    assert torch.equal(torch.vmap(torch.func.grad(loss))(weights[None])[0], expected)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.func.grad(lambda each: torch.func.grad(loss)(each).sum())(weights)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(loss(leaf), leaf, create_graph=True)[0].sum().backward()
    with pytest.raises(RuntimeError, match="no forward-mode derivative"):
        torch.func.hessian(loss)(weights)


def test_under_torch_func_an_operator_without_a_backward_pass_refuses_only_if_it_is_needed():
    x = torch.full((1, 4), 127.0)
    assert torch.func.grad(lambda x: (aa.quantize(x).scale.detach() * x).sum())(x).tolist() == [[1, 1, 1, 1]]
    with pytest.raises(RuntimeError, match="quantize has no backward pass"):
        torch.func.grad(lambda x: aa.quantize(x).scale.sum())(x)
