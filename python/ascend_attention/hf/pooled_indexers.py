"""The indexers of DeepSeek-V4 and GLM-5.3, which keep one key for each group of tokens."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ascend_attention.hf import compression
from ascend_attention.hf.selection import Queries, as_stored, pick_keys, pick_tokens, real_rows_of
from ascend_attention.hf.stock import stock_module

MODEL_TYPES = ("deepseek_v4", "glm5_next_text")
OLDEST_TRANSFORMERS = "5.27"


@torch.no_grad()
def _forward_of_deepseek(
    indexer: Any,
    hidden_states: Tensor,
    q_residual: Tensor,
    position_ids: Tensor,
    attention_mask: Tensor,
    cache: Any = None,
    **_: Any,
) -> Tensor:
    """Each row's entries, [B, S, index_topk]."""
    keys = compression.compress(indexer, hidden_states, attention_mask, cache, "indexer")
    rope = indexer.rotary_emb(hidden_states, position_ids=position_ids, layer_type="compress")
    query = indexer.q_b_proj(q_residual).unflatten(-1, (indexer.num_heads, indexer.head_dim))
    query = stock_module(indexer).apply_rotary_pos_emb(query, *rope, unsqueeze_dim=2)
    new = Queries(query, indexer.scorer.weights_proj(hidden_states).float())
    real_rows = real_rows_of(attention_mask, query.shape[1])
    return pick_keys(new, keys, real_rows, attention_mask[:, -1], indexer.index_topk, indexer.compress_rate)


@torch.no_grad()
def _forward_of_glm(
    indexer: Any,
    hidden_states: Tensor,
    q_resid: Tensor,
    attention_mask: Tensor,
    cache: Any = None,
    *,
    in_int8: bool = False,
    **_: Any,
) -> Tensor:
    """Each row's tokens. GLM normalises a key before it pools it, so `compressor` cannot make its pools."""
    ratio, rows = indexer.index_kpool, hidden_states.shape[1]
    gates = torch.nn.functional.linear(hidden_states, indexer.index_kpool_compress_gate)
    groups, tail = stock_module(indexer).prepare_compression_groups(
        torch.cat([indexer.k_norm(indexer.wk(hidden_states)), gates], -1),
        attention_mask,
        group_size=ratio,
        tail=None if cache is None else cache.get_compression_tail(indexer.layer_idx),
    )
    members, gates = groups.chunk(2, -1)
    shares = (gates.float() + indexer.index_kpool_compress_ape.float()).softmax(2)
    keys = as_stored((shares.to(members.dtype) * members).sum(2), in_int8)
    if cache is not None:
        keys = cache.update_compressed_states(
            keys, indexer.layer_idx, attention_mask, rows, group_size=ratio, tail=tail, groups=groups
        )
    query = indexer.wq_b(q_resid).unflatten(-1, (indexer.n_heads, indexer.head_dim))
    new = Queries(query, indexer.weights_proj(hidden_states.to(indexer.weights_proj.weight.dtype)).float())
    has_tail = indexer.index_kpool_always_select_tail
    return pick_tokens(new, keys, attention_mask, indexer.index_topk // ratio, ratio, has_tail)


def forward_for(indexer: Any, kind: str) -> Callable[..., Tensor]:
    """It refuses an indexer that the operators cannot serve."""
    if kind == "deepseek_v4":
        compression.check(indexer)
        return _forward_of_deepseek
    if indexer.index_kpool > compression.MOST_RATIO:
        raise ValueError(f"index_kpool is {indexer.index_kpool}; allowed: up to {compression.MOST_RATIO}")
    return _forward_of_glm
