"""A layer of transformers' `DynamicCache` over a `RaggedCache`: int8 or 16-bit, and not copied by a step."""

import inspect
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.cache_utils import DynamicLayer

from ascend_attention.hf.padding import is_at_hand
from ascend_attention.hf.ragged_cache import RaggedCache, Rows
from ascend_attention.nn.attention_modes import AttentionMode
from ascend_attention.nn.caches.attention_past import Past, packed_past
from ascend_attention.nn.caches.split_channels import extra_width

Pasts = tuple[Past | None, Past | None]

_CROP_TAKES_A_LENGTH = "max_length" in inspect.signature(DynamicLayer.crop).parameters  # In older transformers.


def _holding(pasts: list[Pasts], length: int) -> RaggedCache | None:
    """Each sequence's own pasts, in float."""
    rows = [[each.unpack() if isinstance(each, tuple) else each for each in pair] for pair in pasts]
    some = next((key for key, _ in rows if key is not None), None)
    if some is None:
        return None
    keys, values = (
        [(some[:, :, :0] if each is None else each)[0].transpose(0, 1) for each in kind]
        for kind in zip(*rows, strict=True)
    )
    key, value = (pad_sequence(each, batch_first=True) for each in (keys, values))
    cache, lengths = RaggedCache(AttentionMode("float"), key, length), torch.tensor(list(map(len, keys)))
    cache.extend(key, value, (torch.arange(key.shape[1]) < lengths[:, None]).to(key.device))
    return cache


class PastLayer(DynamicLayer):
    """Each sequence's keys and values, without its padding."""

    is_claimed: bool
    _cache: RaggedCache | None
    _length: int
    _real: torch.Tensor | None  # [B, length], False for padding.

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.reset()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "pasts" in state:  # As release 0.1.0 pickled it.
            state["_cache"] = _holding(state.pop("pasts"), state["_length"])
        vars(self).update(state)

    @property
    def nbytes(self) -> int:
        return 0 if self._cache is None else self._cache.nbytes

    @property
    def pasts(self) -> list[Pasts]:
        """Views for inspection. This reads the lengths on the host."""
        if (cache := self._cache) is None:
            return []

        def past(rows: Rows, sequence: int, length: int, center: torch.Tensor | None) -> Past:
            scales = None if rows.scales is None else rows.scales[sequence, None, :length]
            return packed_past(rows.values[sequence, None, :length], scales, center, cache.channels)

        return [
            (past(cache.keys, each, length, cache.center[each]), past(cache.values, each, length, None))
            for each, length in enumerate(cache.lengths.tolist())
        ]

    def begin_step(
        self, mode: AttentionMode, key: torch.Tensor, real: torch.Tensor | None, channels: torch.Tensor | None = None
    ) -> tuple[RaggedCache, torch.Tensor | None]:
        """Gives the cache with room for `key` [B, S, H, D], and which of all tokens are real, the new ones included.

        The mask counts for the new tokens. On a card nothing checks that it agrees about the earlier ones.
        """
        batch, rows = key.shape[:2]
        cache = RaggedCache(mode, key, 0, channels) if self._cache is None or self._length == 0 else self._cache
        is_another_batch = len(cache.lengths) != batch
        if is_another_batch or is_at_hand(cache.lengths):
            marked = [self._length] * batch if real is None else real[:, :-rows].sum(1).tolist()
            if marked != (held := cache.lengths.tolist()):
                raise ValueError(f"attention_mask marks {marked} earlier tokens; allowed: {held}, as the cache holds")
        held_form = cache.mode, cache.keys.values.dtype, extra_width(cache.channels)
        if held_form != (mode, mode.cache_dtype(key.dtype), extra_width(channels)):
            cache = cache.converted(mode, key, channels)
        cache.make_room(rows)
        if real is not None or self._real is not None:
            every = key.new_ones(batch, self._length + rows, dtype=torch.bool)
            earlier = every[:, :-rows] if self._real is None else self._real
            self._real = torch.cat([earlier, (every if real is None else real)[:, -rows:]], 1)
        self._cache, self._length, self.is_initialized = cache, self._length + rows, True
        return cache, self._real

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
        self._cache, self._real, self._length = None, None, 0
        self.is_claimed = self.is_initialized = False

    def crop(self, tokens_to_remove: int) -> None:
        if _CROP_TAKES_A_LENGTH and tokens_to_remove >= 0:
            tokens_to_remove = min(tokens_to_remove - self._length, 0)
        if tokens_to_remove > 0:
            raise ValueError(f"tokens_to_remove is {tokens_to_remove}; allowed: 0 or a negative count")
        if tokens_to_remove == 0 or self._cache is None:
            return
        self._length = length = max(self._length + int(tokens_to_remove), 0)
        if self._real is None:
            self._cache.truncate(torch.full_like(self._cache.lengths, length), length, length)
        else:
            self._real = self._real[:, :length]
            self._cache.truncate(self._real.sum(1).int(), 0, length)

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        if self._cache is not None:
            indices = torch.as_tensor(indices, device=self._cache.lengths.device)
            self._cache.select(indices)
            self._real = None if self._real is None else self._real[indices]

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        self.batch_select_indices(beam_idx)

    def batch_repeat_interleave(self, repeats: int) -> None:
        if self._cache is not None:
            self.batch_select_indices(torch.arange(len(self._cache.lengths)).repeat_interleave(repeats))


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
