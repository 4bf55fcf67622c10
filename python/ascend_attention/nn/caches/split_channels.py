"""Keeps a few huge channels of the keys from taking the precision of all others in an int8 cache.

Rope turns such a channel, so no constant can be taken off it. It is stored as two int8 digits instead: the low one in
its place, and the high one after the head's last channel. `channels` is int64 [H, m] and names them for each key head.
"""

from typing import Any

import torch
from torch import Tensor

from ascend_attention.ops.quantize import quantize

MAX_HEAD_DIM = 256
_LARGE = 8.0  # A channel of this size costs the others about 2% of a logit.
_BASE = 250.0  # What the high digit counts. The low one then stays within 125.
_WIDTH_UNIT = 16


def large_channels(sizes: Tensor | None) -> Tensor | None:
    """From the size [H, D] that a layer's weights give each channel of its keys. None if none is large."""
    if sizes is None or sizes.is_meta:
        return None
    width = sizes.shape[1]
    sizes = sizes.detach().float()
    sizes = sizes.hypot(sizes.roll(width // 2, 1))  # Rope turns a channel into its partner.
    count = min(-(-int((sizes > _LARGE).sum(1).max()) // _WIDTH_UNIT) * _WIDTH_UNIT, width, MAX_HEAD_DIM - width)
    return sizes.argsort(dim=1, descending=True, stable=True)[:, :count] if count > 0 else None


def extra_width(channels: Tensor | None) -> int:
    return 0 if channels is None else channels.shape[-1]


def split_keys(keys: Tensor, channels: Tensor | None) -> Tensor:
    """[B, S, H, D] to [B, S, H, D + m]. The high digits lie on the grid that `quantize` will find for the row."""
    if channels is None:
        return keys
    keys, index = keys.float(), channels.expand(*keys.shape[:2], -1, -1)
    large = keys.gather(-1, index)
    step = keys.scatter(-1, index, large / _BASE).abs().amax(-1, keepdim=True).div(127)
    high = (large / (_BASE * step.clamp(min=torch.finfo(torch.float32).tiny))).round() * step
    return torch.cat([keys.scatter(-1, index, large - _BASE * high), high], -1)


def pad_values(values: Tensor, channels: Tensor | None) -> Tensor:
    """The operator takes values as wide as the keys."""
    return values if channels is None else torch.nn.functional.pad(values, (0, extra_width(channels)))


def joined(rows: Tensor, channels: Tensor | None) -> Tensor:
    """Undoes either of them. `channels` broadcasts to the high digits of `rows`."""
    if channels is None:
        return rows
    low, high = rows.tensor_split([-extra_width(channels)], -1)
    return low.scatter_add(-1, channels.expand_as(high), _BASE * high)


def query_arguments(query: Tensor, channels: Tensor | None) -> dict[str, Any]:
    """How `int8_attention` takes a query [B, S, N, D]. Beside huge channels it stays 16-bit: it has them too."""
    if channels is None:
        return dict(zip(("query", "query_scale"), quantize(query), strict=True))
    query = query.half() if query.dtype == torch.float32 else query
    index = channels.repeat_interleave(query.shape[2] // len(channels), 0).expand(*query.shape[:2], -1, -1)
    bases = torch.full(channels.shape, _BASE, device=query.device)
    return {
        "query": torch.cat([query, query.gather(-1, index)], -1),
        "query_scale": None,
        "key_channel_scale": torch.nn.functional.pad(bases, (query.shape[-1], 0), value=1.0),
    }
