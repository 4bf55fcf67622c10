"""`pytest --quick`: the tests for the edit loop."""

from support.backends import ROOT, has_one_of_each_kind

# They build or compile something, download a model, start many processes or simulate at full size.
SLOW = [
    ROOT / "tests" / name
    for name in (
        "commands/test_demo_and_profile.py",
        "commands/test_profile_own_code.py",
        "integrations/test_hf_compiled.py",
        "integrations/test_ranks_on_gloo.py",
        "models/test_real_model.py",
        "models/test_steps.py",
        "nn/test_compiling.py",
        "ops/test_tracing.py",
        "package/test_build_script.py",
        "package/test_environments.py",
        "package/test_headline_times.py",
        "package/test_installed.py",
        "runtime/test_processes.py",
        "simulator/conformance/basic_api",
        "simulator/conformance/registers",
        "simulator/conformance/test_high_level_api.py",
        "simulator/test_builder.py",
        "simulator/test_host_side.py",
        "simulator/test_mutation.py",
    )
]


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="no slow files, no simulated card, and only one SIMD level and one chip"
    )


def pytest_ignore_collect(collection_path, config):
    return (config.getoption("quick") and collection_path in SLOW) or None


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        return "card" not in item.fixturenames and has_one_of_each_kind(item)

    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = filter(is_wanted, items)
