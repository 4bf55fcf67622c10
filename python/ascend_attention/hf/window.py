"""Sliding windows: how far each row sees, and the keys that the sparse modes need after the window has passed them."""

from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import CacheLayerMixin, DynamicSlidingWindowLayer, StaticSlidingWindowLayer

from ascend_attention.hf.padding import Compaction
from ascend_attention.hf.ragged_attention import Window

_NO_POSITION = torch.iinfo(torch.int64).max


class KeepsFirstKeys(CacheLayerMixin):  # type: ignore[no-untyped-call]
    """Added to a sliding-window layer of transformers'. The sparse modes centre all keys on each sequence's first."""

    first_keys: tuple[Tensor, Tensor] | None = None  # [B, count, H, D] without padding, and their positions.

    def after_passed_keys(self, key: Tensor, real: Tensor, used: int | Tensor, count: int) -> tuple[Tensor, Tensor]:
        """`key` [B, L, H, D] and `real`, after those of each sequence's first `count` keys that come before them.

        The first `used` of the L end at the newest token. The other first keys are taken afresh from those at each
        step, so a rollback leaves nothing stale.
        """
        start = self.get_seq_length() - used
        positions = (start + torch.arange(key.shape[1], device=key.device)).expand_as(real)
        if self.first_keys is not None:
            old_keys, old_positions = self.first_keys
            key, positions = torch.cat([old_keys, key], 1), torch.cat([old_positions, positions], 1)
            real = torch.cat([old_positions < start, real], 1)
        compaction = Compaction(real, count)
        kept = compaction.pack(positions)
        is_filler = torch.arange(kept.shape[1], device=key.device) >= compaction.counts[:, None]
        self.first_keys = compaction.pack(key).clone(), kept.masked_fill(is_filler, _NO_POSITION)
        return key, real

    def _follow(self, indices: Tensor) -> None:
        if self.first_keys is not None:
            keys, positions = self.first_keys
            indices = torch.as_tensor(indices, device=keys.device)
            self.first_keys = keys[indices], positions[indices]

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        super().reorder_cache(beam_idx)
        self._follow(beam_idx)

    def reset(self) -> None:
        super().reset()
        self.first_keys = None


class DynamicWindowLayer(KeepsFirstKeys, DynamicSlidingWindowLayer):  # type: ignore[no-untyped-call]
    def batch_select_indices(self, indices: torch.Tensor) -> None:
        super().batch_select_indices(indices)
        self._follow(indices)

    def batch_repeat_interleave(self, repeats: int) -> None:
        super().batch_repeat_interleave(repeats)
        if self.first_keys is not None:
            self._follow(torch.arange(len(self.first_keys[0])).repeat_interleave(repeats))


class StaticWindowLayer(KeepsFirstKeys, StaticSlidingWindowLayer):  # type: ignore[no-untyped-call]
    pass


_WITH_FIRST_KEYS: dict[type, type] = {
    DynamicSlidingWindowLayer: DynamicWindowLayer,
    StaticSlidingWindowLayer: StaticWindowLayer,
}


def claim_window_layer(cache: Any, index: int) -> KeepsFirstKeys | None:
    """The layer, made to keep its first keys, if it has a sliding window. Its contents stay as they are."""
    if cache is None or index >= len(cache.layers) or not getattr(layer := cache.layers[index], "is_sliding", False):
        return None
    if type(layer) in _WITH_FIRST_KEYS:
        layer.__class__ = _WITH_FIRST_KEYS[type(layer)]
    if not isinstance(layer, KeepsFirstKeys):
        allowed = " or ".join(kind.__name__ for kind in _WITH_FIRST_KEYS)
        raise ValueError(f"the cache has a {type(layer).__name__}; allowed with sparse attention: {allowed}")
    return layer


def window_of(size: int, places: Tensor, real: Tensor | None, batch: int, passed: int = 0) -> Window:
    """For the rows at `places` among the keys, of which the first `passed` lie outside every window."""
    firsts = (places - (size - 1)).clamp(min=passed)
    if real is None:
        return Window(size, firsts.expand(batch, -1))
    return Window(size, (real.cumsum(1) - real.long())[:, firsts])
