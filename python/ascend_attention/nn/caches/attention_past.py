"""One layer's past keys or values: a value that callers may keep, over a `KVCache` that grows in place.

Only the newest past of a cache may append to it, and only once. A second step from the same past gets a copy, so the
first one's result stays as it was.
"""

from typing import NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ascend_attention import arguments
from ascend_attention.nn.caches.kv_cache import KVCache
from ascend_attention.nn.caches.split_channels import extra_width, joined, pad_values, split_keys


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


class SplitPast(NamedTuple):
    """An int8 past of a layer whose keys have huge channels. Each of those takes two int8 digits.

    Attributes:
        values: int8 [B, H, L, D + m]. The last m channels are the high digits.
        scales: fp32 [B, H, L].
        center: As in `PackedPast`.
        channels: int64 [B, H, m], the channel that each high digit belongs to. It is the same for every sequence.
    """

    values: torch.Tensor
    scales: torch.Tensor
    center: torch.Tensor | None
    channels: torch.Tensor

    @property
    def shape(self) -> torch.Size:
        """[B, H, L, D]."""
        return torch.Size([*self.values.shape[:-1], self.values.shape[-1] - extra_width(self.channels)])

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self if each is not None)

    def unpack(self) -> torch.Tensor:
        """fp32 [B, H, L, D]."""
        rows = joined(self.values * self.scales[..., None], self.channels[:, :, None])
        return PackedPast(rows, None, self.center).unpack()


Past = torch.Tensor | PackedPast | SplitPast

# The cache under each past that has not been extended yet.
_caches: dict[torch.Tensor, KVCache] = WeakIdKeyDictionary()  # type: ignore[assignment]


def _packed(past: Past) -> PackedPast | SplitPast:
    return PackedPast(past) if isinstance(past, torch.Tensor) else past


def packed_past(
    values: torch.Tensor, scales: torch.Tensor | None, center: torch.Tensor | None, channels: torch.Tensor | None
) -> PackedPast | SplitPast:
    """From a cache's rows [B, L, H, ...]."""
    values, scales = values.transpose(1, 2), None if scales is None else scales.transpose(1, 2)
    if channels is None or scales is None:
        return PackedPast(values, scales, center)
    return SplitPast(values, scales, center, channels.expand(len(values), -1, -1))


def channels_of(past: Past) -> torch.Tensor | None:
    return past.channels[0] if isinstance(past, SplitPast) else None


def _address(tensor: torch.Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def check(name: str, past: object, batch: int, heads: int, width: int, beside: torch.Tensor) -> int:
    """Returns the past's length."""
    if not isinstance(past, torch.Tensor | PackedPast | SplitPast):
        raise TypeError(f"{name} is of type {type(past).__name__}; allowed: a tensor or a PackedPast")
    values, scales, center = _packed(past)[:3]
    channels = past.channels if isinstance(past, SplitPast) else None
    stored = width + extra_width(channels)
    arguments.require_tensors(**{"the model": beside, name: values})
    if values.dim() != 4 or (*values.shape[:2], values.shape[3]) != (batch, heads, stored):
        raise ValueError(f"{name} has shape {list(values.shape)}; allowed: [{batch}, {heads}, tokens, {stored}]")
    if not (values.is_floating_point() if scales is None else values.dtype == torch.int8):
        raise TypeError(f"{name} has dtype {values.dtype}; allowed: a floating one, or int8 with scales")
    parts = ("scales", scales, values.shape[:3]), ("center", center, (batch, heads, width))
    for part, tensor, shape in (*parts, ("channels", channels, (batch, heads, stored - width))):
        if tensor is not None and tensor.shape != shape:
            raise ValueError(f"{name}.{part} has shape {list(tensor.shape)}; allowed: {list(shape)}")
    return values.shape[2]


def truncated(past: Past, length: int) -> Past:
    """The first `length` tokens."""
    if isinstance(past, torch.Tensor):
        return past[:, :, :length]
    if isinstance(past, SplitPast):
        return past._replace(values=past.values[:, :, :length], scales=past.scales[:, :, :length])
    scales = None if past.scales is None else past.scales[:, :, :length]
    return PackedPast(past.values[:, :, :length], scales, past.center)


class GrowingPast:
    """A past during one step. One in another dtype is converted, and one that is not the newest is copied."""

    def __init__(
        self,
        past: Past | None,
        dtype: torch.dtype,
        capacity: int | None,
        center_count: int | None = None,
        *,
        channels: torch.Tensor | None = None,
        are_keys: bool = True,
    ) -> None:
        """`center_count` is how many keys make the center, if they are to have one."""
        self._dtype, self._capacity, self.channels = dtype, capacity, channels
        self._widen = split_keys if are_keys else pad_values
        self.center: torch.Tensor | None = None
        if past is None:
            self.cache = KVCache(capacity, dtype=dtype)
            return
        packed = _packed(past)
        values, scales, center = packed[:3]
        # A past that was cut back has lost some of the keys that made its center.
        has_stale_center = center is not None and values.shape[2] < (center_count or 0)
        if values.dtype != dtype or has_stale_center or extra_width(channels_of(past)) != extra_width(channels):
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
        self.cache.append(self._widen(rows if self.center is None else rows - self.center[:, None], self.channels))

    def center_on_first(self, count: int) -> None:
        """Take the mean of the first `count` rows off all rows, later ones included. Only the first call does so."""
        if self.center is None:
            rows = self.result().unpack()
            self.center = rows[:, :, :count].mean(2)
            self._restart(rows - self.center[:, :, None])

    def result(self) -> PackedPast | SplitPast:
        values, scales = self.cache.values, self.cache.scales
        assert values is not None
        past = packed_past(values, scales, self.center, self.channels)
        _caches[past.values] = self.cache
        return past

    def _restart(self, rows: torch.Tensor) -> None:
        self.cache = KVCache(self._capacity, dtype=self._dtype)
        self.cache.append(self._widen(rows.transpose(1, 2), self.channels))
