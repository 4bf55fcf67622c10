"""The trained indexers of DeepSeek-V3.2 and its kin, with `lightning_indexer` for their scores and top k.

From transformers 5.26 an indexer gets running counts of the real tokens, and stores its keys without padding. Before
that it gets a mask, and stores them with it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ascend_attention.hf import pooled_indexers
from ascend_attention.hf.padding import Compaction, require
from ascend_attention.hf.selection import Queries, as_stored, pick_keys, pick_tokens
from ascend_attention.hf.stock import counts_tokens, replace_forward, require_parameters, require_version, stock_module
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, AttentionMode

Rope = tuple[Tensor, Tensor]

_HALVES, _PAIRS = "apply_rotary_pos_emb", "apply_rotary_pos_emb_interleave"
# For each model type, the function of its module that rotates the indexer's queries and keys.
ROTATIONS = {
    "deepseek_v32": _HALVES,
    "glm_moe_dsa": _PAIRS,
    "axk2": _HALVES,
    "dots3_note_text": _PAIRS,
    "hy_v4": _PAIRS,
    "hy_v4_vl_text": _PAIRS,
    "mistral_large4_text": _PAIRS,
}
MODEL_TYPES = (*ROTATIONS, *pooled_indexers.MODEL_TYPES)
ALSO_WITH_A_MASK = ("deepseek_v32", "glm_moe_dsa")  # The others changed too often before 5.26.
_ROTATES_THE_LAST_CHANNELS = ("hy_v4", "hy_v4_vl_text")


def project(
    indexer: Any, hidden: Tensor, low_rank: Tensor, rope: Rope, position_ids: Tensor | None = None
) -> tuple[Queries, Tensor]:
    """The step's queries, and its keys [B, S, D]."""
    kind, width = indexer.config.model_type, indexer.qk_rope_head_dim
    query = indexer.wq_b(low_rank).unflatten(-1, (indexer.n_heads, indexer.head_dim))
    if position_ids is not None:
        query = indexer.softmax_scaling(query, position_ids, head_dim_first=False)
    key = indexer.wk(hidden)
    key = indexer.k_norm(key.to(indexer.k_norm.weight.dtype)).to(key.dtype)[:, :, None]
    if getattr(indexer, "use_rope", True):
        turned = slice(-width, None) if kind in _ROTATES_THE_LAST_CHANNELS else slice(width)
        rotate = getattr(stock_module(indexer), ROTATIONS[kind])
        query[..., turned], key[..., turned] = rotate(query[..., turned], key[..., turned], *rope, unsqueeze_dim=2)
    weights = indexer.weights_proj(hidden.to(indexer.weights_proj.weight.dtype)).float()
    return Queries(query, weights), key[:, :, 0]


def _select_by_counts(indexer: Any, new: Queries, key: Tensor, counts: Tensor, cache: Any, in_int8: bool) -> Tensor:
    """int32 positions [B, S, index_topk] in the cache, then -1."""
    keys = as_stored(stock_module(indexer).prepare_indexer_keys(key, counts), in_int8)
    if cache is not None:
        keys = cache.update_compressed_states(keys, indexer.layer_idx, counts, key.shape[1])
    return pick_tokens(new, keys, counts, indexer.index_topk)


def select_by_mask(
    indexer: Any, new: Queries, key: Tensor, real: Tensor | None, first_row: int | Tensor, cache: Any
) -> Tensor:
    """The same in the older form. `key` is as it is stored, and `real` [B, L] marks the keys up to the last row."""
    keys = key if cache is None else cache.update_indexer(key, indexer.layer_idx)
    batch, rows = new.query.shape[:2]
    positions = torch.arange(keys.shape[1], device=keys.device).expand(batch, -1)
    real = positions < first_row + rows if real is None else real
    held, real_rows = Compaction(real), real[:, first_row + positions[0, :rows]]
    ranks = pick_keys(new, held.pack(keys), real_rows, held.counts, min(indexer.index_topk, keys.shape[1]))
    places = held.pack(positions).gather(1, ranks.flatten(1).clamp(min=0).long()).view_as(ranks)
    return places.int().masked_fill(ranks < 0, -1)


