import os

import pytest
from hypothesis import HealthCheck, settings

from support.backends import SOCS
from support.card_runner import Card

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for variable in ("ASCEND_ATTENTION_SIMULATE", "ASCEND_ATTENTION_SIMD"):
    os.environ.pop(variable, None)


@pytest.fixture
def backend(any_backend):
    """Each SIMD level of this CPU, and each simulated chip. With `--device npu`, the card."""
    return any_backend


@pytest.fixture(params=SOCS)
def soc(request):
    return request.param


@pytest.fixture(scope="session")
def build_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("operators")


@pytest.fixture(scope="session")
def card():
    """`card.python("script.py")` runs it with the real torch_npu on the simulated card."""
    return Card()
