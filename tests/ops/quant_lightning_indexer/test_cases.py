import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.reference.compare import quant_indexer_mismatch
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.quant_lightning_indexer import DTYPE_COLUMNS
from ascend_attention.samples.record import FP16, FP32
from ops.lightning_indexer.cases import Case, random_cases
from ops.quant_lightning_indexer.cases import QUANT_CASES, QuantCase
from support.backends import LEVELS, SOCS, assert_same, running_on

random_quant_cases = st.builds(QuantCase, random_cases(), st.sampled_from(DTYPE_COLUMNS))


def assert_within_tolerance(backend, inputs):
    with running_on(backend):
        assert quant_indexer_mismatch(aa.quant_lightning_indexer(**inputs), inputs) is None


@pytest.mark.parametrize("name", QUANT_CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on(backend):
        QUANT_CASES[name].check()


@settings(max_examples=60)
@given(random_quant_cases)
def test_random_cases_on_the_cpu(case):
    for level in LEVELS:
        with running_on(level):
            case.check()


@settings(max_examples=40)
@given(random_quant_cases, st.sampled_from(SOCS), st.sampled_from([1, 2, 3, 7, 20]))
def test_random_cases_on_the_simulator(case, soc, cores):
    with aa.simulate(soc, figures={"cube_cores": cores}):
        case.check()


@pytest.mark.parametrize("dtype", [FP16, FP32], ids=str)
def test_gaussian_data_is_within_the_tolerance(dtype, backend):
    case = QuantCase(Case([(2, 3000), (1, 700)], 256, PAGED, group=64, width=128), (dtype,) * 3)
    assert_within_tolerance(backend, case.inputs(gaussian=True))


@pytest.mark.parametrize(("weight", "key"), [(1e30, 1e-25), (1e-30, 1e25), (-3.0, 1.0), (1.0, -1.0)])
def test_weights_and_scales_of_any_size_and_sign(weight, key, backend):
    inputs = QuantCase(Case([(3, 900)], 100, group=20), (FP32,) * 3).inputs(gaussian=True)
    inputs["query_dequant_scale"] *= weight
    inputs["key_dequant_scale"] *= key
    assert_within_tolerance(backend, inputs)


@pytest.mark.parametrize(("dtype", "least", "most"), [(FP16, -24, 15), (FP32, -63, 59)], ids=["fp16", "fp32"])
def test_a_small_weight_decides_where_the_larger_ones_see_nothing(dtype, least, most, backend):
    """Each key meets one head alone, and the heads' weights span the whole range."""
    generator = torch.Generator().manual_seed(0)
    heads, keys = 64, 640
    powers = 2.0 ** torch.linspace(least, most, heads).round()[torch.randperm(heads, generator=generator)]
    query = torch.eye(heads, dtype=torch.int8).view(1, 1, heads, heads)
    key = query[0, 0].repeat(keys // heads, 1) * torch.randint(1, 128, (keys, 1), generator=generator).to(torch.int8)
    factors = powers.view(1, 1, heads).to(dtype)
    arguments = (query, key.view(1, keys, 1, heads), factors, factors, torch.ones(1, keys, 1))
    with running_on(backend):
        indices = aa.quant_lightning_indexer(*arguments, sparse_count=keys)
    assert_same(indices, aa.reference.quant_lightning_indexer(*arguments, sparse_count=keys))


@pytest.mark.parametrize("group", [20, 64])
def test_rows_of_one_block_may_need_different_numbers_of_bands(group, backend):
    inputs = QuantCase(Case([(11, 700)], 50, group=group), (FP32,) * 3).inputs(gaussian=True)
    # Where the first head is zero, its huge weight leaves the whole score to a later band.
    inputs["query"][0, [1, 7], 0], inputs["weights"][0, [1, 7], 0] = 0, 1e20
    assert_within_tolerance(backend, inputs)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("width", [16, 128, 256])
@pytest.mark.parametrize("values", [[-128, 127], [-128, -127, -65, -64, -1, 0, 64, 65, 127]], ids=["ends", "mixed"])
def test_products_are_exact_at_the_ends_of_int8(values, width, level):
    """Row r weighs head r alone, so its order is that of one exact product."""
    generator = torch.Generator().manual_seed(0)
    heads, keys = 11, 500
    query, key = (
        torch.tensor(values, dtype=torch.int8)[torch.randint(len(values), (1, *shape, width), generator=generator)]
        for shape in ((heads, heads), (keys, 1))
    )
    query[0, 0], query[0, 1], key[0, 7], key[0, 8] = -128, 127, -128, 127
    ones = torch.ones(1, heads, heads), torch.ones(1, keys, 1)
    with running_on(level):
        indices = aa.quant_lightning_indexer(
            query, key, torch.eye(heads)[None], *ones, sparse_count=keys, sparse_mode=0
        )
    products = query[0].diagonal().T.long() @ key[0, :, 0].T.long()
    assert_same(indices[0, :, 0], products.relu().sort(descending=True, stable=True).indices.int())


def test_the_largest_and_the_least_products_keep_their_order(backend):
    query, key = torch.full((1, 1, 1, 256), -128, dtype=torch.int8), torch.zeros(1, 6, 1, 256, dtype=torch.int8)
    key[0, 1], key[0, 2], key[0, 3] = -126, -127, -128
    query[..., 0], key[0, 4, 0, 0], key[0, 5, 0, 0] = -1, -1, -2
    with running_on(backend):
        indices = aa.quant_lightning_indexer(
            query, key, *[torch.ones(1, 1, 1)] * 2, torch.ones(1, 6, 1), sparse_count=6
        )
    assert indices.flatten().tolist() == [3, 2, 1, 5, 4, 0]


def test_the_reference_on_a_case_worked_by_hand():
    query = torch.eye(2, dtype=torch.int8).expand(1, 1, 2, 2)
    key = torch.tensor([[3, -10], [1, 1], [0, 4], [5, 0]], dtype=torch.int8).view(1, 4, 1, 2)
    weights, query_scale = torch.tensor([[[2.0, -1.0]]]), torch.tensor([[[0.5, 0.25]]])
    key_scale = torch.tensor([1.0, 8.0, 1.0, 0.5]).view(1, 4, 1)
    # The scores are 3, 6, -1 and 2.5.
    indices = aa.reference.quant_lightning_indexer(query, key, weights, query_scale, key_scale, 0, 0, sparse_count=5)
    assert indices.flatten().tolist() == [1, 0, 3, 2, -1]


@pytest.mark.parametrize(
    ("row", "passes"),
    [
        ([0, 1, 2], True),
        ([1, 0, 2], True),
        ([0, 2, 1], False),
        ([0, 1, 3], False),
        ([0, 1, 1], False),
        ([0, 1, -1], False),
        ([0, 1, 4], False),
    ],
)
def test_the_comparison_allows_near_ties_only(row, passes):
    ones = torch.ones(1, 1, 1)
    inputs = {
        "query": torch.ones(1, 1, 1, 16, dtype=torch.int8),
        "key": torch.ones(1, 4, 1, 16, dtype=torch.int8),
        "weights": ones,
        "query_dequant_scale": ones,
        "key_dequant_scale": torch.tensor([1.0, 0.997, 0.992, 0.987]).view(1, 4, 1),
    }
    assert (quant_indexer_mismatch(torch.tensor(row, dtype=torch.int32).view(1, 1, 1, 3), inputs) is None) == passes
