"""The one file that `pytest --device npu` leaves for a card's owner to send."""

import json
import platform
from collections import Counter
from functools import partial
from importlib.metadata import PackageNotFoundError, version

import pytest

import ascend_attention as aa
from ascend_attention.bench.card_timing import cases, microseconds
from ascend_attention.bench.harness import Settings
from ascend_attention.bench.mirror import Mirror
from ascend_attention.samples import SAMPLES
from ascend_attention.simulator.run import OPTIONAL_CHECKS
from ascend_attention_tools import probes


def versions():
    found = {"python": platform.python_version(), "machine": platform.machine()}
    for name in ("ascend-attention", "torch", "torch_npu"):
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            found[name] = None
    try:
        return found | {"cann": probes.toolkit()["version"]}
    except OSError:
        return found | {"cann": None}


def modelled_microseconds(call, chip):
    with aa.simulate(chip, skip_checks=OPTIONAL_CHECKS) as run:
        call()
    return sum(launch.time_us for launch in run.launches)


class CardReport:
    """Saved before each step, so that the file names the step in which the process crashed or hung."""

    def __init__(self, path):
        self.path = path.absolute()
        self.facts = {"versions": versions(), "finished": False, "tests": Counter(), "failures": [], "times": []}
        self.save()

    def save(self, **facts):
        self.facts |= facts
        self.path.write_text(json.dumps(self.facts, indent=2) + "\n")

    def pytest_runtest_logstart(self, nodeid):
        self.save(last_step=nodeid)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.facts["tests"][report.outcome] += 1
        if report.failed:
            self.facts["failures"].append({"test": report.nodeid, "message": report.longreprtext})

    def pytest_collectreport(self, report):
        if report.failed:
            self.pytest_runtest_logreport(report)

    def pytest_sessionfinish(self, exitstatus):
        if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and self.facts["tests"]:
            for name in SAMPLES:
                self.time(name)
            self.facts["finished"] = True
        self.save()

    def time(self, name):
        simulated = self.facts["simulated"]
        settings = Settings(quick=simulated, repeats=1 if simulated else 5)
        for label, overload, arguments in cases(name, settings.quick):
            self.facts["times"].append(row := {"operator": name, "case": label})
            self.save(last_step=f"timing {name}: {label}")
            try:
                on_card = microseconds(partial(overload, **Mirror(arguments).arguments), settings)
                row["simulated_card_us" if simulated else "measured_us"] = on_card
                row["modelled_us"] = modelled_microseconds(partial(overload, **arguments), self.facts["chip"])
            except (RuntimeError, ValueError) as error:
                row["error"] = str(error)

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.write_line(f"Wrote {self.path}: the versions, the chip, each failure and the times")
