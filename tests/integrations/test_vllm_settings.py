"""What the plugin decides before it imports vLLM. tests/serving/ has the rest."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from ascend_attention_tools import doctor, packages, vllm_plugin
from ascend_attention_tools.folders import card_folder


@pytest.fixture
def switched_on(monkeypatch, tmp_path):
    def install(version):
        (folder := tmp_path / version / "vllm_ascend-0.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: vllm-ascend\nVersion: {version}\n")
        monkeypatch.syspath_prepend(folder.parent)

    monkeypatch.setenv(vllm_plugin.VARIABLE, "1")
    monkeypatch.setenv(packages.PATH_VARIABLE, str(card_folder() / "vendors" / packages.VENDOR))
    return install


def test_it_imports_nothing_when_it_is_off_and_never_transformers(monkeypatch):
    monkeypatch.delenv(vllm_plugin.VARIABLE, raising=False)
    (entry,) = entry_points(group="vllm.general_plugins", name=vllm_plugin.NAME)
    script = f"""import sys, {entry.module} as plugin
plugin.{entry.attr}()
assert "torch" not in sys.modules
import ascend_attention.vllm
assert "transformers" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("setting", "parts"), [("0", []), (" 1", list(vllm_plugin.PARTS)), ("attention, indexer", ["indexer", "attention"])]
)
def test_the_setting(monkeypatch, setting, parts):
    monkeypatch.setenv(vllm_plugin.VARIABLE, setting)
    assert vllm_plugin.chosen_parts() == parts


@pytest.mark.parametrize("setting", ["true", "indexer,", "1,attention"])
def test_another_setting_is_refused(monkeypatch, setting):
    monkeypatch.setenv(vllm_plugin.VARIABLE, setting)
    with pytest.raises(ValueError, match="allowed: 0, 1, or some of indexer, int8_indexer, attention"):
        vllm_plugin.register()


@pytest.mark.parametrize("version", ["0.18.0", "0.23.0rc1", "0.23.01", "0.24.0"])
def test_an_unknown_version_is_refused_by_name(switched_on, version):
    switched_on(version)
    with pytest.raises(RuntimeError, match=f"does not know vllm-ascend {version}"):
        vllm_plugin.register()
    assert version in doctor._vllm().remedy


def test_doctor_names_what_would_keep_it_from_working(switched_on, monkeypatch):
    switched_on("0.23.0.post1")
    assert doctor._vllm().remedy == ""
    monkeypatch.setenv("VLLM_PLUGINS", "ascend")
    assert doctor._vllm().remedy == "add ascend_attention to VLLM_PLUGINS"
    monkeypatch.delenv(packages.PATH_VARIABLE)
    assert "operator package is not installed" in doctor._vllm().remedy
