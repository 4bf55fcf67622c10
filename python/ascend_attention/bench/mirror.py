"""Runs code that was written for CPU tensors on a card, for the tests' tables of cases and for the benchmark."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ascend_attention._torch import private


def require_card() -> Any:
    """`torch.npu`, or an error that says why there is no card."""
    try:
        import torch_npu
    except Exception as error:  # It raises the bare Exception too.
        raise RuntimeError(f"torch_npu cannot be imported: {error}. Run `ascend-attention doctor`") from error
    if not torch_npu.npu.is_available():
        raise RuntimeError("torch_npu finds no card. Run `ascend-attention doctor`")
    return torch_npu.npu


def _whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_empty(0).set_(tensor.untyped_storage())


class Mirror:
    """Arguments with each tensor copied to the card. Strides, offsets and shared memory stay as they are."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._storages: dict[tuple[int, torch.dtype], torch.Tensor] = {}
        self.arguments = {name: self._on_card(value) for name, value in arguments.items()}

    def _on_card(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or not value.is_cpu:
            return value
        key = (value.untyped_storage().data_ptr(), value.dtype)
        if key not in self._storages:
            self._storages[key] = _whole_storage(value).to("npu")
        return self._storages[key].as_strided(value.shape, value.stride(), value.storage_offset())

    def copy_back(self, tensor: torch.Tensor) -> None:
        """The whole storage, so that a write beside the view shows too."""
        _whole_storage(tensor).copy_(self._storages[tensor.untyped_storage().data_ptr(), tensor.dtype])
        torch.autograd.graph.increment_version(tensor)


class OperatorCalls(private.TorchDispatchMode):  # type: ignore[misc]
    """Notes each call of one of our operators, with its arguments by name."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, dict[str, Any]]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func.namespace != "ascend_attention":
            return func(*args, **(kwargs or {}))
        names = (parameter.name for parameter in private.schema_of(func).arguments)
        arguments = dict(zip(names, args, strict=False)) | (kwargs or {})
        self.calls.append((func, arguments))
        return self.run(func, arguments)

    def run(self, overload: Any, arguments: dict[str, Any]) -> Any:
        return overload(**arguments)


class OnCard(OperatorCalls):
    """In this block our operators take and give CPU tensors, but run on the card."""

    def run(self, overload: Any, arguments: dict[str, Any]) -> Any:
        mirror = Mirror(arguments)
        results = overload(**mirror.arguments)
        for parameter in private.schema_of(overload).arguments:
            if parameter.is_write and (written := arguments.get(parameter.name)) is not None:
                mirror.copy_back(written)
        if isinstance(results, tuple):
            return tuple(each.cpu() for each in results)
        return None if results is None else results.cpu()
