"""`pytest --device npu`: runs the tables of cases, and tests/card/on_card/, on a card."""

from pathlib import Path

import pytest

from ascend_attention.bench.mirror import require_card
from ascend_attention.commands.options import positive
from ascend_attention_tools.simulate import is_simulated
from support.backends import BACKENDS, ROOT, RUN_ON_THE_CARD
from support.card_report import CardReport

# These use torch_npu in pytest's own process. Without a card, tests/card/ runs them on the simulated one.
NPU_TESTS = ROOT / "tests/card/on_card"
# Other tests run these by name, each in a process on the simulated card.
SIMULATED_ONLY = [ROOT / "tests/card/programs", ROOT / "tests/serving/in_vllm"]


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "npu"], default="cpu", help="npu: run the tables of cases on a card")
    parser.addoption("--every", type=positive, default=1, metavar="N", help="with --device npu: only every Nth case")
    parser.addoption("--report", type=Path, default=ROOT / "card-report.json", help="with --device npu: its report")
    parser.addoption("--require-card", action="store_true", help="fail where the simulated card's tests would skip")


def on_a_card(config):
    return config.getoption("device") == "npu"


def pytest_configure(config):
    if not on_a_card(config):
        return
    try:
        report = CardReport(config.getoption("report"))
    except OSError as error:
        raise pytest.UsageError(f"--report cannot be written: {error}") from None
    try:
        name = require_card().get_device_name()
    except RuntimeError as error:
        report.save(error=str(error))
        raise pytest.UsageError(f"{error}\nWrote {report.path}") from None
    config.chip = ("a simulated " if is_simulated() else "") + name
    report.save(chip=name, simulated=is_simulated())
    config.pluginmanager.register(report)


def pytest_ignore_collect(collection_path, config):
    if collection_path in SIMULATED_ONLY:
        return True
    if not on_a_card(config):
        return collection_path == NPU_TESTS or None
    # The other files need packages that a card's owner may lack.
    is_elsewhere = collection_path.suffix == ".py" and NPU_TESTS not in collection_path.parents
    return (is_elsewhere and "CASES" not in collection_path.read_text()) or None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("require_card") and "card" in item.fixturenames:
        report.outcome, report.longrepr = "failed", f"--require-card forbids this skip. {report.longrepr[-1]}"
    return report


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
