"""Other libraries' private names are used in one file, which says so when one is gone."""

import ast
import re

import pytest
import torch

from ascend_attention._torch import private
from support.backends import ROOT

SOURCES = {file: list(ast.walk(ast.parse(file.read_text()))) for file in (ROOT / "python").rglob("*.py")}
OF_NAMED_TUPLES = {"_asdict", "_replace", "_fields", "_make"}


def defined(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return getattr(node, "attr", getattr(node, "id", None))
    return None


def used(node):
    if isinstance(node, ast.Attribute):
        return [node.attr]
    if isinstance(node, ast.Import | ast.ImportFrom):
        paths = [f"{getattr(node, 'module', '')}.{each.name}" for each in node.names]
        return [part for path in paths if not path.startswith("ascend_attention") for part in path.split(".")]
    return []


def test_only_one_file_uses_them():
    ours = {defined(node) for nodes in SOURCES.values() for node in nodes} | OF_NAMED_TUPLES
    found = {
        (file.name, name)
        for file, nodes in SOURCES.items()
        for node in nodes
        for name in used(node)
        if re.fullmatch(r"_[^_].*", name) and name not in ours
    }
    assert {each for each in found if each[0] != "private.py"} == set()


@pytest.mark.parametrize("name", [name for name, path in private._NAMES.items() if not path.startswith("torchair")])
def test_a_missing_one_is_an_error_with_the_version(name, monkeypatch):
    assert getattr(private, name) is not None
    path = private._NAMES[name].replace(":", ".")
    monkeypatch.delattr(private, name)
    monkeypatch.delattr(path)
    with pytest.raises(RuntimeError, match=re.escape(f"needs {path}, which torch {torch.__version__} lacks")):
        getattr(private, name)