@torch.no_grad()
def _forward(
    indexer: Any,
    hidden_states: Tensor,
    q_resid: Tensor,
    position_embeddings: Rope,
    attention_mask: Tensor,
    cache: Any = None,
    *,
    in_int8: bool = False,
    **_: Any,
) -> Tensor:
    new, key = project(indexer, hidden_states, q_resid, position_embeddings)
    return _select_by_counts(indexer, new, key, attention_mask, cache, in_int8)


@torch.no_grad()
def _forward_of_mistral(
    indexer: Any,
    hidden_states: Tensor,
    position_embeddings: Rope,
    position_ids: Tensor,
    attention_mask: Tensor,
    cache: Any = None,
    **_: Any,
) -> Tensor:
    new, key = project(indexer, hidden_states, indexer.q_input_norm(hidden_states), position_embeddings, position_ids)
    return _select_by_counts(indexer, new, key, attention_mask, cache, in_int8=False)


@torch.no_grad()
def _forward_with_a_mask(
    indexer: Any,
    hidden_states: Tensor,
    q_resid: Tensor,
    position_embeddings: Rope,
    attention_mask: Tensor | None,
    position_ids: Tensor,
    cache: Any = None,
    past_key_values: Any = None,
) -> Tensor:
    """The stock attention cannot take -1, so a row with too few picks repeats its first."""
    cache, real = past_key_values if cache is None else cache, None
    if attention_mask is not None:
        is_seen = attention_mask if attention_mask.dtype == torch.bool else attention_mask == 0
        real = is_seen[:, -1].expand(hidden_states.shape[0], -1)
        if cache is None:  # Only then does transformers look for packed sequences, which it reads on the host too.
            require((is_seen.any(1) == real).all(), "packed sequences need transformers 5.26 or later")
    # The attention has written its keys by now.
    first_row = 0 if cache is None else cache.get_seq_length(indexer.layer_idx) - hidden_states.shape[1]
    picks = select_by_mask(
        indexer, *project(indexer, hidden_states, q_resid, position_embeddings), real, first_row, cache
    )
    return torch.where(picks < 0, picks[..., :1].clamp(min=0), picks)


def _indexers(model: Any) -> list[Any]:
    """Some layers have none, and reuse an earlier one's picks."""
    return [each for each in model.modules() if type(each).__name__.endswith("Indexer")]


def _forward_for(indexer: Any, kind: str) -> Callable[..., Tensor]:
    if kind in pooled_indexers.MODEL_TYPES:
        return pooled_indexers.forward_for(indexer, kind)
    if not counts_tokens(indexer):
        return _forward_with_a_mask
    return _forward_of_mistral if kind == "mistral_large4_text" else _forward


def check(model: Any, sparse_count: int) -> None:
    config = model.config.get_text_config()
    if (kind := config.model_type) in pooled_indexers.MODEL_TYPES:
        require_version(pooled_indexers.OLDEST_TRANSFORMERS, kind)
    elif kind not in ALSO_WITH_A_MASK:
        require_version("5.26", kind)
    if sparse_count not in (DEFAULT_SPARSE_COUNT, config.index_topk):
        raise ValueError(f"sparse_count is {sparse_count}; allowed: {config.index_topk}, the config's index_topk")
    try:
        AttentionMode("sparse", config.index_topk).check_heads(config.index_n_heads, 1, config.index_head_dim)
    except ValueError as error:
        raise ValueError(f"the config's indexer does not fit lightning_indexer: {error}") from None
    for indexer in _indexers(model):
        require_parameters(indexer, _forward_for(indexer, kind))


def install(model: Any) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    kind = model.config.get_text_config().model_type
    return [replace_forward(indexer, _forward_for(indexer, kind)) for indexer in _indexers(model)]
