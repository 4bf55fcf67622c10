"""The attention of DeepSeek-V4 on `sparse_attn_sharedkv`, over transformers' own cache."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_attention._torch.gradients import without_backward
from ascend_attention.hf import compression, mask, pooled_indexers, stock
from ascend_attention.hf.compression import PAGE_SIZE
from ascend_attention.hf.padding import Compaction, require
from ascend_attention.hf.selection import in_16_bits
from ascend_attention.ops.set_rows import set_rows
from ascend_attention.ops.sparse_attn_sharedkv import sparse_attn_sharedkv

MODEL_TYPE = "deepseek_v4"
_MOST_HEADS, _MOST_WIDTH = 128, 512
_HAS_GAPS = "ascend_attention_has_gaps"


class Tokens(NamedTuple):
    """Those that the cache gives to a step: the end of the earlier ones, and its own."""

    kv: Tensor  # [B, L, D]
    real: Tensor  # [B, L]
    rows: Tensor  # [S], the places of the step's own.
    counts: Tensor  # [B, L], the sequence's real tokens up to each, those that the cache has dropped included.
    most: int  # No count is larger.

    @classmethod
    def of(cls, kv: Tensor, rows: int, masks: dict[str, Any]) -> "Tokens":
        batch, length, _ = kv.shape
        real, first_row = mask.Keys.of(masks["sliding_attention"], batch, rows, length)
        real = kv.new_ones(batch, length, dtype=torch.bool) if real is None else real
        places, counts = first_row + torch.arange(rows, device=kv.device), real.cumsum(1)
        if (all_counts := masks.get("compression")) is None:
            return cls(kv, real, places, counts, length)
        return cls(kv, real, places, counts + all_counts[:, -1:] - counts[:, -1:], max(all_counts.shape[1], length))


class Entries(NamedTuple):
    kv: Tensor  # [B, room, D]
    ratio: int
    picks: Tensor | None  # [B, S, k]. Without them a row reads all that it sees.


def _page_table(batch: int, pages: int, width: int, device: torch.device) -> Tensor:
    """Each sequence goes round its own `pages`."""
    sequences, columns = (torch.arange(size, dtype=torch.int32, device=device) for size in (batch, width))
    return sequences[:, None] * pages + columns % pages


def _paged(kv: Tensor) -> tuple[Tensor, Tensor]:
    """[B, L, D] as pages and their table, without a copy if L is a whole number of pages."""
    if missing := -kv.shape[1] % PAGE_SIZE:
        kv = torch.nn.functional.pad(kv, (0, 0, 0, missing))
    batch, length, width = kv.shape
    pages = length // PAGE_SIZE
    return kv.reshape(-1, PAGE_SIZE, 1, width), _page_table(batch, pages, pages, kv.device)


def _attend_to_windows(query: Tensor, tokens: Tokens, entries: Entries | None, window: int, **options: Any) -> Tensor:
    """The operator takes one position for both caches, so the tokens go to where their counts say."""
    (batch, length, width), device = tokens.kv.shape, query.device
    pages = -(-length // PAGE_SIZE)
    room, pool = pages * PAGE_SIZE, query.new_zeros(batch * pages, PAGE_SIZE, 1, width)
    slots = torch.arange(batch, device=device)[:, None] * room + (tokens.counts - 1) % room
    set_rows(pool, slots.masked_fill(~tokens.real, -1), tokens.kv)
    rows = Compaction(tokens.real[:, tokens.rows])
    if entries is not None:
        options["cmp_kv"], options["cmp_block_table"] = _paged(entries.kv)
        options["cmp_sparse_indices"] = None if entries.picks is None else rows.pack(entries.picks)[:, :, None]
        options["cmp_ratio"] = entries.ratio
    out, _ = sparse_attn_sharedkv(
        rows.pack(query),
        ori_kv=pool,
        ori_block_table=_page_table(batch, pages, -(-tokens.most // PAGE_SIZE), device),
        seqused_q=rows.counts,
        seqused_kv=tokens.counts[:, -1],
        ori_win_left=window - 1,
        **options,
    )
    return rows.unpack(out, 0)


def _attend_to_lists(query: Tensor, tokens: Tokens, entries: Entries | None, window: int, **options: Any) -> Tensor:
    """The slower way, in which each row lists its tokens and its entries in one copy of both."""
    (batch, length, _), kv, device = tokens.kv.shape, tokens.kv, query.device
    places = tokens.rows[:, None] - torch.arange(window, device=device)
    listed = torch.where(tokens.real[:, places.clamp(min=0)], places, -1)
    if entries is not None:
        picks = torch.arange(entries.kv.shape[1], device=device) if entries.picks is None else entries.picks
        is_seen = (picks >= 0) & (picks < tokens.counts[:, tokens.rows, None] // entries.ratio)
        kv, listed = torch.cat([kv, entries.kv], 1), torch.cat([listed, torch.where(is_seen, picks + length, -1)], 2)
    pool, table = _paged(kv)
    slots = torch.where(listed < 0, -1, listed + table[:, :1, None] * PAGE_SIZE)[:, :, None]
    lengths = table.new_full((batch,), length)
    return sparse_attn_sharedkv(
        query, ori_kv=pool, ori_sparse_indices=slots, ori_block_table=table, seqused_kv=lengths, **options
    ).out


def _has_gaps(module: Any, tokens: Tokens, masks: dict[str, Any]) -> bool:
    """Whether padding takes the place of a token in some row's window, which in transformers counts padding too."""
    if masks["sliding_attention"] is None:
        return False
    if module.layer_idx > 0 and _HAS_GAPS in masks:
        return bool(masks[_HAS_GAPS])
    window = module.sliding_window
    before = (tokens.counts - tokens.real.long())[:, (tokens.rows - window + 1).clamp(min=0)]
    is_short = (before > 0) & (tokens.counts[:, tokens.rows] - before < window)
    has_gaps = (is_short & tokens.real[:, tokens.rows]).any()
    if torch.compiler.is_compiling():
        require(~has_gaps, "padding stands between the tokens of a window; allowed in a compiled graph: at either end")
        return False
    masks[_HAS_GAPS] = answer = bool(has_gaps)  # The layers share the masks, so the host looks once in a step.
    return answer


