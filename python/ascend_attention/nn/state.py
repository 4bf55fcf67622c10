"""Loading a state dict, all or nothing.

torch copies each tensor as it meets it, and reports what was wrong at the end. So a load is first rehearsed on a
stand-in of the module, which is assigned the stored tensors and so copies and overwrites nothing.
"""

import itertools
from collections import OrderedDict
from typing import Any, NamedTuple

import torch
from torch import nn

from ascend_attention._torch import private


class Load(NamedTuple):
    """One module's part of a load."""

    entries: dict[str, Any]
    """By their full names. torch loads what is left in here."""
    prefix: str
    metadata: dict[str, Any]
    missing_keys: list[str]

    @property
    def assigns(self) -> bool:
        return bool(self.metadata.get("assign_to_params_buffers"))


class StatefulModule(nn.Module):
    """A module that is unchanged, with all below it, if it refuses a state dict."""

    _version = 1  # Of the state dict.
    _is_stand_in = False

    def _prepare_load(self, load: Load) -> None:
        """Check and convert the module's own entries. A stand-in shares its tensors, so it must not write to them."""

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        *others: Any,
    ) -> None:
        if (version := local_metadata.get("version", 1)) > self._version:
            raise ValueError(
                f"the state dict of {prefix.rstrip('.') or type(self).__name__} has version {version}; "
                f"allowed: up to {self._version}. Upgrade ascend-attention"
            )
        load = Load(state_dict, prefix, local_metadata, missing_keys)
        if not self._is_stand_in:
            _rehearse(self, load)
        self._prepare_load(load)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, strict, missing_keys, *others)


def check_tensor(name: str, stored: object, dtype: torch.dtype, *, is_scale: bool = False) -> torch.Tensor:
    """Refuse what would lose more than rounding on its way into `dtype`."""
    if not isinstance(stored, torch.Tensor) or stored.layout is not torch.strided or stored.is_nested:
        raise TypeError(f"{name} is no dense tensor; allowed: one of dtype {dtype}")
    if stored.dtype == dtype:
        return stored
    # fp8 holds quantised values or packed bytes, which mean nothing in another dtype.
    if not all(each.is_floating_point and each.itemsize > 1 for each in (stored.dtype, dtype)):
        raise TypeError(f"{name} has dtype {stored.dtype}; allowed: {dtype}")
    # bf16 has fp32's exponents, though its largest number is a little smaller.
    if torch.finfo(dtype).tiny > torch.finfo(stored.dtype).tiny and not stored.is_meta:
        values = stored.detach().cpu()
        narrow = values.to(dtype)
        lost = narrow.isinf() & values.isfinite()
        if is_scale:
            lost |= (narrow == 0) & (values != 0)
        if lost.any():
            raise ValueError(f"{name} holds {values[lost][0].item():g}; allowed: numbers that {dtype} can hold")
    return stored


def _has_stateful_parent(module: object, prefix: str) -> bool:
    for name in prefix.split(".")[:-1]:
        if isinstance(module, StatefulModule):
            return True
        module = getattr(module, name, None)
    return False


def _check_copies(module: nn.Module, load: Load) -> None:
    """What would fail only as it is copied, which a rehearsal does not do."""
    own = module.named_parameters(remove_duplicate=False), module.named_buffers(remove_duplicate=False)
    for name, target in itertools.chain(*own):
        if not isinstance(stored := load.entries.get(load.prefix + name), torch.Tensor):
            continue
        check_tensor(load.prefix + name, stored, target.dtype)
        if stored.is_meta and not (target.is_meta or load.assigns):
            raise ValueError(f"{load.prefix}{name} is on the meta device; allowed: a tensor with data")
        if target.is_inference() and not (torch.is_inference_mode_enabled() or load.assigns):
            raise RuntimeError(f"{load.prefix}{name} was made under torch.inference_mode(), so load it there too")


def _rehearse(module: nn.Module, load: Load) -> None:
    """Raise what the load would raise for this module and those below it."""
    call = private.running_load()
    if _has_stateful_parent(call.get("self"), load.prefix):
        return  # That one's rehearsal has covered it.
    _check_copies(module, load)
    entries: Any = OrderedDict((key, each) for key, each in load.entries.items() if key.startswith(load.prefix))
    metadata = {**getattr(call.get("state_dict"), "_metadata", {}), load.prefix[:-1]: load.metadata}
    entries._metadata = {name: dict(each) for name, each in metadata.items()}  # torch notes `assign` in these.
    root = private.shallow_twin(module, _is_stand_in=True)
    for name in reversed(load.prefix.split(".")[:-1]):
        root, child = nn.Module(), root
        root.add_module(name, child)
    # With nothing to load there is nothing to undo, and torch can list all that the whole model lacks.
    root.load_state_dict(entries, strict=bool(entries and call.get("strict")), assign=True)
