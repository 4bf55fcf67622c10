"""The four attention modes over a `RaggedCache`, with one call of each operator for the whole batch."""

from typing import NamedTuple

import torch
from torch import Tensor

from ascend_attention.arguments import INT64_MAX
from ascend_attention.hf.padding import Compaction
from ascend_attention.hf.ragged_cache import RaggedCache
from ascend_attention.nn.attention_modes import MAX_SPARSE_COUNT, ROWS_AT_ONCE
from ascend_attention.nn.int8_reading import Int8Reader
from ascend_attention.ops.lightning_indexer import lightning_indexer
from ascend_attention.ops.sparse_flash_attention import sparse_flash_attention


class Window(NamedTuple):
    """A model's window counts padding too, so it may hold fewer than `size` real tokens."""

    size: int
    starts: Tensor  # [B, S]: the first key that each row sees.


class _Reader:
    """The rows [B, S, N, D] of the tokens that were written last, with each sequence's at its front."""

    def __init__(self, cache: RaggedCache, query: Tensor, counts: Tensor | None, window: Window | None) -> None:
        self._cache, self._query, self._counts, self._window = cache, query, counts, window

    def _ranks(self, count: int) -> Tensor:
        return torch.arange(count, device=self._query.device, dtype=torch.int32)

    def _in_window(self) -> Tensor | None:
        return None if self._window is None else self._ranks(self._cache.most) >= self._window.starts[:, None, :, None]

    def in_float(self, scale: float, is_first_step: bool) -> Tensor:
        cache, query, mask = self._cache, self._query, self._in_window()
        key, value = (each.values[:, : cache.most].transpose(1, 2) for each in (cache.keys, cache.values))
        batch, rows, _, width = query.shape
        is_causal = is_first_step and mask is None
        if not is_causal and (rows > 1 or cache.least < cache.most):
            earlier = cache.lengths - (rows if self._counts is None else self._counts)
            so_far = self._ranks(cache.most) <= (earlier[:, None] + self._ranks(rows))[:, None, :, None]
            mask = so_far if mask is None else mask & so_far
        attention = torch.nn.functional.scaled_dot_product_attention
        if rows == 1:  # With a group's heads as the rows, its keys are read once.
            grouped = query.reshape(batch, key.shape[1], -1, width)
            return attention(grouped, key, value, mask, scale=scale).reshape(query.shape)
        out = attention(query.transpose(1, 2), key, value, mask, is_causal=is_causal, scale=scale, enable_gqa=True)
        return out.transpose(1, 2)

    def _selection(self) -> dict[str, object]:
        """The indexers' window is one size for all rows. With padding they give more picks; `_kept` keeps the best."""
        count, window = self._cache.mode.sparse_count, self._window
        if window is not None and self._cache.least < self._cache.most:
            count = max(count, min(window.size, MAX_SPARSE_COUNT))
        return {
            "actual_seq_lengths_query": self._counts,
            "actual_seq_lengths_key": self._cache.lengths,
            "sparse_count": count,
            "ordered": count > self._cache.mode.sparse_count,
            "pre_tokens": INT64_MAX if window is None else window.size - 1,
        }

    def _kept(self, picks: Tensor) -> Tensor:
        if self._window is None:
            return picks
        is_seen = picks >= self._window.starts[:, :, None, None]
        return picks.masked_fill(~is_seen | (is_seen.cumsum(-1) > self._cache.mode.sparse_count), -1)

    def in_int8(self, scale: float, selects: bool) -> Tensor:
        (key, key_scale), (value, value_scale) = self._cache.keys, self._cache.values
        assert key_scale is not None and value_scale is not None
        reader = Int8Reader(self._query, key, key_scale, self._cache.channels)
        picks = self._kept(reader.picks(**self._selection())) if selects else None
        return reader.attend(
            value,
            value_scale,
            softmax_scale=scale,
            attn_mask=None if selects else self._in_window(),
            actual_seq_lengths_query=self._counts,
            actual_seq_lengths_kv=self._cache.lengths,
            sparse_indices=picks,
        )

    def in_16_bits(self, scale: float, selects: bool) -> Tensor:
        cache, key = self._cache, self._cache.keys.values
        rows = self._query.to(key.dtype)
        if selects:
            picks, _ = lightning_indexer(rows, key, rows.new_ones(rows.shape[:-1]), **self._selection())  # type: ignore[arg-type]
        else:
            ranks = self._ranks(min(cache.most, cache.mode.sparse_count))
            picks = torch.where(ranks < cache.lengths[:, None, None, None], ranks, -1)
            picks = picks.expand(*rows.shape[:2], key.shape[2], -1)
        result = sparse_flash_attention(
            *(rows, key, cache.values.values, self._kept(picks), scale),
            actual_seq_lengths_query=self._counts,
            actual_seq_lengths_kv=cache.lengths,
        )
        return result.attention_out.to(self._query.dtype)


def _attend_at_once(
    cache: RaggedCache, tensors: list[Tensor], real: Tensor | None, scale: float, window: Window | None
) -> Tensor:
    (query, key, value), is_first_step, outs = tensors, cache.most == 0, []
    for chosen, selects in cache.append(key, value, real):
        if chosen is None:
            reader = _Reader(cache, query, None, window)
        else:
            compaction = Compaction(chosen, cache.mode.sparse_count if cache.mode.is_sparse and not selects else None)
            own_window = None if window is None else Window(window.size, compaction.pack(window.starts))
            reader = _Reader(cache, compaction.pack(query), compaction.counts, own_window)
        if cache.mode.name == "float":
            out = reader.in_float(scale, is_first_step)
        else:
            out = reader.in_16_bits(scale, selects) if cache.mode.name == "sparse" else reader.in_int8(scale, selects)
        outs.append(out if chosen is None else compaction.unpack(out, 0))
    if not outs:
        return torch.zeros_like(query)
    return outs[0] if len(outs) == 1 else outs[0].add_(outs[1])


def attend(
    cache: RaggedCache, tensors: list[Tensor], real: Tensor | None, scale: float, window: Window | None
) -> Tensor:
    """Append a step's keys and values, and attend with its queries. `tensors` holds all three, as [B, S, N, D]."""
    rows = tensors[0].shape[1]
    needs_no_mask = cache.mode.name == "float" and cache.most == 0 and window is None
    if rows <= ROWS_AT_ONCE or needs_no_mask:
        return _attend_at_once(cache, tensors, real, scale, window)
    outs = []
    for start in range(0, rows, ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        own_window = None if window is None else Window(window.size, window.starts[:, part])
        own_real = None if real is None else real[:, part]
        outs.append(_attend_at_once(cache, [each[:, part] for each in tensors], own_real, scale, own_window))
    return torch.cat(outs, 1)
