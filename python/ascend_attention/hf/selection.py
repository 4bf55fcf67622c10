"""The top keys of a trained indexer, for padded or packed sequences and for float or int8 keys.

`counts` is what transformers calls a compression mask: the running count of each sequence's real tokens.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_attention.hf.padding import Compaction
from ascend_attention.ops.lightning_indexer import lightning_indexer
from ascend_attention.ops.quant_lightning_indexer import quant_lightning_indexer
from ascend_attention.ops.quantize import quantize
from ascend_attention.picks import expand_picks

_SCALE_BYTES = 4


class Queries(NamedTuple):
    query: Tensor  # [B, S, N, D]
    weights: Tensor  # [B, S, N]. The stock code's constant factors are positive, so they change no order.


def in_16_bits(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.bfloat16 else tensor.half()


def _spread(rows: Tensor) -> Tensor:
    """A Hadamard rotation. It multiplies all scores by one factor, and keeps large channels from setting the scale."""
    width = rows.shape[-1]
    matrix = rows.new_ones(1, 1, dtype=torch.float32)
    while width % (2 * len(matrix)) == 0:
        matrix = torch.cat([matrix.repeat(1, 2), torch.cat([matrix, -matrix], 1)])
    return (rows.float().reshape(-1, len(matrix)) @ matrix).view(rows.shape)


def as_stored(keys: Tensor, in_int8: bool) -> Tensor:
    """An int8 key ends with the bytes of its scale, so transformers' cache moves and crops the two together."""
    if not in_int8:
        return keys
    values, scales = quantize(_spread(keys))
    return torch.cat([values, scales[..., None].view(torch.int8)], -1)


def _top_keys(query: Tensor, weights: Tensor, keys: Tensor, **options: Any) -> Tensor:
    """Neither `keys` nor the result has an axis of key heads."""
    keys, options["ordered"] = keys.unsqueeze(-2), False
    if keys.dtype != torch.int8:
        query = in_16_bits(query)
        return lightning_indexer(query, keys.to(query.dtype), weights, **options).sparse_indices.squeeze(-2)
    (query, query_scales), scales = quantize(_spread(query)), keys[..., -_SCALE_BYTES:].contiguous().view(torch.float32)
    picks = quant_lightning_indexer(query, keys[..., :-_SCALE_BYTES], weights, query_scales, scales[..., 0], **options)
    return picks.squeeze(-2)


def real_rows_of(counts: Tensor, rows: int) -> Tensor:
    return counts[:, -rows - 1 :].diff() > 0


def pick_keys(new: Queries, keys: Tensor, real_rows: Tensor, lengths: Tensor, k: int, ratio: int = 1) -> Tensor:
    """Each row's picks [B, S, k] among `keys` [B, L, D], which lie without padding. `lengths` counts tokens."""
    rows = Compaction(real_rows)
    picks = _top_keys(
        *(rows.pack(new.query), rows.pack(new.weights), keys),
        actual_seq_lengths_query=rows.counts,
        actual_seq_lengths_key=lengths,
        sparse_count=k,
        cmp_ratio=ratio,
    )
    return rows.unpack(picks, -1)


def _as_tokens(picks: Tensor, positions: Tensor, ratio: int, has_tail: bool) -> Tensor:
    return picks if ratio == 1 else expand_picks(picks[:, :, None], positions, ratio, include_tail=has_tail)[:, :, 0]


def packed_bounds(counts: Tensor, rows: int, ratio: int) -> tuple[Tensor, Tensor]:
    """Where each packed sequence ends, and where each token's sequence starts.

    `counts` has `ratio` entries for each later sequence, a 0, and one for each token. It jumps where a sequence starts.
    """
    owners = (counts[-rows - 1 :].diff() > 1).cumsum(0)
    sequences = torch.arange((len(counts) - rows - 1) // ratio + 1, device=counts.device)
    return torch.searchsorted(owners, sequences, right=True), torch.searchsorted(owners, owners, out_int32=True)


def _pick_packed(new: Queries, keys: Tensor, counts: Tensor, k: int, ratio: int, has_tail: bool) -> Tensor:
    """`keys` has a gap where a sequence starts."""
    rows = new.query.shape[1]
    ends, starts = packed_bounds(counts, rows, ratio)
    own_counts = counts[None, -rows:]
    whole_pools = Compaction(own_counts % ratio == 0).pack((own_counts - 1) // ratio)[0]
    picks = _top_keys(
        *(new.query[0], new.weights[0], keys[0, whole_pools]),
        actual_seq_lengths_query=ends,
        actual_seq_lengths_key=ends,
        layout_query="TND",
        layout_key="TND",
        sparse_count=k,
        cmp_ratio=ratio,
    )
    tokens = _as_tokens(picks[None], (torch.arange(rows, device=counts.device) - starts)[None], ratio, has_tail)
    return torch.where(tokens < 0, tokens, tokens + starts[:, None])


def pick_tokens(new: Queries, keys: Tensor, counts: Tensor, k: int, ratio: int = 1, has_tail: bool = False) -> Tensor:
    """The tokens of each row's top k keys, as int32 places in the attention's cache, which has padding; or -1."""
    if counts.dim() == 1:
        return _pick_packed(new, keys, counts, k, ratio, has_tail)
    rows = new.query.shape[1]
    real_rows = real_rows_of(counts, rows)
    picks = pick_keys(new, keys, real_rows, counts[:, -1], k, ratio)
    ranks = _as_tokens(picks, counts[:, -rows:] * real_rows - 1, ratio, has_tail)
    # A static cache's counts start with negative entries, one for each slot that is not yet in use.
    places = torch.searchsorted(counts, ranks.flatten(1), right=True, out_int32=True).view_as(ranks)
    return places + (counts[0, 0] - 1).int()
