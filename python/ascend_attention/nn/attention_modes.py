"""The four ways in which a decoder attends, for sequences of one length. `aa.hf` has them for padded batches."""

from dataclasses import dataclass
from typing import NamedTuple

import torch

from ascend_attention import arguments
from ascend_attention.nn.caches.attention_past import GrowingPast, Past, channels_of
from ascend_attention.nn.caches.kv_cache import KVCache
from ascend_attention.nn.caches.split_channels import MAX_HEAD_DIM, large_channels
from ascend_attention.nn.int8_reading import Int8Reader
from ascend_attention.ops.lightning_indexer import lightning_indexer
from ascend_attention.ops.sparse_flash_attention import sparse_flash_attention

MODES = ("float", "int8", "sparse", "sparse_int8")
DEFAULT_SPARSE_COUNT = 2048
MAX_SPARSE_COUNT, _MAX_GROUP = 8192, 64
ROWS_AT_ONCE = 1024  # Bounds the memory of the picks and of masks.


class Attended(NamedTuple):
    out: torch.Tensor
    past_key: Past
    past_value: Past


def prepare_decoder_attention_mask(
    length: int, past_length: int, *, dtype: torch.dtype = torch.float32, device: torch.device | str | None = None
) -> torch.Tensor:
    """The additive causal mask [1, length - past_length, length]: 0 for a visible key, else dtype's lowest number."""
    length, past_length = arguments.integer("length", length), arguments.integer("past_length", past_length)
    if not 0 <= past_length < length:
        raise ValueError(f"past_length is {past_length}; allowed: at least 0, and less than length, which is {length}")
    hidden = torch.full((1, length - past_length, length), torch.finfo(dtype).min, dtype=dtype, device=device)
    return hidden.triu_(past_length + 1)


def _window_mask(query: torch.Tensor, length: int, window: int) -> torch.Tensor:
    rows = query.shape[1]
    return torch.ones(rows, length, dtype=torch.bool, device=query.device).triu_(length - rows - window + 1)


def _float_attention(
    query: torch.Tensor, keys: KVCache, values: KVCache, scale: float, window: int | None
) -> torch.Tensor:
    assert keys.values is not None and values.values is not None
    key, value = keys.values.transpose(1, 2), values.values.transpose(1, 2)
    batch, rows, _, width = query.shape
    attention = torch.nn.functional.scaled_dot_product_attention
    if rows == 1 and window is None:  # With a group's heads as the rows, its keys are read once.
        return attention(query.reshape(batch, key.shape[1], -1, width), key, value, scale=scale).reshape(query.shape)
    if rows == keys.length and window is None:
        return attention(query.transpose(1, 2), key, value, is_causal=True, scale=scale, enable_gqa=True).transpose(
            1, 2
        )
    # With the rows reversed, each row of the mask is the one before it shifted by a key, so one line holds them all.
    line = query.new_full((keys.length + rows - 1,), -torch.inf)
    line[0 if window is None else keys.length - window : keys.length] = 0
    # torch_npu fuses attention only with a bool mask, which the CPU would write out whole.
    mask = (line if query.is_cpu else line == 0).unfold(0, keys.length, 1)
    return (
        attention(query.flip(1).transpose(1, 2), key, value, mask, scale=scale, enable_gqa=True).transpose(1, 2).flip(1)
    )


def _lengths(query: torch.Tensor, keys: KVCache) -> torch.Tensor:
    return torch.full(query.shape[:1], keys.length, dtype=torch.int32, device=query.device)


def _int8_attention(
    query: torch.Tensor,
    keys: KVCache,
    values: KVCache,
    scale: float,
    window: int | None,
    count: int | None,
    channels: torch.Tensor | None,
) -> torch.Tensor:
    key, key_scale, value, value_scale = keys.buffer, keys.scale_buffer, values.buffer, values.scale_buffer
    assert key is not None and key_scale is not None and value is not None and value_scale is not None
    reader, lengths, picks = Int8Reader(query, key, key_scale, channels), _lengths(query, keys), None
    if count is not None:
        reach = arguments.INT64_MAX if window is None else window - 1
        picks = reader.picks(actual_seq_lengths_key=lengths, sparse_count=count, pre_tokens=reach, ordered=False)
    mask = None if window is None or picks is not None else _window_mask(query, keys.length, window)
    return reader.attend(
        value, value_scale, softmax_scale=scale, attn_mask=mask, actual_seq_lengths_kv=lengths, sparse_indices=picks
    )


