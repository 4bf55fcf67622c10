import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.samples.record import FLOATS, FP8
from ops.quantize.cases import FP8_CASES, QUANTIZE_CASES, QuantizeCase
from support.backends import (
    EACH_KIND,
    FP8_BACKENDS,
    LEVELS,
    SOCS,
    assert_same,
    running_on,
    running_on_cores,
    running_on_or_refusing_fp8,
)
from support.variations import offset, strided


@pytest.mark.parametrize("name", QUANTIZE_CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on(backend):
        QUANTIZE_CASES[name].check()


@pytest.mark.parametrize("name", FP8_CASES)
def test_fp8_matches_the_reference_exactly(name, backend):
    with running_on_or_refusing_fp8(backend):
        FP8_CASES[name].check()


@pytest.mark.parametrize("backend", FP8_BACKENDS)
def test_fp8_reaches_448_rounds_ties_to_even_and_shows_what_is_not_finite(backend):
    x = torch.tensor([[-896.0, 34, 38, 2**-8, 2**-9], [0] * 5, [1, torch.nan, 1, 1, 1], [1, torch.inf, 1, 1, 1]])
    with running_on(backend):
        for values, scale in (aa.quantize(x, FP8), aa.reference.quantize(x, FP8)):
            assert values[:2].tolist() == [[-448, 16, 20, 2**-9, 0], [0] * 5]
            assert scale[:2].tolist() == [2, 0]
            assert (values.float() * scale[:, None])[2:].isnan().all()


def test_a_compiled_function_gives_fp8():
    FP8_CASES["width 77"].check(torch.compile(aa.quantize, backend="aot_eager", fullgraph=True))


SHAPES = st.tuples(st.integers(0, 300), st.integers(0, 70) | st.integers(0, 3000))


@settings(max_examples=40)
@given(st.builds(QuantizeCase, SHAPES, st.sampled_from(FLOATS)), st.sampled_from(SOCS), st.sampled_from([1, 3, 20]))
def test_random_cases(case, soc, cores):
    for backend in [*LEVELS, soc]:
        with running_on_cores(backend, cores):
            case.check()


def test_ties_go_to_even_and_a_row_of_zeros_has_scale_zero(backend):
    x = torch.tensor([[1.0, 3.0, 5.0, -1.0, -3.0, -254.0, 1.0001], [0.0, -0.0, 0.0, 0.0, 0.0, 0.0, 0.0]])
    with running_on(backend):
        for values, scale in (aa.quantize(x), aa.reference.quantize(x)):
            assert values.tolist() == [[0, 2, 2, 0, -2, -127, 1], [0] * 7]
            assert scale.tolist() == [2, 0]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_ends_of_each_dtypes_range(dtype, backend):
    limits = torch.finfo(dtype)
    sizes = torch.tensor([limits.max, limits.tiny * 200, limits.tiny, limits.tiny / 8])
    x = (sizes[:, None] * torch.linspace(-1, 1, 33)).to(dtype)

    def as_divided(tensor):
        """The 950's division counts subnormal numbers as zero."""
        is_subnormal = tensor.float().abs() < torch.finfo(torch.float32).tiny
        return tensor.masked_fill(is_subnormal, 0) if backend == "ascend950" else tensor

    values, scales = aa.reference.quantize(as_divided(x))
    with running_on(backend):
        for actual, expected in zip(aa.quantize(x), (values, as_divided(scales)), strict=True):
            assert_same(actual, expected)


@pytest.mark.parametrize("junk", [torch.nan, torch.inf])
def test_a_row_that_is_not_finite_leaves_the_others_alone(junk, backend):
    x = QuantizeCase((9, 40)).inputs()["x"]
    x[4, 7] = junk
    others = torch.arange(9) != 4
    with running_on(backend):
        for actual, expected in zip(aa.quantize(x), aa.reference.quantize(x[others]), strict=True):
            assert_same(actual[others], expected)


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(
    "vary",
    [offset, lambda x: strided(x, 0), lambda x: strided(x, 1), torch.Tensor.requires_grad_],
    ids=["storage offset", "strided rows", "strided columns", "wants gradients"],
)
def test_variation(vary, backend):
    with running_on(backend):
        QuantizeCase((9, 40), torch.float16).check(lambda x, dtype: aa.quantize(vary(x), dtype))


def test_opcheck():
    torch.library.opcheck(torch.ops.ascend_attention.quantize.default, (torch.randn(2, 3, 32).half(),))


def test_a_backward_pass_is_refused():
    _, scale = aa.quantize(torch.ones(2, 16, requires_grad=True))
    with pytest.raises(RuntimeError, match="quantize has no backward pass"):
        scale.sum().backward()
