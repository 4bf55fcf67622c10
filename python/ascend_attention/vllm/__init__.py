"""Puts our operators into vllm-ascend. `ascend_attention_tools.vllm_plugin` starts it."""

import functools
import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from ascend_attention.vllm import extension, methods
from ascend_attention.vllm.refusals import log, ours_or_vendors
from ascend_attention.vllm.stand_in import StandIn
from ascend_attention_tools.vllm_plugin import installed_version

# For each method: ours, and the parts that it serves.
_METHODS: dict[str, tuple[Callable[..., Any], set[str]]] = {
    "indexer_select_post_process": (methods.select, {"indexer", "int8_indexer"}),
    "execute_sparse_flash_attention_process": (methods.attend, {"attention", "packed_attention"}),
}


def _device_operator() -> Any:
    # vLLM loads plugins in any order, and vllm-ascend's patches must precede the import of what they patch.
    import_module("vllm_ascend.utils").adapt_patch(is_global_patch=True)
    import_module("vllm_ascend.ops")  # Otherwise the next import is circular.
    return import_module("vllm_ascend.device.device_op").DeviceOperator


def _parameters(function: Callable[..., Any]) -> str:
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def _replacement(name: str, vendors: Callable[..., Any], parts: Sequence[str]) -> Callable[..., Any]:
    ours, _ = _METHODS[name]

    @functools.wraps(vendors)
    def method(*positional: Any, **named: Any) -> Any:
        part, call = ours(*positional, **named)
        fallback = functools.partial(vendors, *positional, **named)
        return ours_or_vendors(part, call, fallback) if part in parts else fallback()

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
    for name, form in extension.FORMS.items():
        if form.part in parts:
            StandIn(name, form).install()
    log.info("ascend-attention replaces these in vllm-ascend %s: %s", installed_version(), ", ".join(parts))
