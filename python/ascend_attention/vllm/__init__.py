"""Puts our operators into vllm-ascend's `DeviceOperator`. `ascend_attention_tools.vllm_plugin` starts it."""

import functools
import inspect
import logging
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from ascend_attention.vllm import methods
from ascend_attention_tools.vllm_plugin import installed_version

# Only the loggers below vLLM's own have its handlers.
_log = logging.getLogger("vllm.ascend_attention")

# For each method: ours, and the parts that it serves.
_METHODS: dict[str, tuple[Callable[..., Any], set[str]]] = {
    "indexer_select_post_process": (methods.select, {"indexer", "int8_indexer"}),
    "execute_sparse_flash_attention_process": (methods.attend, {"attention"}),
}


def _device_operator() -> Any:
    # vLLM loads plugins in any order, and vllm-ascend's patches must precede the import of what they patch.
    import_module("vllm_ascend.utils").adapt_patch(is_global_patch=True)
    import_module("vllm_ascend.ops")  # Otherwise the next import is circular.
    return import_module("vllm_ascend.device.device_op").DeviceOperator


def _parameters(function: Callable[..., Any]) -> str:
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


@functools.cache
def _log_once(message: str) -> None:
    _log.warning("%s", message)


def _replacement(name: str, vendors: Callable[..., Any], parts: Sequence[str]) -> Callable[..., Any]:
    ours, _ = _METHODS[name]

    @functools.wraps(vendors)
    def method(*positional: Any, **named: Any) -> Any:
        part, call = ours(*positional, **named)
        if part in parts:
            try:
                return call()
            except (TypeError, ValueError) as refusal:  # Our operators refuse before they launch anything.
                _log_once(f"ascend-attention leaves a form of the {part} to vllm-ascend: {refusal}")
        return vendors(*positional, **named)

    return method


def install(parts: Sequence[str]) -> None:
    """It changes nothing unless it knows every method."""
    device_operator, replacements = _device_operator(), {}
    for name, (ours, served) in _METHODS.items():
        if served.isdisjoint(parts):
            continue
        vendors = getattr(device_operator, name, None)
        if vendors is None or _parameters(vendors) != _parameters(ours):
            found = "no such method" if vendors is None else _parameters(vendors)
            needed = f"DeviceOperator.{name}{_parameters(ours)}"
            raise RuntimeError(f"the plugin needs {needed}; vllm-ascend {installed_version()} has {found}")
        replacements[name] = _replacement(name, vendors, parts)
    for name, replacement in replacements.items():
        setattr(device_operator, name, staticmethod(replacement))
    _log.info("ascend-attention replaces these in vllm-ascend %s: %s", installed_version(), ", ".join(parts))
