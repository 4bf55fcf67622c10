"""fp8 e4m3 queries and keys, on the CPU and the 950."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.compare import quant_indexer_mismatch
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import FP8, FP32
from ops.lightning_indexer.cases import Case, assert_distinct_and_visible
from ops.quant_lightning_indexer.cases import FP8_CASES, QuantCase
from support.backends import (
    FP8_BACKENDS,
    FP8_SOC,
    LEVELS,
    SOCS,
    assert_refused,
    assert_same,
    copied_shapes,
    running_on,
    running_on_or_refusing_fp8,
)

each_backend = pytest.mark.parametrize("backend", FP8_BACKENDS)


def fp8_case(*arguments, **named):
    return QuantCase(Case(*arguments, **named), (FP32,) * 3, FP8)


def picks(backend, inputs):
    with running_on(backend):
        return aa.quant_lightning_indexer(**inputs)


def unscaled(query, key):
    """One row's heads [N1, D] against keys [S2, D], all of which it picks."""
    query, key = query.to(FP8)[None, None], key.to(FP8)[None, :, None]
    ones = torch.ones(query.shape[:-1])
    scales = {"query_dequant_scale": ones, "key_dequant_scale": torch.ones(key.shape[:-1])}
    return {"query": query, "key": key, "weights": ones, **scales, "sparse_count": key.shape[1]}


@pytest.mark.parametrize("name", FP8_CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on_or_refusing_fp8(backend):
        FP8_CASES[name].check()


@each_backend
@pytest.mark.parametrize("outlier", [1, 200])
def test_gaussian_data_with_an_outlier_channel_is_within_the_tolerance(outlier, backend):
    inputs = fp8_case([(2, 3000), (1, 700)], 256, PAGED, group=64, width=128).inputs(gaussian=True)
    for name, channel in (("query", 3), ("key", 70)):
        inputs[name] = (inputs[name].float() / torch.full((128,), outlier).index_fill(0, torch.tensor(channel), 1)).to(
            FP8
        )
    assert quant_indexer_mismatch(picks(backend, inputs), inputs) is None


@each_backend
@pytest.mark.parametrize("factor", [448, -448])
@pytest.mark.parametrize("channel", range(4))
def test_every_finite_number_keeps_its_order(channel, factor, backend):
    numbers = torch.arange(256, dtype=torch.uint8).view(FP8).float().nan_to_num()
    query, key = torch.zeros(1, 16), torch.zeros(256, 16)
    query[0, channel], key[:, channel] = factor, numbers
    expected = (factor * numbers).relu().sort(descending=True, stable=True).indices
    assert_same(picks(backend, unscaled(query, key)).flatten(), expected.int())


@each_backend
@pytest.mark.parametrize("width", [16, 128, 160, 176, 256])
def test_the_largest_products_keep_their_order(width, backend):
    key = torch.tensor([384.0, 448.0, 416.0])[:, None].expand(-1, width)
    assert picks(backend, unscaled(torch.full((1, width), 448.0), key)).flatten().tolist() == [1, 2, 0]


@each_backend
def test_nan_gives_distinct_visible_keys_and_leaves_other_rows_alone(backend):
    case = fp8_case([(4, 64)], 16, group=5)
    inputs = case.inputs()
    inputs["query"][0, 1, 4, 7] = inputs["key"][0, 63, 0, 0] = torch.nan
    indices = picks(backend, inputs)
    assert_same(indices[0, ::2], case.expected[0, ::2])
    for row in (1, 3):
        assert_distinct_and_visible(indices[0, row, 0], 16, range(61 + row))


@pytest.mark.parametrize("backend", [LEVELS[-1], FP8_SOC])
def test_an_index_page_of_keys_and_then_their_scales_is_read_in_place(backend):
    case = fp8_case([(3, 1203), (2, 90)], 64, PAGED, width=128, page_size=128, ratio=4)
    inputs, names = case.inputs(), ("key", "key_dequant_scale")
    pages = torch.cat([inputs[name].flatten(1).view(torch.uint8) for name in names], 1)
    for name, part in zip(names, pages.split([128 * 128, 128 * 4], 1), strict=True):
        inputs[name] = part.view(inputs[name].dtype).view(inputs[name].shape)
    assert_same(picks(backend, inputs), case.expected)
    copies = copied_shapes(lambda: picks(backend, inputs))
    assert inputs["key"].stride(0) == 16896
    assert not any(inputs[name].shape in copies for name in names)


@pytest.mark.parametrize("soc", [each for each in SOCS if each != FP8_SOC])
def test_another_chip_refuses_it_by_name(soc):
    inputs = fp8_case([(1, 20)], 4).inputs()
    message = f"query has dtype float8_e4m3fn; allowed on {soc}: int8"
    assert_refused(soc, TypeError, message, lambda: aa.quant_lightning_indexer(**inputs))


def test_compiles_as_one_graph():
    compiled = torch.compile(aa.quant_lightning_indexer, fullgraph=True, dynamic=True, backend="aot_eager")
    for keys in (100, 300):
        fp8_case([(3, keys), (2, 50)], 8, PAGED, ratio=4, options={"key_dtype": FP8}).check(compiled)