def _forward(
    module: Any,
    hidden_states: Tensor,
    position_embeddings: dict[str, tuple[Tensor, Tensor]],
    position_ids: Tensor,
    attention_mask: dict[str, Any],
    cache: Any = None,
    **_: Any,
) -> tuple[Tensor, None]:
    stock.require_no_dropout(module)
    rotate, (cos, sin) = stock.stock_module(module).apply_rotary_pos_emb, position_embeddings[module.rope_layer_type]
    low_rank = module.q_a_norm(module.q_a_proj(hidden_states))
    query = module.q_b_norm(module.q_b_proj(low_rank).unflatten(-1, (module.num_heads, -1)))
    query = rotate(query, cos, sin, unsqueeze_dim=2)
    new_kv = rotate(module.kv_norm(module.kv_proj(hidden_states))[:, None], cos, sin)
    with torch.no_grad():
        rows, kv, entries = in_16_bits(query), new_kv.detach(), None
        if cache is not None:
            kv = cache.update(kv, kv, module.layer_idx)[0]
        tokens = Tokens.of(kv[:, 0].to(rows.dtype), rows.shape[1], attention_mask)
        attend = _attend_to_lists if _has_gaps(module, tokens, attention_mask) else _attend_to_windows
        if (compressor := module.compressor) is not None:
            counts, indexer = attention_mask["compression"], compressor.indexer
            held = compression.compress(compressor, hidden_states, counts, cache, "compressor")
            picks = None if indexer is None else indexer(hidden_states, low_rank, position_ids, counts, cache)
            entries = Entries(held.to(rows.dtype), compressor.compress_rate, picks)
        options = {"sinks": module.sinks.float(), "softmax_scale": module.scaling}
        out = attend(rows, tokens, entries, module.sliding_window, **options).to(query.dtype)
    pooling = () if compressor is None else compressor.parameters()
    out = without_backward("a model under aa.hf.enable", out, query, new_kv, module.sinks, *pooling)
    # The values are the keys, so they came rotated.
    grouped = rotate(out, cos, -sin, unsqueeze_dim=2).reshape(*out.shape[:2], module.config.o_groups, -1)
    return module.o_b_proj(module.o_a_proj(grouped).flatten(2)), None


def _attention_modules(model: Any) -> list[Any]:
    return [layer.self_attn for layer in model.base_model.layers]


def check(model: Any) -> None:
    config = model.config
    stock.require_version(pooled_indexers.OLDEST_TRANSFORMERS, MODEL_TYPE)
    if config.head_dim % 16 or config.head_dim > _MOST_WIDTH:
        allowed = f"a multiple of 16 up to {_MOST_WIDTH}"
        raise ValueError(f"head_dim is {config.head_dim}; allowed with latent attention: {allowed}")
    if config.num_attention_heads > _MOST_HEADS:
        raise ValueError(f"there are {config.num_attention_heads} heads; allowed with latent attention: {_MOST_HEADS}")
    for module in _attention_modules(model):
        stock.require_parameters(module, _forward)
        if module.compressor is not None:
            compression.check(module.compressor)


def install(model: Any) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    return [*(stock.replace_forward(module, _forward) for module in _attention_modules(model)), mask.install(model)]
