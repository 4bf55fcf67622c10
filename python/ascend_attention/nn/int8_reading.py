"""How the models read an int8 cache: its picks, and attention over it."""

from typing import Any

import torch
from torch import Tensor

from ascend_attention.nn.caches import split_channels
from ascend_attention.ops.int8_attention import int8_attention
from ascend_attention.ops.lightning_indexer import lightning_indexer
from ascend_attention.ops.quant_lightning_indexer import quant_lightning_indexer


class Int8Reader:
    """A query [B, S, N, D], and the buffers of the keys and their scales."""

    def __init__(self, query: Tensor, key: Tensor, key_scale: Tensor, channels: Tensor | None) -> None:
        self._query, self._key, self._key_scale, self._channels = query, key, key_scale, channels
        self._rows = split_channels.query_arguments(query, channels)

    def picks(self, **selection: Any) -> Tensor:
        if self._channels is None:
            rows, scale = self._rows["query"], self._rows["query_scale"]
            return quant_lightning_indexer(rows, self._key, torch.ones_like(scale), scale, self._key_scale, **selection)
        # An int8 query cannot weigh the high digits, so the indexer gets the keys in 16 bits.
        rows = self._rows["query"][..., : self._query.shape[-1]]
        key = split_channels.joined(self._key * self._key_scale[..., None], self._channels).to(rows.dtype)
        return lightning_indexer(rows, key, rows.new_ones(rows.shape[:-1]), **selection)[0]

    def attend(self, value: Tensor, value_scale: Tensor, **options: Any) -> Tensor:
        out: Tensor = int8_attention(
            **self._rows,
            key=self._key,
            value=value,
            key_scale=self._key_scale,
            value_scale=value_scale,
            causal=True,
            out_dtype=self._query.dtype,
            **options,
        )
        return out if self._channels is None else out[..., : self._query.shape[-1]].contiguous()
