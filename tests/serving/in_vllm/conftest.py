"""One engine for each process. The variables choose its model and options."""

import json
import os

import pytest

from support import vllm_engine


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    return vllm_engine.start(tmp_path_factory.mktemp("model"), os.environ["KIND"], **json.loads(os.environ["OPTIONS"]))
