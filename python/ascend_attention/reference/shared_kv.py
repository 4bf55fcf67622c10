import math
from collections.abc import Iterator
from typing import Any

import torch

from ascend_attention.reference.attention import Row
from ascend_attention.reference.packed import unpack_640
from ascend_attention.reference.sequences import Lengths, PageTable, request_rows


def unpacked(cache: torch.Tensor) -> torch.Tensor:
    return unpack_640(cache) if cache.itemsize == 1 else cache


def _tokens(cache: torch.Tensor, table: PageTable | None, request: int, positions: torch.Tensor) -> torch.Tensor:
    if table is None:
        return cache[request, positions, 0]
    return cache[torch.as_tensor(table[request]).long()[positions // cache.shape[1]], positions % cache.shape[1], 0]


def shared_rows(
    q: torch.Tensor,
    *,
    ori_kv: torch.Tensor,
    cmp_kv: torch.Tensor | None = None,
    ori_sparse_indices: torch.Tensor | None = None,
    cmp_sparse_indices: torch.Tensor | None = None,
    ori_block_table: PageTable | None = None,
    cmp_block_table: PageTable | None = None,
    cu_seqlens_q: Lengths | None = None,
    seqused_q: Lengths | None = None,
    seqused_kv: Lengths | None = None,
    sinks: torch.Tensor | None = None,
    softmax_scale: float = 0.0,
    cmp_ratio: int = 0,
    ori_win_left: int = 128,
    ori_win_right: int = 0,
    layout_q: str = "BSND",
    **_: Any,
) -> Iterator[Row]:
    """Each row that has keys. Its last key is the sink, whose value is zero."""
    raw, entries = unpacked(ori_kv), None if cmp_kv is None else unpacked(cmp_kv)
    numbers = torch.arange(math.prod(q.shape[:-2])).view(q.shape[:-2])
    sinks = torch.full(q.shape[-2:-1], -torch.inf) if sinks is None else sinks
    for request, rows in enumerate(
        request_rows(numbers, layout_q, seqused_q if cu_seqlens_q is None else cu_seqlens_q[1:])
    ):
        length = raw.shape[1] if seqused_kv is None else int(seqused_kv[request])
        for position, number in enumerate(rows.tolist(), start=length - len(rows)):
            first, end = max(position - ori_win_left, 0), min(position + ori_win_right + 1, length)
            if first >= end:
                continue
            if ori_sparse_indices is None:
                keys = _tokens(raw, ori_block_table, request, torch.arange(first, end))
            else:
                slots = ori_sparse_indices.flatten(0, -2)[number]
                keys = raw.flatten(0, 2)[slots[slots >= 0]]
            if entries is not None:
                visible = max(position + 1, 0) // cmp_ratio
                picks = (
                    torch.arange(visible) if cmp_sparse_indices is None else cmp_sparse_indices.flatten(0, -2)[number]
                )
                picks = picks[(picks >= 0) & (picks < visible)].long()
                keys = torch.cat([keys, _tokens(entries, cmp_block_table, request, picks)])
            if len(keys):
                logits = q.flatten(0, -3)[number].double() @ keys.double().T * softmax_scale
                logits = torch.cat([logits, sinks[:, None]], -1)[None]
                yield Row(
                    number, logits, torch.nn.functional.pad(keys.double(), (0, 0, 0, 1))[None], torch.ones_like(logits)
                )


def sparse_attn_sharedkv(
    q: torch.Tensor, *, return_softmax_lse: bool = False, **options: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    """See `ascend_attention.sparse_attn_sharedkv`. This works in float64, and does not narrow the probabilities."""
    out, lse = torch.zeros(q.shape, dtype=q.dtype), torch.full((*q.shape[:-1], 1), -torch.inf)
    for row in shared_rows(q, **options):
        out.flatten(0, -3)[row.number] = (row.probabilities @ row.values)[0]
        lse.flatten(0, -3)[row.number] = row.logits[0].logsumexp(-1, keepdim=True)
    return out, lse if return_softmax_lse else torch.empty(0)
