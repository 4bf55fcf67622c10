import pytest
import torch

import ascend_attention as aa
from ops.w8a8_linear.cases import Case
from support.backends import EACH_KIND, assert_refused

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.int8)


LINEAR_REFUSALS = [
    ({"x": torch.zeros(6, 48)}, TypeError, "x has dtype float32; allowed: int8"),
    ({"x": zeros()}, ValueError, r"x has shape \[\]; allowed: at least one axis"),
    ({"x": None}, TypeError, "x is of type NoneType"),
    ({"x": zeros(1, 2**17), "weight": zeros(20, 2**17)}, ValueError, "x's last axis is 131072; allowed: 0..131071"),
    ({"weight": zeros(48, 20)}, ValueError, r"weight has shape \[48, 20\]; .*to match x's last axis"),
    ({"weight": zeros(48)}, ValueError, r"weight has shape \[48\]; allowed: two axes"),
    ({"weight": zeros(20, 48).byte()}, TypeError, "weight has dtype uint8"),
    ({"weight": zeros(20, 48).to("meta")}, ValueError, "weight is on meta"),
    ({"bias": zeros(19)}, ValueError, r"bias has shape \[19\]; allowed: \[20\]"),
    ({"bias": zeros(20).half()}, TypeError, "bias has dtype float16; allowed: float32 or int8 or int32"),
    ({"bias": zeros(20).int(), "beta": 2.0}, ValueError, "beta is 2; allowed with an int32 bias"),
    ({"x_scale": torch.ones(6, 1)}, ValueError, r"x_scale has shape \[6, 1\]; allowed: \[6\]"),
    ({"x_scale": torch.ones(6).half()}, TypeError, "x_scale has dtype float16"),
    ({"x_scale": 0.5}, TypeError, "x_scale is of type float"),
    ({"bias": zeros(20).to("meta")}, ValueError, "bias is on meta"),
    ({"bias": 0.0}, TypeError, "bias is of type float"),
    ({"alpha": torch.ones(20, 1)}, ValueError, r"alpha has shape \[20, 1\]; allowed: \[20\]"),
    ({"alpha": torch.ones(20).half()}, TypeError, "alphas? has dtype float16"),
    ({"alpha": torch.ones(20, device="meta")}, ValueError, "alpha is on meta"),
    ({"alpha": [1.0]}, TypeError, r"alpha is \[1.0\]; allowed: a float or a float32 tensor"),
    ({"alpha": torch.nan}, ValueError, "alpha is nan"),
    ({"beta": torch.inf}, ValueError, "beta is inf"),
    ({"beta": torch.ones(2)}, TypeError, "beta is .*; allowed: a float"),
    ({"out_dtype": torch.int32}, TypeError, "out_dtype is torch.int32; allowed: torch.int8"),
]


@pytest.mark.parametrize(("change", "error", "message"), LINEAR_REFUSALS, ids=[row[2] for row in LINEAR_REFUSALS])
def test_w8a8_linear_refuses(change, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.w8a8_linear(**Case(6, 48, 20).inputs() | change))