def _sparse_attention(
    query: torch.Tensor, keys: KVCache, values: KVCache, scale: float, window: int | None, count: int | None
) -> torch.Tensor:
    key, value = keys.buffer, values.buffer
    assert key is not None and value is not None
    rows, lengths = query.to(key.dtype), _lengths(query, keys)
    reach = arguments.INT64_MAX if window is None else window - 1
    if count is None:
        every_key = torch.arange(keys.length, dtype=torch.int32, device=key.device)
        picks = every_key.expand(*rows.shape[:2], key.shape[2], -1)
    else:
        weights = rows.new_ones(rows.shape[:-1])
        picks, _ = lightning_indexer(
            rows, key, weights, actual_seq_lengths_key=lengths, sparse_count=count, pre_tokens=reach, ordered=False
        )
    result = sparse_flash_attention(rows, key, value, picks, scale, actual_seq_lengths_kv=lengths, pre_tokens=reach)
    return result.attention_out.to(query.dtype)


@dataclass(frozen=True)
class AttentionMode:
    """Causal grouped-head attention over a cache, in one of `MODES`.

    The sparse modes use the model's own queries and keys as the indexer's, with weights of 1. Softmax does not notice
    a vector that is taken off every key, so one cache of centred keys serves both the indexer and the attention.
    """

    name: str = "float"
    sparse_count: int = DEFAULT_SPARSE_COUNT

    def __post_init__(self) -> None:
        if self.name not in MODES:
            raise ValueError(f"attention is {self.name!r}; allowed: {', '.join(MODES)}")
        if not 1 <= arguments.integer("sparse_count", self.sparse_count) <= MAX_SPARSE_COUNT:
            raise ValueError(f"sparse_count is {self.sparse_count}; allowed: 1..{MAX_SPARSE_COUNT}")

    @property
    def is_sparse(self) -> bool:
        return self.name.startswith("sparse")

    def check_heads(self, heads: int, key_heads: int, head_dim: int) -> None:
        """Refuse a model that the operators cannot serve, before it is loaded or changed."""
        if self.name == "float":
            return
        if head_dim % 16 or head_dim > MAX_HEAD_DIM:
            raise ValueError(
                f"head_dim is {head_dim}; allowed with {self.name} attention: a multiple of 16 up to {MAX_HEAD_DIM}"
            )
        if heads > key_heads * _MAX_GROUP:
            raise ValueError(
                f"a key head serves {heads // key_heads} heads; allowed with {self.name} attention: up to {_MAX_GROUP}"
            )

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        past_key: Past | None = None,
        past_value: Past | None = None,
        *,
        scale: float | None = None,
        window: int | None = None,
        capacity: int | None = None,
        key_bias: torch.Tensor | None = None,
    ) -> Attended:
        """Append key and value [B, S, N2, D] to their pasts, and attend with query [B, S, N1, D], S at least 1.

        A row sees only the last `window` keys, if that is given. A new cache has room for `capacity` tokens.
        If `key_bias` [N2, D] has huge channels, a new int8 cache splits them.
        """
        dtype = self.cache_dtype(query.dtype)
        channels = None
        if dtype == torch.int8:
            goes_on = past_key is not None and past_key.dtype == dtype
            channels = channels_of(past_key) if past_key is not None and goes_on else large_channels(key_bias)
        keys = GrowingPast(past_key, dtype, capacity, self.sparse_count if self.is_sparse else None, channels=channels)
        values = GrowingPast(past_value, dtype, capacity, channels=channels, are_keys=False)
        scale = query.shape[-1] ** -0.5 if scale is None else scale
        outs, start = [], 0
        while start < query.shape[1]:
            # The first sparse_count rows read every key, and the center comes from their keys alone. So no row depends
            # on a later one, or on how the tokens are cut into steps.
            dense_rows = self.sparse_count - keys.cache.length
            selects = self.is_sparse and dense_rows <= 0
            end = start + (min(dense_rows, ROWS_AT_ONCE) if self.is_sparse and not selects else ROWS_AT_ONCE)
            if selects:
                keys.center_on_first(self.sparse_count)
            keys.append(key[:, start:end])
            values.append(value[:, start:end])
            outs.append(self._read(query[:, start:end], keys, values, scale, window, selects))
            start = end
        out = outs[0] if len(outs) == 1 else torch.cat(outs, 1)
        new_key, new_value = keys.result(), values.result()
        if self.name == "float" and new_key.center is None:
            return Attended(out, new_key.values, new_value.values)
        return Attended(out, new_key, new_value)

    def cache_dtype(self, dtype: torch.dtype) -> torch.dtype:
        if self.name.endswith("int8"):
            return torch.int8
        return torch.float16 if self.name == "sparse" and dtype == torch.float32 else dtype

    def _read(
        self,
        query: torch.Tensor,
        keys: GrowingPast,
        values: GrowingPast,
        scale: float,
        window: int | None,
        selects: bool,
    ) -> torch.Tensor:
        window = None if window is None or window >= keys.cache.length else window
        if self.name == "float":
            return _float_attention(query, keys.cache, values.cache, scale, window)
        values.cache.match_capacity(keys.cache)
        count = self.sparse_count if selects else None
        if self.name == "sparse":
            return _sparse_attention(query, keys.cache, values.cache, scale, window, count)
        return _int8_attention(query, keys.cache, values.cache, scale, window, count, keys.channels)
