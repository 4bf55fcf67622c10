"""`pytest --device npu`: runs the tables of cases, and tests/npu/, on a card."""

import pytest

from ascend_attention.commands.options import positive
from ascend_attention.runtime.mirror import require_card
from ascend_attention_tools.simulate import is_simulated
from backends import BACKENDS, ROOT, RUN_ON_THE_CARD

# These use torch_npu in pytest's own process. Without a card, tests/card/ runs them on the simulated one.
NPU_TESTS = ROOT / "tests/npu"


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "npu"], default="cpu", help="npu: run the tables of cases on a card")
    parser.addoption("--every", type=positive, default=1, metavar="N", help="with --device npu: only every Nth case")


def on_a_card(config):
    return config.getoption("device") == "npu"


def pytest_configure(config):
    if on_a_card(config):
        try:
            config.chip = ("a simulated " if is_simulated() else "") + require_card().get_device_name()
        except RuntimeError as error:
            raise pytest.UsageError(str(error)) from None


def pytest_ignore_collect(collection_path, config):
    return (collection_path == NPU_TESTS and not on_a_card(config)) or None


def runs_on_a_card(item, every):
    """Besides NPU_TESTS, each test that takes every backend through a table of cases, whose name ends in CASES."""
    tables = [table for name, table in vars(item.module).items() if name.endswith("CASES")]
    for mark in item.iter_markers("parametrize") if "any_backend" in item.fixturenames else ():
        parameter, cases = mark.args[:2]
        if any(cases is table for table in tables):
            return every == 1 or item.callspec.params.get(parameter) in list(cases)[::every]
    return NPU_TESTS in item.path.parents


def pytest_generate_tests(metafunc):
    if "any_backend" in metafunc.fixturenames:
        metafunc.parametrize("any_backend", ["npu"] if on_a_card(metafunc.config) else BACKENDS)


def pytest_collection_modifyitems(config, items):
    if on_a_card(config):
        wanted = {item for item in items if runs_on_a_card(item, config.getoption("every"))}
        config.hook.pytest_deselected(items=[item for item in items if item not in wanted])
        items[:] = [item for item in items if item in wanted]


def pytest_terminal_summary(terminalreporter, config):
    if on_a_card(config):
        terminalreporter.write_line(f"Cases ran on {config.chip} for: {', '.join(sorted(RUN_ON_THE_CARD))}")
