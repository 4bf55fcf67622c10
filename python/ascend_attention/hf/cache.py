"""A layer of transformers' `DynamicCache` that holds our pasts: int8 or 16-bit, and not copied by a step."""

from typing import Any

import torch
from transformers.cache_utils import DynamicLayer

from ascend_attention.nn.caches.attention_past import Past, truncated

Pasts = tuple[Past | None, Past | None]


class PastLayer(DynamicLayer):
    """Each sequence's keys and values, without its padding. Beams share a past until they write to it."""

    pasts: list[Pasts]
    is_claimed: bool
    _length: int
    _real: torch.Tensor | None  # [B, length], False for padding.

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.reset()

    @property
    def nbytes(self) -> int:
        return sum(past.nbytes for pair in self.pasts for past in pair if past is not None)

    def pasts_for(self, batch: int, real: torch.Tensor | None) -> list[Pasts]:
        """The pasts of a step whose mask marks these earlier tokens as real."""
        if self._length == 0:
            return [(None, None)] * batch
        held = [0 if key is None else key.shape[2] for key, _ in self.pasts]
        if held != (marked := [self._length] * batch if real is None else real.sum(1).tolist()):
            raise ValueError(f"attention_mask marks {marked} earlier tokens; allowed: {held}, as the cache holds")
        return list(self.pasts)

    def advance(self, pasts: list[Pasts], rows: int, real: torch.Tensor | None) -> None:
        self.pasts, self._real, self.is_initialized = pasts, real, True
        self._length += rows

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The attention function writes the rows, since only it sees the mask."""
        if not self.is_claimed:
            raise RuntimeError("this cache was filled under aa.hf.enable, so only an enabled model can continue it")
        self.is_claimed = False
        return key_states, value_states

    def get_seq_length(self) -> int:
        return self._length

    def reset(self) -> None:
        self.pasts, self._real, self._length = [], None, 0
        self.is_claimed = self.is_initialized = False

    def crop(self, tokens_to_remove: int) -> None:
        if tokens_to_remove > 0:
            raise ValueError(f"tokens_to_remove is {tokens_to_remove}; allowed: 0 or a negative count")
        if tokens_to_remove == 0:
            return
        self._length = max(self._length + int(tokens_to_remove), 0)
        self._real = None if self._real is None else self._real[:, : self._length]
        lengths = [self._length] * len(self.pasts) if self._real is None else self._real.sum(1).tolist()
        self.pasts = [
            (None, None) if key is None or value is None else (truncated(key, length), truncated(value, length))
            for (key, value), length in zip(self.pasts, lengths, strict=True)
        ]

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        if self.pasts:
            chosen = torch.arange(len(self.pasts))[torch.as_tensor(indices).cpu()].tolist()
            self.pasts = [self.pasts[each] for each in chosen]
            self._real = None if self._real is None else self._real[chosen]

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        self.batch_select_indices(beam_idx)

    def batch_repeat_interleave(self, repeats: int) -> None:
        self.batch_select_indices(torch.arange(len(self.pasts)).repeat_interleave(repeats))


def claim_layer(cache: Any, index: int) -> PastLayer | None:
    """Our layer for the coming step. It replaces an empty `DynamicLayer`; any other kind stays, and gives None."""
    if cache is None or cache.offloading:
        return None
    if cache.layer_class_to_replicate is DynamicLayer and len(cache.layers) == index:
        cache.layers.append(PastLayer())
    if index >= len(cache.layers):
        return None
    layer = cache.layers[index]
    if type(layer) is DynamicLayer and layer.get_seq_length() == 0:
        layer = cache.layers[index] = PastLayer()
    if not isinstance(layer, PastLayer):
        return None
    layer.is_claimed = True
    return layer
