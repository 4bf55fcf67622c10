import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.samples.record import FP32, INT8
from ascend_attention.samples.w8a8_linear import BIAS_DTYPES, OUT_DTYPES
from ops.w8a8_linear.cases import CASES, Case
from support.backends import EACH_KIND, LEVELS, SOCS, assert_same, running_on, running_on_cores
from support.variations import offset, strided

CASE = Case(6, 48, 20, per_output=True, per_row=True)
TENSORS = ["x", "weight", "bias", "alpha", "x_scale"]


@pytest.mark.parametrize("name", CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on(backend):
        CASES[name].check()


SIZES = st.integers(0, 40) | st.integers(0, 600)
RANDOM_CASES = st.builds(
    Case, SIZES, SIZES, SIZES, st.sampled_from(OUT_DTYPES), st.sampled_from(BIAS_DTYPES), st.booleans(), st.booleans()
)


@settings(max_examples=60)
@given(RANDOM_CASES, st.sampled_from(SOCS), st.sampled_from([1, 3, 20]))
def test_random_cases(case, soc, cores):
    for backend in [*LEVELS, soc]:
        with running_on_cores(backend, cores):
            case.check()


@pytest.mark.parametrize("backend", ["reference", *LEVELS, *SOCS])
@pytest.mark.parametrize(
    ("alpha", "expected"),
    [
        (0.5, [1, -1, 2, -2, 3, -3, 64, -64]),
        (float(np.nextafter(np.float32(0.5), np.float32(0))), [0, 0, 1, -1, 2, -2, 63, -64]),
        (-1.0, [-1, 1, -3, 3, -5, 5, -127, 127]),
        (1e30, [127, -128] * 4),
    ],
    ids=["halves", "just under halves", "negative", "beyond int32"],
)
def test_rounds_halves_away_from_zero_and_saturates(alpha, expected, backend):
    arguments = torch.ones(1, 1, dtype=INT8), torch.tensor([1, -1, 3, -3, 5, -5, 127, -128], dtype=INT8)[:, None]
    if backend == "reference":
        y = aa.reference.w8a8_linear(*arguments, alpha=alpha)
    else:
        with running_on(backend):
            y = aa.w8a8_linear(*arguments, alpha=alpha)
    assert y[0].tolist() == expected


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("width", [512, 65536])
def test_the_ends_of_int8_multiply_exactly(width, repeats, backend):
    ends = torch.tensor([-128, 127])
    x = ends.char()[:, None].expand(2, width)
    with running_on(backend):
        y = aa.w8a8_linear(x.repeat(repeats, 1), x, alpha=1, out_dtype=FP32)
    assert_same(y, (width * ends.outer(ends)).float().repeat(repeats, 1))


def test_after_quantize_it_is_a_dynamic_linear_layer(backend):
    x, weight = torch.randn(5, 256) * torch.logspace(-3, 3, 5)[:, None], torch.randn(40, 256)
    with running_on(backend):
        (rows, x_scale), (weights, alpha) = aa.quantize(x), aa.quantize(weight)
        y = aa.w8a8_linear(rows, weights, alpha=alpha, x_scale=x_scale, out_dtype=FP32)
    assert ((y - x @ weight.T).norm(dim=1) < 0.02 * y.norm(dim=1)).all()


def test_an_int32_bias_is_scaled_with_the_product_and_cannot_wrap(backend):
    x, bias = torch.full((1, 4), 8, dtype=INT8), torch.tensor([-6, 2**31 - 1], dtype=torch.int32)
    with running_on(backend):
        assert aa.w8a8_linear(x, x.repeat(2, 1), bias, alpha=0.5, out_dtype=FP32).tolist() == [[125, 2**30 + 128]]


VARIATIONS = {
    "strided": lambda x: {name: strided(x[name], x[name].dim() - 1) for name in TENSORS},
    "storage offsets": lambda x: {name: offset(x[name]) for name in TENSORS},
    "a transposed weight": lambda x: {"weight": x["weight"].T.contiguous().T},
    "beta as a tensor": lambda x: {"beta": torch.tensor(x["beta"])},
    "beta from numpy": lambda x: {"beta": np.float32(x["beta"])},
    "alpha as a parameter": lambda x: {"alpha": torch.nn.Parameter(x["alpha"])},
}


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", VARIATIONS)
def test_variation(name, backend):
    with running_on(backend):
        CASE.check(lambda **inputs: aa.w8a8_linear(**inputs | VARIATIONS[name](inputs)))


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("leading", [(), (2, 3), (1, 2, 1, 3)], ids=str)
def test_any_leading_axes(leading, backend):
    inputs = CASE.inputs() | {"alpha": torch.tensor(0.002)}
    inputs["x"] = inputs["x"].view(*leading, -1) if leading else inputs["x"][0]
    inputs["x_scale"] = inputs["x_scale"].view(leading) if leading else inputs["x_scale"][0]
    with running_on(backend):
        assert_same(aa.w8a8_linear(**inputs), aa.reference.w8a8_linear(**inputs))


@pytest.mark.parametrize("alphas", [None, torch.rand(20)], ids=["alpha", "alphas"])
def test_opcheck(alphas):
    inputs = CASE.inputs()
    arguments = (inputs["x"].view(2, 3, -1), inputs["weight"], inputs["bias"], alphas, 0.01, 0.5, torch.float16)
    torch.library.opcheck(torch.ops.ascend_attention.w8a8_linear.default, arguments)
