"""What the int8 modules share: buffers that keep their dtypes, and per-tensor scales."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ascend_attention import arguments
from ascend_attention.nn.state import Load, StatefulModule, check_tensor


class QuantizedModule(StatefulModule):
    _version = 1  # Of the state dict. Version 1 is SmoothQuant's.

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """`.half()` on a whole model must not round the scales, so only the device follows."""

        def move(tensor: torch.Tensor) -> torch.Tensor:
            moved = fn(tensor)
            return moved if moved.dtype == tensor.dtype else tensor.to(moved.device)

        return super()._apply(move, recurse)  # type: ignore[no-untyped-call]

    def _prepare_load(self, load: Load) -> None:
        for name, buffer in self.named_buffers(recurse=False):
            if isinstance(stored := load.entries.get(key := load.prefix + name), torch.Tensor):
                check_tensor(key, stored, buffer.dtype)
                # SmoothQuant saves a bias as [out] or as [1, out].
                load.entries[key] = (stored[0] if stored.shape == (1, *buffer.shape) else stored).to(buffer.dtype)


class RunningModule(QuantizedModule):
    """Writes to its buffers as it runs. So they are never inference tensors, which only inference mode may write."""

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        with torch.inference_mode(False):
            return super()._apply(fn, recurse)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if torch.is_inference_mode_enabled():
            self._apply(lambda buffer: buffer.clone() if buffer.is_inference() else buffer)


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
