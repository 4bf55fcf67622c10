"""The backward pass from the indexer's values to query, key and weights.

Only the picked keys get a gradient, so the scores are computed again for those alone, a few rows at a time.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import pad

from ascend_attention._torch.gradients import Backward

_CHUNK_ELEMENTS = 2**20


def _requests_of_rows(query: torch.Tensor, query_lengths: torch.Tensor | None, layout_query: str) -> torch.Tensor:
    rows = torch.arange(query.shape[:-2].numel(), device=query.device)
    if query_lengths is None or layout_query.upper() != "TND":
        return rows // query.shape[1]
    return torch.searchsorted(query_lengths.long().contiguous(), rows, right=True).clamp(max=len(query_lengths) - 1)


class _Cache:
    """Keys of any layout as [pages, page_size, N2, D]. BSND has a page for each request, and TND a single page."""

    def __init__(self, key: torch.Tensor, lengths: torch.Tensor | None, table: torch.Tensor | None, ratio: int) -> None:
        self.pages = key if key.dim() == 4 else key[None]
        self._table = table
        self._starts = None
        if key.dim() == 3 and lengths is not None:
            tokens = lengths.long() - pad(lengths.long(), (1, 0))[:-1]
            self._starts = pad((tokens // ratio).cumsum(0), (1, 0))

    def locate(self, requests: torch.Tensor, positions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The page and the row in it. Padding lands somewhere inside the cache."""
        count, size = self.pages.shape[:2]
        if self._table is not None:
            return self._table[requests, positions // size].long().clamp(0, count - 1), positions % size
        if self._starts is not None:
            return torch.zeros_like(requests), (self._starts[requests] + positions).clamp(0, size - 1)
        return requests, positions


# An operator, because torch.compile cannot unroll a loop over symbolic sizes.
@torch.library.custom_op("ascend_attention_backward::lightning_indexer", mutates_args=())
def _gradients(
    gradient: torch.Tensor,
    indices: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_lengths: torch.Tensor | None,
    key_lengths: torch.Tensor | None,
    block_table: torch.Tensor | None,
    layout_query: str,
    cmp_ratio: int = 1,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    to_query, to_weights = query.new_zeros(query.shape), weights.new_zeros(weights.shape)
    if any(each is not None and each.numel() == 0 for each in (query, key, query_lengths, block_table)):
        return to_query, key.new_zeros(key.shape), to_weights

    (key_heads, count), width = indices.shape[-2:], key.shape[-1]
    group = query.shape[-2] // key_heads
    cache = _Cache(key, key_lengths, block_table, cmp_ratio)
    heads = torch.arange(key_heads, device=key.device)[:, None]
    # One more row takes what padding adds, which may be NaN.
    spare = key.shape[:-1].numel()
    to_key = key.new_zeros((spare + 1, width), dtype=torch.float32)

    by_row = (
        _requests_of_rows(query, query_lengths, layout_query).view(-1, 1, 1),
        indices.reshape(-1, key_heads, count),
        gradient.reshape(-1, key_heads, 1, count),
        query.reshape(-1, key_heads, group, width),
        weights.reshape(-1, key_heads, group, 1),
        to_query.view(-1, key_heads, group, width),
        to_weights.view(-1, key_heads, group),
    )
    rows = max(1, _CHUNK_ELEMENTS // (key_heads * max(count, group) * max(width, group)))
    with torch.autocast(query.device.type, enabled=False):
        for requests, picks, to_values, queries, row_weights, to_queries, to_row_weights in zip(
            *(torch.split(each, rows) for each in by_row), strict=True
        ):
            picked = picks >= 0
            page, row = cache.locate(requests, picks.long().clamp(min=0))
            keys = cache.pages[page, row, heads].float().masked_fill_(~picked[..., None], 0)
            products = queries.float() @ keys.mT
            active = picked[:, :, None] & (products > 0)
            to_products = torch.where(active, to_values.float() * row_weights.float(), 0)
            to_row_weights.copy_(torch.where(active, to_values.float() * products, 0).sum(-1))
            to_queries.copy_(to_products @ keys)
            slots = torch.where(picked, (page * cache.pages.shape[1] + row) * key_heads + heads, spare)
            to_key.index_add_(0, slots.flatten(), (to_products.mT @ queries.float()).view(-1, width))
    return to_query, to_key[:spare].view(key.shape).to(key.dtype), to_weights


@_gradients.register_fake
def _(
    gradient: torch.Tensor,
    indices: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    *_: Any,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return query.new_empty(query.shape), key.new_empty(key.shape), weights.new_empty(weights.shape)


def _backward(
    results: Sequence[torch.Tensor | None], gradients: Sequence[torch.Tensor], **given: Any
) -> dict[str, torch.Tensor]:
    if not given["return_value"]:
        return {}
    tensors = ("query", "key", "weights")
    layout = ("actual_seq_lengths_query", "actual_seq_lengths_key", "block_table", "layout_query", "cmp_ratio")
    found = _gradients(gradients[1], results[0], *(given[name] for name in (*tensors, *layout)))
    return dict(zip(tensors, found, strict=True))


BACKWARD = Backward(_backward, keeps=[0])
