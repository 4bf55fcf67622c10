"""`pytest --serving`: the tests that `./build.sh test --serving` runs on the versions that vllm-ascend pins."""

from support.backends import ROOT, has_one_of_each_kind

SERVING = ROOT / "tests/serving"
CHOSEN = [SERVING, *(ROOT / "tests" / name for name in ("ops", "card", "integrations"))]
LEFT_OUT = "test_ranks_*.py"


def pytest_addoption(parser):
    parser.addoption("--serving", action="store_true", help="the operator, card, graph, transformers and plugin tests")


def pytest_ignore_collect(collection_path, config):
    if not config.getoption("serving"):
        return collection_path == SERVING or None
    is_chosen = any(collection_path.is_relative_to(each) or each.is_relative_to(collection_path) for each in CHOSEN)
    return not is_chosen or collection_path.match(LEFT_OUT) or None


def pytest_collection_modifyitems(config, items):
    """The kernels do not depend on torch's version, so one SIMD level and one chip are enough."""
    if config.getoption("serving"):
        config.hook.pytest_deselected(items=[item for item in items if not has_one_of_each_kind(item)])
        items[:] = filter(has_one_of_each_kind, items)
