"""Sliding windows: how far each row sees, and the keys that the sparse modes need after the window has passed them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import CacheLayerMixin, DynamicSlidingWindowLayer, StaticSlidingWindowLayer


class FirstKeys(NamedTuple):
    """Of one sequence, without its padding."""

    keys: torch.Tensor  # [1, H, L, D]
    positions: torch.Tensor  # [L], on the CPU.


class KeepsFirstKeys(CacheLayerMixin):  # type: ignore[no-untyped-call]
    """Added to a sliding-window layer of transformers'. The sparse modes centre all keys on each sequence's first."""

    first_keys: tuple[FirstKeys, ...] = ()

    def passed_keys(self, key: torch.Tensor, real: torch.Tensor | None, count: int) -> list[torch.Tensor]:
        """Those of each sequence's first `count` keys that come before `key`, which ends at the newest token.

        The rest are taken afresh from `key` at each step, so a rollback leaves nothing stale.
        """
        end = self.get_seq_length()
        start = end - key.shape[2]
        passed, kept = [], []
        for request, own in enumerate(key.detach()[:, None]):
            places = torch.arange(own.shape[2]) if real is None else real[request].cpu().nonzero()[:, 0]
            old = self.first_keys[request] if start and self.first_keys else FirstKeys(own[:, :, :0], places[:0])
            gone = min(int((old.positions < start).sum()), count)
            passed.append(old.keys[:, :, :gone])
            places = places[: count - gone]
            keys = torch.cat([passed[-1], own[:, :, places]], 2)
            kept.append(FirstKeys(keys, torch.cat([old.positions[:gone], start + places])))
        self.first_keys = tuple(kept)
        return passed

    def _follow(self, indices: torch.Tensor) -> None:
        if self.first_keys:
            chosen = torch.arange(len(self.first_keys))[torch.as_tensor(indices).cpu()].tolist()
            self.first_keys = tuple(self.first_keys[each] for each in chosen)

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        super().reorder_cache(beam_idx)
        self._follow(beam_idx)

    def reset(self) -> None:
        super().reset()
        self.first_keys = ()


class DynamicWindowLayer(KeepsFirstKeys, DynamicSlidingWindowLayer):  # type: ignore[no-untyped-call]
    def batch_select_indices(self, indices: torch.Tensor) -> None:
        super().batch_select_indices(indices)
        self._follow(indices)

    def batch_repeat_interleave(self, repeats: int) -> None:
        super().batch_repeat_interleave(repeats)
        self._follow(torch.arange(len(self.first_keys)).repeat_interleave(repeats))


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
    layer.__class__ = _WITH_FIRST_KEYS.get(type(layer), type(layer))
    if not isinstance(layer, KeepsFirstKeys):
        allowed = " or ".join(kind.__name__ for kind in _WITH_FIRST_KEYS)
        raise ValueError(f"the cache has a {type(layer).__name__}; allowed with sparse attention: {allowed}")
    return layer


def row_windows(real: torch.Tensor, rows: int, passed: int, window: int) -> Iterator[tuple[int, int]]:
    """For each run of a sequence's new real tokens: how many they are, and their window in real tokens.

    A model's window counts padding too, so it holds fewer real tokens while padding lies inside it.

    Args:
        real: False for padding, for each position that the cache holds and then for the `rows` new ones.
        passed: The keys before those, which no row may see.
    """
    real = real.cpu()
    counts = torch.nn.functional.pad(real.cumsum(0), (1, 0))
    ends = torch.arange(len(real) - rows, len(real))[real[-rows:]] + 1
    seen = counts[ends] - counts[(ends - window).clamp(min=0)]
    windows = torch.where(seen == counts[ends] + passed, window, seen).tolist()
    return ((len(list(run)), each) for each, run in groupby(windows))
