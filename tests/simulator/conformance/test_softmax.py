"""SoftMax, SimpleSoftMax and SoftmaxFlashV2, in the least temporary space that the host's functions ask for."""

from pathlib import Path

import pytest
import torch

import ascend_attention as aa

FORMS = ["plain", "with statistics", "from statistics", "flash", "compact flash"]
UNTOUCHED = 7


@pytest.fixture(scope="module")
def softmax_rows(build_cache):
    return aa.build_operators(Path(__file__).parent / "softmax", cache=build_cache)["SoftmaxRows"]


@pytest.fixture(
    params=[("ascend910b", torch.float32), ("ascend910b", torch.float16), ("ascend950", torch.float32)], ids=str
)
def target(request):
    return request.param


# Rows, columns, and how many of the columns count.
@pytest.fixture(params=[(1, 16, 16), (37, 80, 67), (19, 256, 256), (300, 16, 9)], ids=str)
def shape(request):
    return request.param


class Case:
    """Two matrices `x`, the results `y` of a form on them, and the statistics that it leaves."""

    def __init__(self, operator, target, shape, form):
        (soc, self.dtype), (self.rows, columns, self.width) = target, shape
        x = torch.randn(2, self.rows, columns, generator=torch.Generator().manual_seed(0))
        x[..., self.width :] = 4.5  # Above nearly every row's maximum, so it would show in the statistics.
        x = x.to(self.dtype)
        statistics = torch.full((4, self.rows, 32 // x.itemsize), UNTOUCHED, dtype=self.dtype)
        with aa.simulate(soc, auto_sync=False) as run:
            self.y, _ = operator(x, statistics, y=torch.empty_like(x), form=FORMS.index(form), width=self.width)
        self.x, self.estimated = x.double(), run.launches[0].estimated
        self.sums, self.maxima, self.decays, self.own_maxima = statistics

    def maximum(self, values):
        return values[..., : self.width].amax(-1, keepdim=True)

    def total(self, values):
        return values[..., : self.width].sum(-1, keepdim=True)

    def expect(self, got, wanted):
        tolerance = 2e-3 if self.dtype is torch.float16 else 1e-5
        torch.testing.assert_close(got.double(), wanted.expand(got.shape), rtol=tolerance, atol=1e-7)


@pytest.fixture
def case(softmax_rows, target, shape):
    return lambda form: Case(softmax_rows, target, shape, form)


@pytest.mark.parametrize("form", ["plain", "with statistics"])
def test_softmax_counts_no_padding_but_overwrites_it(case, form):
    run = case(form)
    weights = (run.x - run.maximum(run.x)).exp()
    run.expect(run.y, weights / run.total(weights))
    assert run.estimated == ["SoftMax"]
    if form == "with statistics":
        run.expect(run.maxima, run.maximum(run.x[0]))
        run.expect(run.sums, run.total(weights[0]))


def test_simple_softmax_takes_the_statistics_as_given(case):
    run = case("from statistics")
    run.expect(run.y[1], (run.x[1] - run.maxima[:, :1]).exp() / run.sums[:, :1])


@pytest.mark.parametrize("form", ["flash", "compact flash"])
def test_two_flash_steps_give_the_statistics_of_both(case, form):
    run = case(form)
    first, own = run.maximum(run.x)
    both = torch.maximum(first, own)
    run.expect(run.y, (run.x - torch.stack([first, both])).exp())
    wanted = [
        (run.sums, run.total((run.x - both).exp()).sum(0)),
        (run.maxima, both),
        (run.decays, (first - both).exp()),
    ]
    if form == "flash":
        for got, column in wanted:
            run.expect(got, column)
        return
    for got, column in [*wanted, (run.own_maxima, own)]:
        run.expect(got.flatten()[: run.rows], column.flatten())
        assert (got.flatten()[run.rows :] == UNTOUCHED).all()
