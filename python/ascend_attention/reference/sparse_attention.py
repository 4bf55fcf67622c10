from collections.abc import Iterator
from typing import Any

import torch

from ascend_attention.reference.attention import Row, attention_rows
from ascend_attention.reference.packed import unpack_656

_PACKING = (
    "key_quant_mode",
    "value_quant_mode",
    "key_dequant_scale",
    "value_dequant_scale",
    "quant_scale_repo_mode",
    "tile_size",
    "rope_head_dim",
)


def listed_rows(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    sparse_block_size: int = 1,
    sparse_mode: int = 3,
    attention_mode: int = 0,
    sinks: torch.Tensor | None = None,
    **selection: Any,
) -> Iterator[Row]:
    """Each row of each request that has keys. Its last key is the sink, whose value is zero."""
    if attention_mode == 2 and query_rope is not None and key_rope is not None:
        query, key = torch.cat([query, query_rope], -1), torch.cat([key, key_rope], -1)
    positions = (sparse_indices.long()[..., None] * sparse_block_size + torch.arange(sparse_block_size)).flatten(-2)
    options = {"softmax_scale": scale_value, "causal": sparse_mode == 3, "sparse_indices": positions, **selection}
    sinks = torch.full(query.shape[-2:-1], -torch.inf) if sinks is None else sinks
    for number, logits, values, seen in attention_rows(query, key, value, 1.0, 1.0, 1.0, **options):
        sink = sinks.view(*logits.shape[:2], 1).where(seen.any(-1, keepdim=True), -torch.inf)
        values = values.where(seen[:, 0, :, None] != 0, 0)
        pad = torch.nn.functional.pad
        yield Row(number, torch.cat([logits, sink], -1), pad(values, (0, 0, 0, 1)), pad(seen, (0, 1)))


def row_statistics(row: Row) -> torch.Tensor:
    """The largest logit and the sum of exp(logit - largest), [2, N2, group]. Both are 0 without keys."""
    largest = row.logits.amax(-1).nan_to_num(torch.nan, torch.inf, 0)
    return torch.stack([largest, (row.logits - largest[..., None]).exp().sum(-1)])


def as_statistics(by_head: torch.Tensor, key_heads: int) -> torch.Tensor:
    """From [..., rows, N1] to [..., N2, rows, group]."""
    return torch.unflatten(by_head, -1, (key_heads, -1)).transpose(-2, -3).contiguous()


def sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    return_softmax_lse: bool = False,
    **options: Any,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """See `ascend_attention.sparse_flash_attention`. This works in float64, and does not narrow the probabilities."""
    out = torch.zeros(query.shape, dtype=query.dtype)
    statistics = torch.zeros(2, *query.shape[:-1])
    for row in listed_rows(query, key, value, sparse_indices, scale_value, **options):
        out.flatten(0, -3)[row.number] = (row.probabilities @ row.values).flatten(0, 1)
        statistics.flatten(1, -2)[:, row.number] = row_statistics(row).flatten(1)
    maxima, sums = as_statistics(statistics, key.shape[-2]) if return_softmax_lse else torch.empty(2, 0)
    return out, maxima, sums


def unpacked_arguments(query: torch.Tensor, key: torch.Tensor, **options: Any) -> dict[str, Any]:
    """`kv_quant_sparse_flash_attention`'s arguments as those of `sparse_flash_attention`."""
    rows = unpack_656(key, query.dtype)
    tensors = {"query": query[..., :512], "query_rope": query[..., 512:], "key_rope": rows[..., 512:]}
    kept = {name: each for name, each in options.items() if name not in _PACKING}
    return kept | tensors | dict.fromkeys(("key", "value"), rows[..., :512]) | {"attention_mode": 2}


def kv_quant_sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    **options: Any,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """See `ascend_attention.kv_quant_sparse_flash_attention`. This unpacks the whole cache first."""
    arguments = unpacked_arguments(query, key, sparse_indices=sparse_indices, scale_value=scale_value, **options)
    return sparse_flash_attention(**arguments)
