"""An attention call in the terms of one shard."""

from typing import Any

import torch

from ascend_attention import arguments
from ascend_attention.arguments import INT64_MAX
from ascend_attention.distributed.rows import QueryRows, is_packed, request_lengths
from ascend_attention.distributed.shard import Shard

_BLOCK_SIZES = [2**power for power in range(8)]


class LocalCall:
    """`options` are the operator's keyword arguments, with the key lengths turned into the shard's."""

    def __init__(self, query: torch.Tensor, shard: Shard, options: dict[str, Any]) -> None:
        self.shard = shard
        self.rows = QueryRows(query, options.get("layout_query", "BSND"), options.get("actual_seq_lengths_query"))
        name, packed = "actual_seq_lengths_kv", is_packed("layout_kv", options.get("layout_kv", "BSND"))
        self.whole_lengths = request_lengths(name, options.get(name), query, packed=packed, batch=self.rows.batch)
        lengths = shard.lengths(self.whole_lengths)
        self.options: dict[str, Any] = options | {name: lengths.cumsum(0) if packed else lengths}

    def facts(self, out: torch.Tensor) -> dict[str, object]:
        """What every rank's call must share, given its result."""
        return self.rows.facts() | {"each request's keys": self.whole_lengths, "the result's shape": list(out.shape)}

    def picks(
        self, indices: torch.Tensor, before: int = INT64_MAX, after: int = INT64_MAX, block_size: int = 1
    ) -> torch.Tensor:
        """The local positions of the listed keys. The window applies here, as a shard cannot tell where a row is."""
        if arguments.integer("sparse_block_size", block_size) not in _BLOCK_SIZES:
            raise ValueError(f"sparse_block_size is {block_size}; allowed: a power of two up to {_BLOCK_SIZES[-1]}")
        if indices.dtype not in (torch.int32, torch.int64):
            raise TypeError(f"sparse_indices has dtype {indices.dtype}; allowed: int32 or int64")
        if indices.dim() != len(self.rows.shape) + 2:
            raise ValueError(f"sparse_indices has shape {list(indices.shape)}; allowed: as many axes as query")
        rows = self.rows
        entries = rows.flattened("sparse_indices", indices)
        keys = rows.of_request(self.whole_lengths)[:, None, None]
        is_listed = (entries >= 0) & (entries < (keys + block_size - 1) // block_size)
        if entries.is_cpu and (wrong := rows.is_real[:, None, None] & ~is_listed & (entries != -1)).any():
            raise ValueError(
                f"sparse_indices holds {entries[wrong][0]} for request {rows.request[wrong.nonzero()[0, 0]]}; "
                "allowed: -1, or an entry that starts within the whole request"
            )
        starts = torch.where(is_listed, entries, -1).long() * block_size
        listed = (starts[..., None] + torch.arange(block_size, device=starts.device)).flatten(-2)
        ahead = listed - keys - (rows.number - rows.of_request(rows.lengths))[:, None, None]
        is_visible = (listed < keys) & (ahead >= -before) & (ahead <= after)
        return self.shard.positions(torch.where(is_visible, listed, -1)).int().view(*rows.shape, *listed.shape[1:])

    def mask(self, mask: torch.Tensor) -> torch.Tensor:
        """The shard's columns, with four axes."""
        mask = mask[(None,) * (4 - mask.dim())]
        for size, lengths, what in (
            (mask.shape[-2], self.rows.lengths, "rows"),
            (mask.shape[-1], self.whole_lengths, "keys"),
        ):
            if mask.is_cpu and size != 1 and (lengths > size).any():
                raise ValueError(f"attn_mask has {size} {what}; allowed: 1, or at least {lengths.max()}")
        return every_nth(mask, -1, self.shard.rank, self.shard.size)


def every_nth(mask: torch.Tensor, axis: int, first: int, step: int) -> torch.Tensor:
    """An axis that broadcasts stays as it is, and so does one too short to matter."""
    if mask.shape[axis] <= max(first, 1):
        return mask
    return mask.movedim(axis, 0)[first::step].movedim(0, axis)
