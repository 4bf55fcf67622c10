"""Attention over a key-value cache that is sharded over ranks: attend locally, then merge by log-sum-exp."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ascend_attention import arguments
from ascend_attention.arguments import INT64_MAX, Scale
from ascend_attention.distributed.agreement import agreeing, on_every_rank
from ascend_attention.distributed.collectives import Group, Softmax, merged
from ascend_attention.distributed.local import LocalCall, every_nth
from ascend_attention.distributed.rows import Deal
from ascend_attention.distributed.shard import Shard
from ascend_attention.ops.int8_attention import AttentionOutput
from ascend_attention.ops.int8_attention import int8_attention as local_int8_attention
from ascend_attention.ops.kv_quant_sparse_flash_attention import (
    kv_quant_sparse_flash_attention as local_packed_attention,
)
from ascend_attention.ops.sparse_flash_attention import SparseAttentionOutput
from ascend_attention.ops.sparse_flash_attention import sparse_flash_attention as local_sparse_attention


@on_every_rank
def sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    sparse_block_size: int = 1,
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    return_softmax_lse: bool = False,
    sinks: torch.Tensor | None = None,
    group: Group = None,
    **options: Any,
) -> SparseAttentionOutput:
    """`aa.sparse_flash_attention` over the keys of all ranks of `group`. Every rank gets the whole result.

    key, value, key_rope and block_table are this rank's `Shard`. Everything else is the same on every rank and speaks
    of whole requests, `sparse_indices` and the required `actual_seq_lengths_kv` included.
    """
    return _over_picks(
        local_sparse_attention,
        query,
        key,
        value,
        sparse_indices,
        scale_value,
        sparse_block_size=sparse_block_size,
        return_softmax_lse=return_softmax_lse,
        sinks=sinks,
        group=group,
        sparse_mode=sparse_mode,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        **options,
    )


@on_every_rank
def kv_quant_sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    group: Group = None,
    **options: Any,
) -> SparseAttentionOutput:
    """The same for `aa.kv_quant_sparse_flash_attention`, with this rank's `Shard` of the packed cache."""
    return _over_picks(local_packed_attention, query, key, value, sparse_indices, scale_value, group=group, **options)


