"""A 910B estimates the scores of unordered rows on its cube. The picks must still be exactly those of ordered rows."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.lightning_indexer import DTYPE_COLUMNS, Case
from ops.lightning_indexer.estimated import (
    HEADS,
    KEYS,
    MISLEADING,
    EstimatedCase,
    K,
    gaussian,
    rising,
    unordered_picks,
    weights_that_are_not_scaled_down,
)
from support.backends import assert_same

SOC = "ascend910b"


def bytes_at(launch, file, call):
    return sum(cost.bytes for cost in launch.costs if cost.label.file.endswith(file) and cost.label.name == call)


def check(inputs, cores=1, **options):
    """Returns how many bytes of exact products the unordered call needed, as a share of the ordered call's."""
    with aa.simulate(SOC, figures={"cube_cores": cores}, **options) as run:
        actual = unordered_picks(inputs)
        expected = aa.lightning_indexer(**inputs)[0]
    assert bytes_at(run.launches[0], "cube_sum.h", "Fixpipe") > 0, "the scores were not estimated"
    assert_same(actual, rising(expected))
    unordered, ordered = (bytes_at(launch, "cube_unit.h", "Fixpipe") for launch in run.launches)
    return unordered / ordered


FEW = 0.06


@pytest.mark.parametrize("name", MISLEADING)
def test_the_bound_covers_the_worst_rounding(name):
    inputs = MISLEADING[name]()
    products = (inputs["key"][0, :, 0].double() @ inputs["query"][0, 0].double().T).relu()
    weights = inputs["weights"][0, 0].double()
    rounded = products.half().double() @ (weights * 2**13).half().double()
    exact, estimated = (set(scores.topk(K).indices.tolist()) for scores in (products @ weights, rounded))
    assert len(exact - estimated) > 5, "the estimates alone should pick wrongly"
    assert 0 < check(inputs) < FEW


def test_the_bound_covers_the_largest_weights():
    check(weights_that_are_not_scaled_down())


@pytest.mark.parametrize("dtypes", DTYPE_COLUMNS, ids=str)
def test_few_keys_of_gaussian_data_are_scored_again(dtypes):
    assert 0 < check(gaussian(*dtypes)) < FEW


def outlier_channels(inputs):
    inputs["key"][..., 3] += 30
    inputs["query"][..., 3] += 2


def sinks(inputs):
    inputs["key"][:, :4] *= 1000


def sinks_beyond_fp16(inputs):
    inputs["key"][:, ::200] *= 1e6


def keys_that_are_not_finite(inputs):
    for first, value in enumerate([torch.nan, torch.inf, -torch.inf]):
        inputs["key"][:, first::400, :, first] = value


def weights_far_apart(inputs):
    inputs["weights"] *= 2.0 ** torch.arange(-HEADS, HEADS, 2)


def small_groups_of_ties(inputs):
    inputs["key"][:] = inputs["key"][:, : KEYS // 50].repeat(1, 50, 1, 1)


def scaled(name, factor):
    return lambda inputs: inputs[name].mul_(factor)


def masses_of_ties(inputs):
    inputs["key"][:] = inputs["key"][:, :4].repeat(1, KEYS // 4, 1, 1)


def ties_at_zero(inputs):
    inputs["weights"][:] = 0
    inputs["weights"][..., 0] = -1


def nearly_equal_keys(inputs):
    inputs["key"][..., 1:] = inputs["key"][:, :1, :, 1:]
    inputs["key"][..., 0] *= 1e-4


EASY = {
    **{each.__name__: each for each in (outlier_channels, sinks, sinks_beyond_fp16, keys_that_are_not_finite)},
    **{each.__name__: each for each in (weights_far_apart, small_groups_of_ties)},
    **{f"{name} x {by:g}": scaled(name, by) for name, by in [("key", 1e-3), ("weights", 1e-15), ("weights", 1e15)]},
}
HARD = {
    **{each.__name__: each for each in (masses_of_ties, ties_at_zero, nearly_equal_keys)},
    **{f"{name} x {by:g}": scaled(name, by) for name in ("key", "weights") for by in (0, 1e-39, 3e37)},
    **{f"key x {by:g}": scaled("key", by) for by in (1e-8, 1e5)},
}


@pytest.mark.parametrize("name", EASY)
def test_data_that_leaves_few_doubts(name):
    inputs = gaussian()
    EASY[name](inputs)
    assert check(inputs) < FEW


@pytest.mark.parametrize("name", HARD)
def test_data_that_must_be_scored_exactly(name):
    inputs = gaussian()
    HARD[name](inputs)
    assert check(inputs) > 0.9


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("name", ["query", "weights"])
def test_only_the_row_that_is_not_finite_is_scored_whole(name, value):
    inputs = gaussian()
    inputs[name][0, 5, 2] = value
    assert 0.1 < check(inputs) < 0.2


@pytest.mark.parametrize("spread", [1, 0.1, 0.03, 0.01, 0.003])
def test_ever_more_doubts(spread):
    inputs = gaussian()
    inputs["key"] = (inputs["key"][:, :1] + spread * inputs["key"]).bfloat16()
    check(inputs)


RAGGED = [(7, 6100), (0, 40), (1, 2100), (3, 0), (9, 6), (6, 4513), (5, 302)]
SHAPES = {
    **{f"{q} with {k}": (Case(RAGGED, 300, (q, k), group=20, width=16, spare_rows=2), 1) for q, k in LAYOUT_PAIRS},
    **{f"{group} heads": (Case([(7, 4700)], 50, group=group), 1) for group in (17, 33, 48)},
    **{f"width {width}": (Case([(7, 4700)], 50, group=64, width=width), 1) for width in (16, 80, 112)},
    **{f"k of {k}": (Case([(5, 9000)], k, group=17, width=16), 1) for k in (1, 7, 2047, 5505, 8192)},
    "DeepSeek": (Case([(7, 5000)], 2048, PAGED, group=64, width=128, page_size=128), 1),
    "rows about k": (Case([(60, 2100)], 2048, group=17, width=16), 1),
    "split rows": (Case([(4, 30000), (3, 9000)], 300, PAGED, group=17, width=16), 3),
    "an idle core": (Case([(2, 30000)], 600, group=17, width=16), 3),
    "many rows": (Case([(75, 2300)], 40, group=17, width=16), 1),
    "a window": (Case([(9, 9000)], 64, group=17, width=16, options={"pre_tokens": 4000}), 1),
    "key heads in small pages": (Case([(5, 4000)], 60, PAGED, key_heads=2, group=24, page_size=4), 1),
    "compressed keys": (Case([(11, 16003)], 512, PAGED, group=32, ratio=4), 1),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(name):
    case, cores = SHAPES[name]
    assert check(case.inputs(gaussian=True), cores) < FEW


def test_whole_numbers_match_the_reference():
    with aa.simulate(SOC, figures={"cube_cores": 2}):
        EstimatedCase([(9, 6100), (2, 0), (6, 900)], 700, PAGED, group=40, width=16).check()


def test_absent_pages_are_never_picked_or_read():
    inputs = Case([(8, 5000)], 300, PAGED, group=17, width=16).inputs(gaussian=True)
    inputs["block_table"][:, ::3] = 10**9
    check(inputs, validate=False)


def test_a_row_does_not_depend_on_its_batch():
    inputs = MISLEADING["products"]()
    alone = {**inputs, "query": inputs["query"][:, :1], "weights": inputs["weights"][:, :1]}
    with aa.simulate(SOC, figures={"cube_cores": 1}):
        assert_same(unordered_picks(inputs)[:, :1], unordered_picks(alone))
