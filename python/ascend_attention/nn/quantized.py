"""What the int8 modules share: buffers that keep their dtypes, a checked state dict, and per-tensor scales."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ascend_attention.ops import arguments


class QuantizedModule(torch.nn.Module):
    _version = 1  # Of the state dict. Version 1 is SmoothQuant's.

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """`.half()` on a whole model must not round the scales, so only the device follows."""

        def move(tensor: torch.Tensor) -> torch.Tensor:
            moved = fn(tensor)
            return moved if moved.dtype == tensor.dtype else tensor.to(moved.device)

        return super()._apply(move, recurse)  # type: ignore[no-untyped-call]

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *others: Any
    ) -> None:
        version = local_metadata.get("version", 1)
        if version > self._version:
            raise ValueError(
                f"the state dict of {prefix.rstrip('.') or type(self).__name__} has version {version}; "
                f"allowed: up to {self._version}. Upgrade ascend-attention"
            )
        for name, buffer in self.named_buffers(recurse=False):
            stored = state_dict.get(prefix + name)
            if not isinstance(stored, torch.Tensor):
                continue
            if stored.dtype != buffer.dtype and not (stored.is_floating_point() and buffer.is_floating_point()):
                raise TypeError(f"{prefix}{name} has dtype {stored.dtype}; allowed: {buffer.dtype}")
            # SmoothQuant saves a bias as [out] or as [1, out].
            if stored.shape == (1, *buffer.shape):
                stored = stored[0]
            state_dict[prefix + name] = stored.to(buffer.dtype)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *others)


def positive_size(name: str, value: object) -> int:
    if (size := arguments.integer(name, value)) < 1:
        raise ValueError(f"{name} is {size}; allowed: at least 1")
    return size


def positive_scale(name: str, value: object) -> float:
    if not 0 < (scale := arguments.real(name, value)) < math.inf:
        raise ValueError(f"{name} is {scale}; allowed: a positive, finite number")
    return scale


def scale_for(name: str, tensor: torch.Tensor) -> float:
    """The step at which int8 just holds `tensor`. Any step holds zeros."""
    largest = float(tensor.detach().abs().max())
    if not math.isfinite(largest):
        raise ValueError(f"{name} holds {largest}; allowed: finite numbers")
    return (largest or 1.0) / 127


def to_int8(tensor: torch.Tensor, scale: torch.Tensor | float) -> torch.Tensor:
    return (tensor.detach().float() / scale).round().clamp(-128, 127).to(torch.int8)
