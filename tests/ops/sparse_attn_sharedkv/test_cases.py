import pytest

from ops.sparse_attn_sharedkv.cases import CASES, PACKED_CASES
from support.backends import EACH_KIND, running_on, running_on_cores, running_on_or_refusing_fp8


@pytest.mark.parametrize("name", CASES)
def test_is_within_the_bounds(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("name", PACKED_CASES)
def test_packed_caches_are_within_the_bounds(name, backend):
    with running_on_or_refusing_fp8(backend):
        PACKED_CASES[name].check()


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("name", ["a whole prompt", "rows that share several steps", "picks on every core"])
def test_any_number_of_cores_will_do(name, cores, backend):
    with running_on_cores(backend, cores):
        CASES[name].check()
