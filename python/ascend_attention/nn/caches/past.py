"""A past key or value that grows in place, though callers see only plain [B, H, L, D] tensors.

Each is a view of a [B, capacity, H, D] buffer. Only the newest view may append there, and only once, so a second
call from the same past gets a copy and the first call's result stays as it was. `attention_past` does the same over a
`KVCache`, whose conversions `Int8OPTAttention` does not need and whose cost for each call would slow its decode step.
"""

from typing import NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ascend_attention.nn.caches.eager import never_compiled

_LEAST_ROOM = 64


class Extended(NamedTuple):
    buffer: torch.Tensor  # [B, capacity, H, D]
    past: torch.Tensor  # Its filled part, [B, H, L, D]


# The buffer of each past that has not been extended yet.
_buffers: dict[torch.Tensor, torch.Tensor] = WeakIdKeyDictionary()  # type: ignore[assignment]


def capacity_for(length: int) -> int:
    """Room in proportion to the length keeps the copying per token constant."""
    return length + max(length // 4, _LEAST_ROOM)


def _claim_buffer(past: torch.Tensor, length: int) -> torch.Tensor | None:
    buffer = _buffers.pop(past, None)
    if buffer is None or buffer.shape[1] < length or buffer.data_ptr() != past.data_ptr():
        return None
    return None if buffer.is_inference() and not torch.is_inference_mode_enabled() else buffer


@never_compiled
def extend(past: torch.Tensor | None, rows: torch.Tensor, capacity: int | None = None) -> Extended:
    """Append rows [B, S, H, D]. `capacity` is that of a buffer which this one must match."""
    batch, count, heads, width = rows.shape
    start = 0 if past is None else past.shape[2]
    length = start + count
    buffer = None if past is None else _claim_buffer(past, length)
    if buffer is None or capacity not in (None, buffer.shape[1]):
        buffer = rows.new_empty(batch, capacity or capacity_for(length), heads, width)
        if past is not None:
            buffer[:, :start] = past.transpose(1, 2)
        buffer[:, length:] = 0  # torch.save writes a view's whole buffer.
    buffer.narrow(1, start, count).copy_(rows)
    extended = buffer.as_strided((batch, heads, length, width), (buffer.stride(0), width, heads * width, 1))
    _buffers[extended] = buffer
    return Extended(buffer, extended)
