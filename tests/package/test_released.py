"""A program written against a released version keeps working, and what it stored still opens.

tests/data/released/ holds what each release offered and pickled, under its commit. Those files never change.
"""

import argparse
import inspect
import json
import re
from importlib import import_module

import pytest
import torch

import ascend_attention as aa
from ascend_attention.runtime import package
from ascend_attention_tools import entry
from support.backends import ROOT

FOLDER = ROOT / "tests/data/released"
OFFERED = json.loads((FOLDER / "9744d05.json").read_text())


def find(path):
    module, _, name = path.partition(":")
    found = import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    return found


@pytest.mark.parametrize("public", OFFERED["names"])
def test_a_public_name_is_where_it_was_exported_and_where_it_was_defined(public):
    assert find(public) is find(OFFERED["names"][public])


@pytest.mark.parametrize("path", OFFERED["classes"])
def test_a_class_pickles_under_the_same_name_and_keeps_its_members(path):
    found = find(path)
    assert f"{found.__module__}:{found.__qualname__}" == path
    assert set(OFFERED["classes"][path]) <= set(dir(found))


@pytest.mark.parametrize("path", OFFERED["signatures"])
def test_a_call_binds_as_it_did(path):
    released = OFFERED["signatures"][path]
    now = inspect.signature(find(path)).parameters
    for position, (name, kind, default) in enumerate(released):
        assert now[name].kind.name == kind
        assert default is None or repr(now[name].default) == default
        assert kind != "POSITIONAL_OR_KEYWORD" or list(now)[position] == name
    added = now.keys() - {name for name, _, _ in released}
    assert all(now[name].default is not inspect.Parameter.empty for name in added)


@pytest.mark.parametrize("schema", OFFERED["schemas"], ids=lambda schema: schema.partition("(")[0])
def test_a_torch_schema_takes_the_same_calls(schema):
    released = torch._C.parse_schema(schema)
    assert torch._C._get_schema(released.name, released.overload_name).is_backward_compatible_with(released)


@pytest.mark.parametrize("command", OFFERED["flags"])
def test_a_command_keeps_its_flags_and_their_choices(command):
    parser = argparse.ArgumentParser()
    import_module(entry._COMMANDS[command][0]).add_arguments(parser)
    now = {flag: action for action in parser._actions for flag in action.option_strings or [action.dest]}
    for flag, choices in OFFERED["flags"][command].items():
        assert set(choices) <= set(now[flag].choices or choices)


def test_the_build_script_keeps_its_commands():
    listed = re.findall(r"^  (\w+)  ", (ROOT / "build.sh").read_text(), re.MULTILINE)
    assert set(OFFERED["build.sh"]) <= set(listed)


@pytest.mark.parametrize("type_name", OFFERED["aclnn"])
def test_an_aclnn_function_keeps_its_parameters(type_name):
    definition = package.library().definitions[type_name]
    assert OFFERED["aclnn"][type_name] == {
        "inputs": [[each.name, each.required] for each in definition.inputs if each.version == 0],
        "attributes": [[each.name, each.kind, each.default] for each in definition.attributes if each.version == 0],
        "outputs": [each.name for each in definition.outputs],
    }


def test_a_pickled_model_goes_on_from_its_pickled_past():
    stored = torch.load(FOLDER / "9744d05_modules.pt", weights_only=False)
    past = torch.load(FOLDER / "9744d05_past.pt")
    logits = stored["llama"](stored["next_ids"], past.past_keys, past.past_values).logits
    torch.testing.assert_close(logits, stored["next_logits"], rtol=0, atol=0.02)


def test_pickled_layers_and_caches_hold_what_they_did():
    stored = torch.load(FOLDER / "9744d05_modules.pt", weights_only=False)
    torch.testing.assert_close(stored["opt"](stored["tokens"]).attn_output, stored["opt_out"], rtol=0, atol=0.02)
    rows = stored["rows"]
    stored["kv_cache"].append(rows)
    assert torch.equal(stored["kv_cache"].values, torch.cat([rows, rows], 1))
    assert torch.equal(stored["mean"](torch.zeros_like(rows[0]), 2, [0, 1, 2]), rows[0] / 2)
    assert torch.equal(stored["paged"]["key"][0, :3], rows[0]) and stored["paged"].lengths().tolist() == [3]
    assert isinstance(stored["error"], aa.SimulatorError)
