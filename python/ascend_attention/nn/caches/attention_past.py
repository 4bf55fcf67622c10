"""One layer's past keys or values: a value that callers may keep, over a `KVCache` that grows in place.

Only the newest past of a cache may append to it, and only once. A second step from the same past gets a copy, so the
first one's result stays as it was.
"""

from typing import NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ascend_attention import arguments
from ascend_attention.nn.caches.kv_cache import KVCache


class PackedPast(NamedTuple):
    """Keys or values in the form that the operators read. They stand for values * scales + center.

    Attributes:
        values: [B, H, L, D], int8 or 16-bit.
        scales: fp32 [B, H, L] for int8, else None.
        center: fp32 [B, H, D], the mean that sparse attention took off the keys, or None.
    """

    values: torch.Tensor
    scales: torch.Tensor | None = None
    center: torch.Tensor | None = None

    @property
    def shape(self) -> torch.Size:
        return self.values.shape

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self if each is not None)

    def unpack(self) -> torch.Tensor:
        """fp32 [B, H, L, D]."""
        rows = self.values.float() if self.scales is None else self.values * self.scales[..., None]
        return rows if self.center is None else rows + self.center[:, :, None]


Past = torch.Tensor | PackedPast

# The cache under each past that has not been extended yet.
_caches: dict[torch.Tensor, KVCache] = WeakIdKeyDictionary()  # type: ignore[assignment]


def _packed(past: Past) -> PackedPast:
    return past if isinstance(past, PackedPast) else PackedPast(past)


def _address(tensor: torch.Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def check(name: str, past: object, batch: int, heads: int, width: int, beside: torch.Tensor) -> int:
    """Returns the past's length."""
    if not isinstance(past, torch.Tensor | PackedPast):
        raise TypeError(f"{name} is of type {type(past).__name__}; allowed: a tensor or a PackedPast")
    values, scales, center = _packed(past)
    arguments.require_tensors(**{"the model": beside, name: values})
    if values.dim() != 4 or (*values.shape[:2], values.shape[3]) != (batch, heads, width):
        raise ValueError(f"{name} has shape {list(values.shape)}; allowed: [{batch}, {heads}, tokens, {width}]")
    if not (values.is_floating_point() if scales is None else values.dtype == torch.int8):
        raise TypeError(f"{name} has dtype {values.dtype}; allowed: a floating one, or int8 with scales")
    for part, tensor, shape in (("scales", scales, values.shape[:3]), ("center", center, (batch, heads, width))):
        if tensor is not None and tensor.shape != shape:
            raise ValueError(f"{name}.{part} has shape {list(tensor.shape)}; allowed: {list(shape)}")
    return values.shape[2]


def truncated(past: Past, length: int) -> Past:
    """The first `length` tokens."""
    if not isinstance(past, PackedPast):
        return past[:, :, :length]
    scales = None if past.scales is None else past.scales[:, :, :length]
    return PackedPast(past.values[:, :, :length], scales, past.center)


class GrowingPast:
    """A past during one step. One in another dtype is converted, and one that is not the newest is copied."""

    def __init__(
        self, past: Past | None, dtype: torch.dtype, capacity: int | None, center_count: int | None = None
    ) -> None:
        """`center_count` is how many keys make the center, if they are to have one."""
        self._dtype, self._capacity = dtype, capacity
        self.center: torch.Tensor | None = None
        if past is None:
            self.cache = KVCache(capacity, dtype=dtype)
            return
        values, scales, center = packed = _packed(past)
        # A past that was cut back has lost some of the keys that made its center.
        has_stale_center = center is not None and values.shape[2] < (center_count or 0)
        if values.dtype != dtype or has_stale_center:
            rows = packed.unpack()
            # In the order in which steps would have written them, which gives the same rounding.
            self._restart(rows[:, :, :center_count])
            if center_count is not None and rows.shape[2] > center_count:
                self.center_on_first(center_count)
                self.append(rows[:, :, center_count:].transpose(1, 2))
            return
        self.center = center
        cache = _caches.pop(values, None)
        if cache is None or _address(scales) != _address(cache.scale_buffer):
            cache = KVCache(capacity, dtype=dtype)
            cache.replace(values.transpose(1, 2), None if scales is None else scales.transpose(1, 2))
        self.cache = cache

    def append(self, rows: torch.Tensor) -> None:
        """Write rows [B, S, H, D]."""
        self.cache.append(rows if self.center is None else rows - self.center[:, None])

    def center_on_first(self, count: int) -> None:
        """Take the mean of the first `count` rows off all rows, later ones included. Only the first call does so."""
        if self.center is None:
            rows = self.result().unpack()
            self.center = rows[:, :, :count].mean(2)
            self._restart(rows - self.center[:, :, None])

    def result(self) -> PackedPast:
        values, scales = self.cache.values, self.cache.scales
        assert values is not None
        past = PackedPast(values.transpose(1, 2), None if scales is None else scales.transpose(1, 2), self.center)
        _caches[past.values] = self.cache
        return past

    def _restart(self, rows: torch.Tensor) -> None:
        self.cache = KVCache(self._capacity, dtype=self._dtype)
        self.cache.append(rows.transpose(1, 2))
