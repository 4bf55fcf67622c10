import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.record import FLOATS, FP8
from ops.set_rows.cases import FP8_CASES
from support.backends import FP8_BACKENDS, assert_refused, assert_same, running_on, running_on_or_refusing_fp8

EVERY_FP8 = torch.arange(256, dtype=torch.uint8).view(FP8)
each_backend = pytest.mark.parametrize("backend", FP8_BACKENDS)


def written(rows, dtype, backend):
    with running_on(backend):
        return aa.set_rows(torch.zeros(1, len(rows), dtype=dtype), [0], rows)[0]


@pytest.mark.parametrize("name", FP8_CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on_or_refusing_fp8(backend):
        FP8_CASES[name].check()


@each_backend
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_fp8_is_read_exactly(dtype, backend):
    wide = written(EVERY_FP8, dtype, backend)
    torch.testing.assert_close(wide, EVERY_FP8.to(dtype), rtol=0, atol=0, equal_nan=True)
    assert wide[128].signbit()


@each_backend
def test_numbers_at_and_beside_every_tie_round_to_nearest_even(backend):
    exact = EVERY_FP8[:127].float()
    ties = (exact[:-1] + exact[1:]) / 2
    sizes = torch.cat([exact, ties, ties.nextafter(exact[:-1]), ties.nextafter(exact[1:]), torch.tensor([1e-40])])
    rows = torch.cat([sizes, -sizes])
    assert_same(written(rows, FP8, backend), rows.to(FP8))


@each_backend
def test_large_numbers_saturate_and_nan_stays(backend):
    rows = torch.tensor([464.0, 465, 480, -1e30, torch.inf, -torch.inf, torch.nan, -torch.nan])
    narrow = written(rows, FP8, backend).float()
    assert narrow[:6].tolist() == [448, 448, 448, -448, 448, -448]
    assert narrow[6:].isnan().all()


@pytest.mark.parametrize("backend", FP8_BACKENDS[-2:])
@pytest.mark.parametrize(
    ("dst", "rows", "scales", "error", "message"),
    [
        (FP8, FP8, torch.zeros(4), ValueError, "scales is a tensor; allowed: only with .* wider floating rows"),
        (torch.int8, FP8, torch.zeros(4), TypeError, "rows has dtype float8_e4m3fn"),
        (FP8, torch.int8, None, TypeError, "rows has dtype int8"),
        (torch.float8_e5m2, torch.float32, None, TypeError, "dst has dtype float8_e5m2"),
    ],
)
def test_refusals(dst, rows, scales, error, message, backend):
    cache, row = torch.zeros(4, 8, dtype=dst), torch.zeros(8, dtype=rows)
    assert_refused(backend, error, message, lambda: aa.set_rows(cache, [0], row, scales=scales))
