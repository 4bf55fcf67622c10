"""The attention of DeepSeek-V3.2 and GLM, absorbed: it reads the picked rows of the latent cache, and expands none."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ascend_attention.hf import mask, trained_indexer
from ascend_attention.hf.trained_indexer import Rope, counts_tokens, in_16_bits, stock_module
from ascend_attention.ops.sparse_flash_attention import sparse_flash_attention

MODEL_TYPES = ("deepseek_v32", "glm_moe_dsa")
_RANK, _ROPE_WIDTH, _MOST_HEADS = 512, 64, 128


def _picks(module: Any, hidden: Tensor, low_rank: Tensor, rope: Rope, given: Tensor, cache: Any, length: int) -> Tensor:
    """`given` is the layer's attention_mask."""
    if counts_tokens(module):
        picks: Tensor = module.indexer(
            hidden_states=hidden, q_resid=low_rank, position_embeddings=rope, attention_mask=given, cache=cache
        )
        return picks
    with torch.no_grad():
        new = trained_indexer.project(module.indexer, hidden, low_rank, rope)
        real, first_row = mask.Keys.of(given, hidden.shape[0], hidden.shape[1], length)
        return trained_indexer.select_by_mask(module.indexer, new, real, first_row, cache)


def _forward(
    module: Any,
    hidden_states: Tensor,
    position_embeddings: Rope,
    attention_mask: Tensor,
    cache: Any = None,
    position_ids: Tensor | None = None,
    prev_topk_indices: Tensor | None = None,
    past_key_values: Any = None,
    **_: Any,
) -> tuple[Tensor | None, ...]:
    if module.training and module.attention_dropout:
        raise ValueError(f"the attention dropout is {module.attention_dropout}; allowed: 0. Call model.eval()")
    if module.indexer is None and prev_topk_indices is None:
        raise ValueError(f"layer {module.layer_idx} has no indexer, and no earlier layer gave it picks")
    cache, heads, width = past_key_values if cache is None else cache, module.num_heads, module.qk_nope_head_dim
    low_rank = module.q_a_layernorm(module.q_a_proj(hidden_states))
    query, query_rope = module.q_b_proj(low_rank).unflatten(-1, (heads, -1)).split([width, _ROPE_WIDTH], -1)
    latent, key_rope = module.kv_a_proj_with_mqa(hidden_states)[:, :, None].split([_RANK, _ROPE_WIDTH], -1)
    rotate = stock_module(module).apply_rotary_pos_emb_interleave
    query_rope, key_rope = rotate(query_rope, key_rope, *position_embeddings, unsqueeze_dim=2)
    latent = module.kv_a_layernorm(latent)
    if cache is not None:
        _make_room_for_latent_rows(cache, module.layer_idx)
        held = cache.update(latent.transpose(1, 2), key_rope.transpose(1, 2), module.layer_idx)
        latent, key_rope = (each.transpose(1, 2) for each in held)
    picks = prev_topk_indices
    if module.indexer is not None:
        picks = _picks(module, hidden_states, low_rank, position_embeddings, attention_mask, cache, latent.shape[1])
    assert picks is not None

    to_key, to_value = module.kv_b_proj.weight.unflatten(0, (heads, -1)).split([width, module.v_head_dim], 1)
    absorbed = in_16_bits(torch.einsum("bshd,hdr->bshr", query, to_key))
    latent = latent.to(absorbed.dtype)
    mixed = sparse_flash_attention(
        *(absorbed, latent, latent, picks[:, :, None], module.scaling),
        query_rope=query_rope.to(absorbed.dtype),
        key_rope=key_rope.to(absorbed.dtype),
        sparse_mode=0,  # The picks are causal already.
        attention_mode=2,
    ).attention_out
    out = module.o_proj(torch.einsum("bshr,hdr->bshd", mixed.to(query.dtype), to_value).flatten(2))
    return (out, None, picks) if module.config.model_type == "glm_moe_dsa" else (out, None)


def _make_room_for_latent_rows(cache: Any, index: int) -> None:
    held = cache.layers[index].keys if index < len(cache.layers) else None
    if held is None or held.dim() != 4 or (held.shape[1], held.shape[3]) == (1, _RANK):
        return
    if cache.get_seq_length(index) > 0:
        raise ValueError("the cache holds expanded keys, as transformers before 5.18 writes them; allowed: a new cache")
    cache.layers[index].is_initialized = False


def _drop_the_kept_cache(model: Any) -> None:
    """`generate` keeps a static cache for its next call, and the stock layers may need another shape."""
    vars(model).pop("_cache", None)


def _attention_modules(model: Any) -> list[Any]:
    return [layer.self_attn for layer in model.base_model.layers]


def check(model: Any) -> None:
    config = model.config
    if config.model_type not in MODEL_TYPES:
        raise ValueError(f"attention is 'latent' for a {config.model_type} model; allowed: {', '.join(MODEL_TYPES)}")
    for name, allowed in (("kv_lora_rank", _RANK), ("qk_rope_head_dim", _ROPE_WIDTH)):
        if getattr(config, name) != allowed:
            raise ValueError(f"{name} is {getattr(config, name)}; allowed with latent attention: {allowed}")
    if config.num_attention_heads > _MOST_HEADS:
        raise ValueError(f"there are {config.num_attention_heads} heads; allowed with latent attention: {_MOST_HEADS}")
    for module in _attention_modules(model):
        trained_indexer.require_parameters(module, _forward)
        expansion = module.kv_b_proj
        if type(expansion) is not torch.nn.Linear or expansion.weight.is_meta or expansion.weight.itemsize < 2:
            raise ValueError(
                f"kv_b_proj is a {type(expansion).__name__} whose weight cannot be absorbed; allowed with latent "
                "attention: a torch.nn.Linear that is neither quantised nor offloaded"
            )


def install(model: Any) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    modules = _attention_modules(model)
    undo = [trained_indexer.replace_forward(module, _forward) for module in modules]
    # In the older form, transformers would build a mask of rows x keys.
    return undo if counts_tokens(modules[0]) else [*undo, mask.install(model), partial(_drop_the_kept_cache, model)]
