"""The keys or the values of a batch of sequences that grow together."""

import functools
from typing import Any

import numpy as np
import torch

from ascend_attention import arguments
from ascend_attention.nn.caches import cache_dtypes, past
from ascend_attention.nn.caches.eager import never_compiled
from ascend_attention.nn.quantized import RunningModule, positive_size
from ascend_attention.nn.state import Load, check_tensor
from ascend_attention.ops.set_rows import set_rows


def _with_capacity(filled: torch.Tensor, capacity: int) -> torch.Tensor:
    with torch.inference_mode(False):  # So that the cache stays usable outside inference mode.
        buffer = torch.zeros(len(filled), capacity, *filled.shape[2:], dtype=filled.dtype, device=filled.device)
    buffer[:, : filled.shape[1]] = filled
    return buffer


@functools.lru_cache(maxsize=2)  # All layers of a step write the same slots.
def _slots(batch: int, capacity: int, start: int, end: int) -> torch.Tensor:
    return torch.from_numpy(np.arange(batch)[:, None] * capacity + np.arange(start, end))


class KVCache(RunningModule):
    """Behaves like `torch.cat` along the sequence, but writes only the new rows.

    The first rows, [B, S, ..., D], fix every size but S, and the device.

    Args:
        capacity: Tokens to make room for at first. The cache grows past it when it must.
        dtype: What is stored; by default the first rows' dtype. int8 quantises floating rows as `quantize` does.
        scale_dtype: fp32 or fp16, for those scales.

    Attributes:
        length: The tokens held.
        buffer: [B, capacity, ..., D], which an operator reads without a copy if it is given `length` too.
        scale_buffer: [B, capacity, ...], or None.

    Example:
        keys = aa.nn.KVCache(dtype=torch.int8)
        keys.append(torch.randn(2, 100, 8, 128))
        keys.append(torch.randn(2, 1, 8, 128))  # [2, 101, 8, 128], with keys.scales [2, 101, 8]
    """

    _version = 1  # Of the state dict: "values" and "scales", as far as they exist.
    buffer: torch.Tensor | None
    scale_buffer: torch.Tensor | None

    def __init__(
        self, capacity: int | None = None, *, dtype: torch.dtype | None = None, scale_dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self._least_capacity = 0 if capacity is None else positive_size("capacity", capacity)
        self._dtype = None if dtype is None else cache_dtypes.of_values("dtype", dtype)
        self._scale_dtype = cache_dtypes.of_scales("scale_dtype", scale_dtype)
        self.register_buffer("buffer", None, persistent=False)
        self.register_buffer("scale_buffer", None, persistent=False)
        self.length = 0

    @property
    def values(self) -> torch.Tensor | None:
        """[B, length, ..., D], a view of the buffer. None before the first rows."""
        return None if (buffer := self.buffer) is None else buffer[:, : self.length]

    @property
    def scales(self) -> torch.Tensor | None:
        """[B, length, ...]. None unless the cache quantises."""
        return None if (scales := self.scale_buffer) is None else scales[:, : self.length]

    @never_compiled
    def append(self, rows: torch.Tensor) -> torch.Tensor:
        """Add rows [B, S, ..., D] and return `values`. Results of earlier calls keep their contents."""
        self._check(rows)
        end = self.length + rows.shape[1]
        buffer, scales = self.buffer, self.scale_buffer
        if buffer is None:
            buffer, scales = self._hold(*self._nothing_like(rows), end)
        elif end > buffer.shape[1]:
            buffer, scales = self._hold(buffer[:, : self.length], self.scales, end)
        slots = _slots(*buffer.shape[:2], self.length, end).to(buffer.device)
        set_rows(buffer, slots, rows.detach(), scales=scales)
        if buffer is not self.buffer:
            self.buffer, self.scale_buffer = buffer, scales
        self.length = end
        return buffer[:, :end]

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """The same as `append`."""
        return self.append(rows)

    def truncate(self, length: int) -> None:
        """Forget the tokens from `length` on. Later rows take their place, in earlier results too."""
        if not 0 <= (kept := arguments.integer("length", length)) <= self.length:
            raise ValueError(f"length is {kept}; allowed: 0..{self.length}")
        self.length = kept

    def match_capacity(self, other: "KVCache") -> None:
        """Give both caches the larger of their capacities, since an operator takes keys and values of one shape."""
        held = [(cache, buffer) for cache in (self, other) if (buffer := cache.buffer) is not None]
        capacity = max((buffer.shape[1] for _, buffer in held), default=0)
        for cache, buffer in held:
            if buffer.shape[1] < capacity:
                scales = cache.scales
                cache.buffer = _with_capacity(buffer[:, : cache.length], capacity)
                cache.scale_buffer = None if scales is None else _with_capacity(scales, capacity)

    def reset(self) -> None:
        """Start again, with rows of any shape."""
        self.buffer, self.scale_buffer, self.length = None, None, 0

    def replace(self, values: torch.Tensor, scales: torch.Tensor | None = None) -> None:
        """Hold a copy of `values` [B, L, ..., D], and of their `scales` [B, L, ...], in place of the contents."""
        self._check_contents("", values, scales)
        device = values.device if self.buffer is None else self.buffer.device
        scales = None if scales is None else scales.detach().to(device, self._scale_dtype)
        self.buffer, self.scale_buffer = self._hold(values.detach().to(device), scales, values.shape[1])
        self.length = values.shape[1]

    def extra_repr(self) -> str:
        values = self.values
        return "empty" if values is None else f"shape={list(values.shape)}, dtype={values.dtype}"

    def _check(self, rows: torch.Tensor) -> None:
        held = self.buffer
        arguments.require_tensors(**({} if held is None else {"the cache": held}), rows=rows)
        if rows.dim() < 3:
            raise ValueError(f"rows has shape {list(rows.shape)}; allowed: [batch, tokens, ..., width]")
        if held is not None and (rows.shape[0], rows.shape[2:]) != (held.shape[0], held.shape[2:]):
            allowed = ", ".join(map(str, [len(held), "tokens", *held.shape[2:]]))
            raise ValueError(f"rows has shape {list(rows.shape)}; allowed: [{allowed}], like the earlier rows")
        if self.scale_buffer is not None:
            cache_dtypes.check_floating("rows", rows)

    def _nothing_like(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        values = rows.new_empty(len(rows), 0, *rows.shape[2:], dtype=self._dtype)
        quantises = values.dtype == torch.int8 and rows.is_floating_point()
        return values, values.new_empty(values.shape[:-1], dtype=self._scale_dtype) if quantises else None

    def _hold(
        self, values: torch.Tensor, scales: torch.Tensor | None, length: int
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """New buffers that start with these, and have room for `length` tokens."""
        capacity = self._least_capacity if 0 < length <= self._least_capacity else past.capacity_for(length)
        return _with_capacity(values, capacity), None if scales is None else _with_capacity(scales, capacity)

    def _check_contents(self, prefix: str, values: torch.Tensor, scales: torch.Tensor | None) -> None:
        given = {f"{prefix}values": values, **({} if scales is None else {f"{prefix}scales": scales})}
        arguments.require_tensors(**given)
        if values.dim() < 3 or (scales is not None and scales.shape != values.shape[:-1]):
            shapes = [list(each.shape) for each in given.values()]
            raise ValueError(f"{prefix}values and scales have shapes {shapes}; allowed: [B, L, ..., D] and [B, L, ...]")
        allowed = torch.int8 if scales is not None and self._dtype is None else self._dtype
        if allowed not in (None, values.dtype):
            raise TypeError(f"{prefix}values has dtype {values.dtype}; allowed: {allowed}")
        if scales is not None:
            if self._dtype not in (None, torch.int8):
                raise ValueError(f"{prefix}scales is given; allowed: only for an int8 cache")
            check_tensor(f"{prefix}scales", scales, self._scale_dtype, is_scale=True)
        if values.is_meta and self.buffer is not None and not self.buffer.is_meta:
            raise ValueError(f"{prefix}values is on the meta device; allowed: a tensor with data")

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        held = {name: each for name, each in (("values", self.values), ("scales", self.scales)) if each is not None}
        for name, filled in held.items():  # A copy, since the buffer changes, and torch.save writes all of a view's.
            destination[prefix + name] = filled.clone(memory_format=torch.contiguous_format)
        # Tells an entry that has since been taken out from one that the cache never had.
        getattr(destination, "_metadata", {}).get(prefix[:-1], {})["entries"] = list(held)

    def _prepare_load(self, load: Load) -> None:
        entries, prefix, saved = load.entries, load.prefix, load.metadata.get("entries")
        values, scales = entries.pop(prefix + "values", None), entries.pop(prefix + "scales", None)
        if values is None and scales is None:
            was_empty = "version" in load.metadata and not saved and not any(key.startswith(prefix) for key in entries)
            if was_empty:
                self.reset()
            elif self.buffer is not None:
                load.missing_keys.append(prefix + "values")
            return
        self._check_contents(prefix, values, scales)
        had_scales = self.scale_buffer is not None if saved is None else "scales" in saved
        if had_scales and scales is None and values.dtype == torch.int8:
            raise ValueError(f"{prefix}scales is missing; allowed: quantised values together with their scales")
        if not self._is_stand_in:
            self.replace(values, scales)
