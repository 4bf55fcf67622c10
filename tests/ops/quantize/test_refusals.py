import pytest
import torch

import ascend_attention as aa
from support.backends import EACH_KIND, assert_refused

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (torch.zeros(2, 16).char(), TypeError, "x has dtype int8; allowed.*: float32 or float16 or bfloat16"),
        (torch.zeros(2, 16).double(), TypeError, "x has dtype float64"),
        (torch.tensor(1.0), ValueError, r"x has shape \[\]"),
        (torch.eye(2).to_sparse(), TypeError, "x is a sparse"),
        ([1.0], TypeError, "x is of type list"),
    ],
)
def test_quantize_refuses(x, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.quantize(x))


@pytest.mark.parametrize("dtype", [torch.float8_e5m2, torch.float4_e2m1fn_x2, torch.float16, "int8"], ids=str)
def test_another_dtype_is_refused_by_name(dtype, backend):
    message = f"dtype is {dtype!r}; allowed: torch.int8, torch.float8_e4m3fn"
    assert_refused(backend, TypeError, message, lambda: aa.quantize(torch.ones(2, 16), dtype))
