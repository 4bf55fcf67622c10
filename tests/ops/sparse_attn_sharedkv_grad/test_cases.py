import pytest

from ops.sparse_attn_sharedkv_grad.cases import CASES
from support.backends import EACH_KIND, running_on, running_on_cores


@pytest.mark.parametrize("name", CASES)
def test_is_within_the_bounds(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("name", ["picks", "in order"])
def test_any_number_of_cores_will_do(name, cores, backend):
    with running_on_cores(backend, cores):
        CASES[name].check()