def _over_picks(
    attention: Callable[..., SparseAttentionOutput],
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    sparse_block_size: int = 1,
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    return_softmax_lse: bool = False,
    sinks: torch.Tensor | None = None,
    group: Group,
    **options: Any,
) -> SparseAttentionOutput:
    with agreeing(attention.__name__, (query, key, value, sparse_indices), group) as same:
        optional = {} if sinks is None else {"sinks": sinks}
        arguments.require_tensors(query=query, sparse_indices=sparse_indices, **optional)
        return_softmax_lse = arguments.flag("return_softmax_lse", return_softmax_lse)
        if arguments.integer("sparse_mode", sparse_mode) not in (0, 3):
            raise ValueError(f"sparse_mode is {sparse_mode}; allowed: 0 (every key), 3 (causal)")
        for name, tokens in (("pre_tokens", pre_tokens), ("next_tokens", next_tokens)):
            if arguments.integer(name, tokens) < 0:
                raise ValueError(f"{name} is {tokens}; allowed: 0 or more")
        call = LocalCall(query, Shard.of(group), options)
        if sinks is not None and (sinks.dtype, sinks.shape) != (torch.float32, query.shape[-2:-1]):
            raise ValueError(f"sinks is {sinks.dtype} {list(sinks.shape)}; allowed: float32 [{query.shape[-2]}]")
        picks = call.picks(sparse_indices, pre_tokens, 0 if sparse_mode == 3 else next_tokens, sparse_block_size)
        out, *statistics = attention(
            query, key, value, picks, scale_value, sparse_mode=0, return_softmax_lse=True, **call.options
        )
        same |= call.facts(out) | {"scale_value": float(scale_value), "sinks": sinks, "sparse_mode": sparse_mode}
        same |= {"pre_tokens": pre_tokens, "next_tokens": next_tokens, "sparse_block_size": sparse_block_size}
        same["the shape of sparse_indices"] = list(sparse_indices.shape)
    out, *statistics = merged(Softmax(out, *(each.transpose(-2, -3).flatten(-2) for each in statistics)), group, sinks)
    if return_softmax_lse:
        heads = (key.shape[-2], query.shape[-2] // key.shape[-2])
        statistics = [torch.unflatten(each, -1, heads).transpose(-2, -3).contiguous() for each in statistics]
    else:
        statistics = [each.new_empty(0) for each in statistics]
    return SparseAttentionOutput(out.to(query.dtype), *statistics)


def _in_stripes(
    call: LocalCall, query: torch.Tensor, query_scale: Scale | None, options: dict[str, Any]
) -> AttentionOutput:
    """Causal attention to a shard, without a mask of rows times keys.

    Of rows `size` apart, each sees one more local key than the last, so each such stripe is an ordinary causal call.
    Where its last row is one key short of the shard's end, a row of junk follows it to keep the alignment.
    """
    rows, size = call.rows, call.shard.size
    stripes = torch.arange(min(size, rows.most), device=query.device)[:, None]
    counts = (rows.lengths - stripes + size - 1) // size
    seen_by_last = call.whole_lengths - rows.lengths + stripes + (counts - 1) * size + 1
    is_short = (counts > 0) & (call.shard.lengths(seen_by_last) < call.shard.lengths(call.whole_lengths))
    deal = Deal(rows, rows.number % size, rows.number // size, counts + is_short, size, 2)
    scale_by_row = query_scale if isinstance(query_scale, torch.Tensor) and query_scale.dim() > 0 else None
    results = []
    for stripe in range(len(stripes)):
        own: dict[str, Any] = {
            "query": deal.take("query", query, stripe),
            "query_scale": query_scale if scale_by_row is None else deal.take("query_scale", scale_by_row, stripe),
            "actual_seq_lengths_query": deal.lengths[stripe],
        }
        if (mask := options.get("attn_mask")) is not None and mask.shape[-2] > 1:
            mask = every_nth(mask, -2, stripe, size)
            own["attn_mask"] = torch.cat([mask, mask[..., :1, :]], -2)
        results.append(local_int8_attention(causal=True, **options | own))
    out, lse = map(torch.stack, zip(*results, strict=True))
    return AttentionOutput(deal.collect(out, 0), deal.collect(lse, -torch.inf))


@on_every_rank
def int8_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    query_scale: Scale | None,
    key_scale: Scale | None,
    value_scale: Scale | None,
    *,
    causal: bool = False,
    attn_mask: torch.Tensor | None = None,
    sparse_indices: torch.Tensor | None = None,
    probs: str = "block",
    out_dtype: torch.dtype = torch.float16,
    output_scale: float | None = None,
    return_lse: bool = False,
    group: Group = None,
    **options: Any,
) -> Any:
    """`aa.int8_attention` over the keys of all ranks of `group`. Every rank gets the whole result.

    key, value, their scales and block_table are this rank's `Shard`. Everything else is the same on every rank and
    speaks of whole requests: `attn_mask`, `sparse_indices` and the required `actual_seq_lengths_kv` included.
    """
    with agreeing("int8_attention", (query, key, value), group) as same:
        optional = {"attn_mask": attn_mask, "sparse_indices": sparse_indices}
        arguments.require_tensors(query=query, **{name: each for name, each in optional.items() if each is not None})
        return_lse = arguments.flag("return_lse", return_lse)
        if arguments.text("probs", probs).lower() != "block":
            raise ValueError(f"probs is {probs!r}; allowed over several ranks: block")
        step = None if output_scale is None else arguments.real("output_scale", output_scale)
        if (arguments.out_dtype("out_dtype", out_dtype) == torch.int8) != (step is not None) or not (
            step is None or 0 < step < math.inf
        ):
            raise ValueError(f"output_scale is {step}; allowed: a positive number with out_dtype int8, and else None")
        call = LocalCall(query, Shard.of(group), options)
        options = call.options | {"key": key, "value": value, "key_scale": key_scale, "value_scale": value_scale}
        options |= {"out_dtype": torch.float32, "return_lse": True}
        if attn_mask is not None:
            options["attn_mask"] = call.mask(attn_mask)
        causal = arguments.flag("causal", causal)
        if sparse_indices is not None:
            options["sparse_indices"] = call.picks(sparse_indices, after=0 if causal else INT64_MAX)
        if causal and sparse_indices is None and call.rows.most > 1:
            out, lse = _in_stripes(call, query, query_scale, options)
        else:
            out, lse = local_int8_attention(query, query_scale=query_scale, **options)
        scale = options.get("softmax_scale")
        same |= call.facts(out) | {"causal": causal, "softmax_scale": scale if scale is None else float(scale)}
        same |= {f"the shape of {name}": each if each is None else list(each.shape) for name, each in optional.items()}
    out, largest, total = merged(Softmax(out, lse, (lse != -torch.inf).float()), group)
    if step is not None:
        out = (out / step).clamp(-128, 127)
        out = out.trunc() + (2 * out.frac()).trunc()  # Halves go away from zero.
    out = out.to(out_dtype)
    return AttentionOutput(out, largest + total.log()) if return_lse else out
