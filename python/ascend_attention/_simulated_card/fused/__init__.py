"""The fused operators in plain PyTorch. Each has its vendor's name, and the options of it that the card offers."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ascend_attention._simulated_card.fused import deepseek_v4, layers, memory, microscaling, mla_prolog, quantizing


def _defined_in(*modules: ModuleType) -> dict[str, Callable[..., Any]]:
    return {
        name: each
        for module in modules
        for name, each in inspect.getmembers(module, inspect.isfunction)
        if each.__module__ == module.__name__
    }


_SHARED = _defined_in(layers, memory, microscaling, mla_prolog, quantizing)
# By namespace: torch_npu has some of the extension's names too, with other parameters.
DEFINITIONS = {"npu": _SHARED, "atb": _SHARED, "_C_ascend": _SHARED | _defined_in(deepseek_v4)}
