"""One layer's keys and values for a batch. Each sequence's lie at its front, without its padding."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_attention.hf.padding import is_at_hand
from ascend_attention.nn.attention_modes import AttentionMode
from ascend_attention.nn.caches.past import capacity_for
from ascend_attention.nn.caches.split_channels import extra_width, joined, pad_values, split_keys
from ascend_attention.ops.set_rows import set_rows


class Rows(NamedTuple):
    values: Tensor  # [B, capacity, H, D]
    scales: Tensor | None  # [B, capacity, H] for int8.

    def unpacked(self, length: int, channels: Tensor | None) -> Tensor:
        values = self.values[:, :length].float()
        return values if self.scales is None else joined(values * self.scales[:, :length, :, None], channels)

    def with_capacity(self, capacity: int) -> "Rows":
        def grown(tensor: Tensor) -> Tensor:
            return torch.nn.functional.pad(tensor, (0, 0) * (tensor.dim() - 2) + (0, capacity - tensor.shape[1]))

        return Rows(grown(self.values), None if self.scales is None else grown(self.scales))


def _is_surely_empty(chosen: Tensor) -> bool:
    """On a card the host does not look, and the kernels skip the work."""
    return is_at_hand(chosen) and not chosen.any()


class RaggedCache:
    """The lengths stay on the device. The host knows only bounds for them, `least` and `most`."""

    def __init__(self, mode: AttentionMode, like: Tensor, capacity: int, channels: Tensor | None = None) -> None:
        """`like` is keys [B, S, H, D], and `channels` those of theirs that an int8 cache splits."""
        batch, _, heads, width = like.shape
        self.mode, dtype = mode, mode.cache_dtype(like.dtype)
        self.channels = None if channels is None else channels.to(like.device)

        def empty() -> Rows:
            scales = like.new_zeros(batch, capacity, heads, dtype=torch.float32) if dtype == torch.int8 else None
            return Rows(like.new_zeros(batch, capacity, heads, width + extra_width(channels), dtype=dtype), scales)

        self.keys, self.values = empty(), empty()
        self.lengths, self.least, self.most = like.new_zeros(batch, dtype=torch.int32), 0, 0
        # What the sparse modes have taken off a sequence's keys, once it had more than sparse_count.
        self.center = like.new_zeros(batch, 1, heads, width, dtype=torch.float32)
        self.is_centered = like.new_zeros(batch, dtype=torch.bool)

    @property
    def capacity(self) -> int:
        return self.keys.values.shape[1]

    @property
    def nbytes(self) -> int:
        """Of the tokens so far, with their padding."""
        held = [each[:, : self.most] for each in (*self.keys, *self.values) if each is not None]
        is_centering = self.mode.is_sparse and self.most > self.mode.sparse_count
        return sum(each.nbytes for each in held) + is_centering * self.center.nbytes

    def make_room(self, rows: int) -> None:
        is_locked = self.keys.values.is_inference() and not torch.is_inference_mode_enabled()
        if self.most + rows > self.capacity or is_locked:
            capacity = capacity_for(self.most + rows)
            self.keys, self.values = self.keys.with_capacity(capacity), self.values.with_capacity(capacity)

    def append(self, key: Tensor, value: Tensor, real: Tensor | None) -> Iterator[tuple[Tensor | None, bool]]:
        """Write tokens [B, S, H, D] in one part or two. After each, yield its tokens and whether their rows select.

        A sequence's first sparse_count rows read every key, and its center comes from their keys alone. So no row
        depends on a later one, or on how the tokens are cut into steps.
        """
        count, rows, least = self.mode.sparse_count, key.shape[1], self.least
        self.least, self.most = least + (rows if real is None else 0), min(self.most + rows, self.capacity)
        if not self.mode.is_sparse or self.most <= count:
            self._write(key, value, real)
            yield real, False
            return
        late = real
        if least < count:
            real = key.new_ones(key.shape[:2], dtype=torch.bool) if real is None else real
            late = real & (self.lengths[:, None] + real.cumsum(1) > count)
            if not _is_surely_empty(early := real & ~late):
                self._write(key, value, early)
                yield early, False
            if _is_surely_empty(late):
                return
        if least <= count:
            self._center(~self.is_centered if late is None else ~self.is_centered & late.any(1))
        self._write(key - self.center, value, late)
        yield late, True

    def extend(self, key: Tensor, value: Tensor, real: Tensor | None) -> None:
        for _ in self.append(key, value, real):
            pass

    def converted(self, mode: AttentionMode, like: Tensor, channels: Tensor | None) -> "RaggedCache":
        """Written in the order in which steps would have, which gives the same rounding."""
        made = RaggedCache(mode, like, self.capacity, channels)
        real = torch.arange(self.most, device=like.device) < self.lengths[:, None]
        made.extend(
            self.keys.unpacked(self.most, self.channels) + self.center,
            self.values.unpacked(self.most, self.channels),
            real,
        )
        return made

    def truncate(self, lengths: Tensor, least: int, most: int) -> None:
        self.make_room(0)
        # A sequence that has lost some of the keys that made its center gets them back as they were.
        is_stale = self.is_centered & (lengths < self.mode.sparse_count)
        if self.mode.is_sparse and self.most > self.mode.sparse_count and not _is_surely_empty(is_stale):
            self._rewrite_first(self.keys.unpacked(self.mode.sparse_count, self.channels) + self.center, is_stale)
            self.center = self.center.masked_fill(is_stale[:, None, None, None], 0)
            self.is_centered = self.is_centered & ~is_stale
        self.lengths, self.least, self.most = lengths, least, most

    def select(self, sequences: Tensor) -> None:
        self.keys, self.values = (
            Rows(each.values[sequences], None if each.scales is None else each.scales[sequences])
            for each in (self.keys, self.values)
        )
        self.lengths, self.center = self.lengths[sequences], self.center[sequences]
        self.is_centered = self.is_centered[sequences]

    def _slots(self, ranks: Tensor, chosen: Tensor | None) -> Tensor:
        firsts = torch.arange(self.lengths.shape[0], device=ranks.device, dtype=torch.int32) * self.capacity
        slots = firsts[:, None] + ranks
        return slots if chosen is None else slots.masked_fill(~chosen, -1)

    def _write(self, key: Tensor, value: Tensor, chosen: Tensor | None) -> None:
        if chosen is None:
            totals = torch.arange(1, key.shape[1] + 1, device=key.device, dtype=torch.int32)
        else:
            totals = chosen.cumsum(1, dtype=torch.int32)
        ends = self.lengths[:, None] + totals
        slots, self.lengths = self._slots(ends - 1, chosen), ends[:, -1].contiguous()
        for target, rows in (
            (self.keys, split_keys(key, self.channels)),
            (self.values, pad_values(value, self.channels)),
        ):
            set_rows(target.values, slots, rows, scales=target.scales)

    def _rewrite_first(self, keys: Tensor, sequences: Tensor) -> None:
        ranks = torch.arange(keys.shape[1], device=keys.device, dtype=torch.int32)
        set_rows(
            self.keys.values,
            self._slots(ranks, sequences[:, None]),
            split_keys(keys, self.channels),
            scales=self.keys.scales,
        )

    def _center(self, sequences: Tensor) -> None:
        if _is_surely_empty(sequences):
            return
        first = self.keys.unpacked(self.mode.sparse_count, self.channels)
        self.center = torch.where(sequences[:, None, None, None], first.mean(1, keepdim=True), self.center)
        self._rewrite_first(first - self.center, sequences)
        self.is_centered = self.is_centered | sequences
