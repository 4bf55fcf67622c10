"""The trained indexer of DeepSeek-V3.2 and GLM-MoE-DSA, with `lightning_indexer` for its scores and top k."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, AttentionMode
from ascend_attention.ops.lightning_indexer import lightning_indexer

# For each model type, the function of its module that rotates the indexer's queries and keys.
ROTATIONS = {"deepseek_v32": "apply_rotary_pos_emb", "glm_moe_dsa": "apply_rotary_pos_emb_interleave"}


def _pick(query: torch.Tensor, key: torch.Tensor, weights: torch.Tensor, counts: torch.Tensor, k: int) -> torch.Tensor:
    """Each row's picks [B, S, k] as ranks among the real tokens, which is how the keys [B, L, D] are stored.

    `counts` [B, S + 1] is the running count of real tokens. It stays level at padding, and jumps where a packed
    sequence starts.
    """
    ranks = torch.full((*query.shape[:2], k), -1, dtype=torch.int32, device=query.device)
    for request, own_counts in enumerate(counts.cpu()):
        steps = own_counts.diff()
        real = steps.nonzero()[:, 0]
        for rows in real.tensor_split((steps[real] > 1).nonzero()[:, 0]):
            if len(rows) == 0:
                continue
            first = int(own_counts[rows[0] + 1]) - 1 if steps[rows[0]] > 1 else 0
            own_keys = key[None, request, first : int(own_counts[rows[-1] + 1]), None]
            picks, _ = lightning_indexer(
                query[request, rows][None], own_keys, weights[request, rows][None], sparse_count=k
            )
            ranks[request, rows] = torch.where(picks < 0, picks, picks + first)[0, :, 0]
    return ranks


@torch.no_grad()
def _forward(
    indexer: Any,
    hidden_states: torch.Tensor,
    q_resid: torch.Tensor,
    position_embeddings: tuple[torch.Tensor, torch.Tensor],
    attention_mask: torch.Tensor,
    cache: Any = None,
    **options: Any,
) -> torch.Tensor:
    """The stock indexer's call: int32 positions [B, S, index_topk] in the cache, then -1."""
    stock = sys.modules[type(indexer).__module__]
    rows, turned = hidden_states.shape[1], indexer.qk_rope_head_dim
    query = indexer.wq_b(q_resid).unflatten(-1, (indexer.n_heads, indexer.head_dim))
    key = indexer.k_norm(indexer.wk(hidden_states))[:, :, None]
    rotate = getattr(stock, ROTATIONS[indexer.config.model_type])
    query[..., :turned], key[..., :turned] = rotate(
        query[..., :turned], key[..., :turned], *position_embeddings, unsqueeze_dim=2
    )
    key = stock.prepare_indexer_keys(key[:, :, 0], attention_mask, **options)
    if cache is not None:
        key = cache.update_compressed_states(key, indexer.layer_idx, attention_mask, rows)
    # The stock code's two constant factors are positive, so they change no order.
    weights = indexer.weights_proj(hidden_states.to(indexer.weights_proj.weight.dtype)).float()

    counts = attention_mask.reshape(-1, attention_mask.shape[-1])
    dtype = torch.bfloat16 if query.dtype == torch.bfloat16 else torch.float16
    ranks = _pick(query.to(dtype), key.to(dtype), weights, counts[:, -rows - 1 :], indexer.index_topk)
    # A static cache's counts start with negative entries, one for each slot that is not yet in use.
    places = torch.searchsorted(counts, ranks.flatten(1), right=True, out_int32=True).view_as(ranks)
    return places + (counts[0, 0] - 1).int()


def check(config: Any, sparse_count: int) -> None:
    if sparse_count not in (DEFAULT_SPARSE_COUNT, config.index_topk):
        raise ValueError(f"sparse_count is {sparse_count}; allowed: {config.index_topk}, the config's index_topk")
    try:
        AttentionMode("sparse", config.index_topk).check_heads(config.index_n_heads, 1, config.index_head_dim)
    except ValueError as error:
        raise ValueError(f"the config's indexer does not fit lightning_indexer: {error}") from None


def install(model: Any) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    undo: list[Callable[[], object]] = []
    for layer in model.base_model.layers:
        if (indexer := layer.self_attn.indexer) is not None:  # Some of GLM's layers reuse an earlier one's picks.
            own = vars(indexer).get("forward")
            undo.append(partial(setattr, indexer, "forward", own) if own else partial(delattr, indexer, "forward"))
            indexer.forward = partial(_forward, indexer)
    return undo
