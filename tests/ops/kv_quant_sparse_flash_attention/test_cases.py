import pytest

from ops.kv_quant_sparse_flash_attention.cases import CASES, FP8_CASES
from support.backends import running_on, running_on_or_refusing_fp8


@pytest.mark.parametrize("name", CASES)
def test_is_within_the_bounds(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("name", FP8_CASES)
def test_fp8_is_within_the_bounds(name, backend):
    with running_on_or_refusing_fp8(backend):
        FP8_CASES[name].check()
