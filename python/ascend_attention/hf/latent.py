"""The attention of DeepSeek-V3.2 and GLM, absorbed: it reads the picked rows of the latent cache, and expands none."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ascend_attention._torch.gradients import without_backward
from ascend_attention.hf import mask, shared_kv, stock, trained_indexer, training
from ascend_attention.hf.selection import as_stored, in_16_bits
from ascend_attention.hf.trained_indexer import Rope
from ascend_attention.ops.kv_quant_sparse_flash_attention import kv_quant_sparse_flash_attention
from ascend_attention.ops.set_rows import set_rows

_WITHOUT_ROPE = "glm5_next_text"
MODEL_TYPES = ("deepseek_v32", "glm_moe_dsa", _WITHOUT_ROPE)
_RANK, _ROPE_WIDTH, _MOST_HEADS, _PACKED_WIDTH = 512, 64, 128, 656
_FLOAT_FORM = "float latent rows"


def _picks(
    module: Any, hidden: Tensor, low_rank: Tensor, rope: Rope | None, given: Tensor, cache: Any, keys: Tensor
) -> Tensor:
    """`given` is the layer's attention_mask. The index keys are int8 if the attention's `keys` are."""
    in_int8 = keys.dtype == torch.int8
    if stock.counts_tokens(module):
        named = {"hidden_states": hidden, "q_resid": low_rank, "position_embeddings": rope, "attention_mask": given}
        picks: Tensor = module.indexer(**named, cache=cache, in_int8=in_int8)
        return picks
    assert rope is not None
    with torch.no_grad():
        new, key = trained_indexer.project(module.indexer, hidden, low_rank, rope)
        real, first_row = mask.Keys.of(given, hidden.shape[0], hidden.shape[1], keys.shape[1])
        return trained_indexer.select_by_mask(module.indexer, new, as_stored(key, in_int8), real, first_row, cache)


def _with_whole_rope(rope: Tensor) -> Tensor:
    """A packed row has a rope part even if the model has none."""
    return torch.nn.functional.pad(rope, (0, _ROPE_WIDTH - rope.shape[-1]))


def _packed(latent: Tensor, rope: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """What the cache holds as keys and as values. The values are empty."""
    latent, rope, (batch, rows) = latent.detach().to(dtype), rope.detach().to(dtype), latent.shape[:2]
    packed = latent.new_empty(batch, rows, 1, _PACKED_WIDTH, dtype=torch.int8)
    slots = torch.arange(batch * rows, dtype=torch.int32, device=latent.device)
    set_rows(packed, slots, latent, packed=True, rope=_with_whole_rope(rope))
    return packed, packed.new_empty(batch, rows, 1, 0)


def _mix_packed(query: Tensor, query_rope: Tensor, keys: Tensor, picks: Tensor, scale: float) -> Tensor:
    """The picks are causal already, which leaves nothing to `sparse_mode`."""
    whole = torch.cat([query, _with_whole_rope(query_rope.to(query.dtype))], -1)
    return kv_quant_sparse_flash_attention(
        whole, keys, keys, picks[:, :, None], scale, key_quant_mode=2, value_quant_mode=2, sparse_mode=0
    ).attention_out


def _attend(
    module: Any,
    hidden: Tensor,
    rope: Rope | None,
    given: Tensor,
    cache: Any,
    picks: Tensor | None,
    in_int8: bool,
    request: training.LossRequest | None,
) -> tuple[Tensor, Tensor | None]:
    """The output and the picks. A layer without an indexer takes an earlier layer's. A dense warm-up has none."""
    stock.require_no_dropout(module)
    if request is not None:
        request.check(module, cache, in_int8)
    is_dense = request is not None and request.dense
    if module.indexer is None and picks is None and not is_dense:
        raise ValueError(f"layer {module.layer_idx} has no indexer, and no earlier layer gave it picks")
    heads, width, rope_width = module.num_heads, module.qk_nope_head_dim, module.qk_rope_head_dim
    low_rank = module.q_a_layernorm(module.q_a_proj(hidden))
    query, query_rope = module.q_b_proj(low_rank).unflatten(-1, (heads, -1)).split([width, rope_width], -1)
    latent, key_rope = module.kv_a_proj_with_mqa(hidden)[:, :, None].split([_RANK, rope_width], -1)
    if rope is not None:
        rotate = stock.stock_module(module).apply_rotary_pos_emb_interleave
        query_rope, key_rope = rotate(query_rope, key_rope, *rope, unsqueeze_dim=2)
    latent = module.kv_a_layernorm(latent)
    to_key, to_value = module.kv_b_proj.weight.unflatten(0, (heads, -1)).split([width, module.v_head_dim], 1)
    absorbed = torch.einsum("bshd,hdr->bshr", query, to_key)
    if in_int8:
        absorbed = in_16_bits(absorbed)

    keys, values = _packed(latent, key_rope, absorbed.dtype) if in_int8 else (latent, key_rope)
    if cache is not None:
        _make_room_for(cache, module.layer_idx, absorbed.dtype if in_int8 else None)
        held = cache.update(keys.transpose(1, 2), values.transpose(1, 2), module.layer_idx)
        keys, values = (each.transpose(1, 2) for each in held)
    if module.indexer is not None and not is_dense:
        picks = _picks(module, hidden, low_rank, rope, given, cache, keys)

    if in_int8:
        assert picks is not None
        mixed = _mix_packed(absorbed, query_rope, keys, picks, module.scaling)
        mixed = without_backward("a model under aa.hf.enable", mixed, latent, key_rope)
    else:
        taught = None
        if request is not None and module.indexer is not None and rope is not None:
            taught = training.IndexerInputs(module.indexer, hidden, low_rank, rope)
        mixed = training.mix(module, [absorbed, keys, query_rope, values], picks, given, request, taught)
    return module.o_proj(torch.einsum("bshr,hdr->bshd", mixed.to(query.dtype), to_value).flatten(2)), picks


def _forward(
    module: Any,
    hidden_states: Tensor,
    position_embeddings: Rope,
    attention_mask: Tensor,
    cache: Any = None,
    position_ids: Tensor | None = None,
    prev_topk_indices: Tensor | None = None,
    past_key_values: Any = None,
    *,
    in_int8: bool = False,
    indexer_loss_request: training.LossRequest | None = None,
    **_: Any,
) -> tuple[Tensor | None, ...]:
    cache = past_key_values if cache is None else cache
    out, picks = _attend(
        module,
        hidden_states,
        position_embeddings,
        attention_mask,
        cache,
        prev_topk_indices,
        in_int8,
        indexer_loss_request,
    )
    return (out, None, picks) if module.config.model_type == "glm_moe_dsa" else (out, None)


def _forward_without_rope(
    module: Any,
    hidden_states: Tensor,
    attention_mask: Tensor,
    cache: Any = None,
    prev_topk_indices: Tensor | None = None,
    *,
    in_int8: bool = False,
    indexer_loss_request: training.LossRequest | None = None,
    **_: Any,
) -> tuple[Tensor | None, ...]:
    out, picks = _attend(
        module, hidden_states, None, attention_mask, cache, prev_topk_indices, in_int8, indexer_loss_request
    )
    return out, None, picks if module.next_skip_topk else None


def _held_form(layer: Any) -> str:
    keys = layer.keys
    if keys.dtype == torch.int8:
        return str(getattr(layer, "packed_form", "int8 rows"))
    is_latent = keys.dim() != 4 or (keys.shape[1], keys.shape[3]) == (1, _RANK)
    return _FLOAT_FORM if is_latent else "expanded keys, as transformers before 5.18 writes them"


def _make_room_for(cache: Any, index: int, packed_dtype: torch.dtype | None) -> None:
    """An empty layer that was set up for another form of rows starts afresh."""
    if index >= len(cache.layers):
        return
    layer = cache.layers[index]
    form = _FLOAT_FORM if packed_dtype is None else f"packed int8 rows with rope in {packed_dtype}"
    if layer.keys is not None and (held := _held_form(layer)) != form:
        if cache.get_seq_length(index) > 0:
            raise ValueError(f"the cache holds {held}; allowed: a new cache, or one with {form}")
        layer.is_initialized = False
        if hasattr(layer, "compressed_states"):
            layer.compressed_states.clear()
        else:
            layer.is_indexer_initialized = False
    if packed_dtype is not None:
        layer.packed_form = form  # The bytes of a row do not tell fp16 from bf16.


def _drop_the_kept_cache(model: Any) -> None:
    """`generate` keeps a static cache for its next call, and the stock layers may need another shape."""
    vars(model).pop("_cache", None)


def _attention_modules(model: Any) -> list[Any]:
    """GLM-5.3 also has layers of linear attention, and a vision tower."""
    return [each for each in model.modules() if hasattr(each, "kv_b_proj")]


def _forward_for(module: Any) -> Callable[..., Any]:
    return _forward_without_rope if module.config.model_type == _WITHOUT_ROPE else _forward


def check(model: Any, attention: str) -> None:
    config = model.config.get_text_config()
    if config.model_type == shared_kv.MODEL_TYPE and attention == "latent":
        shared_kv.check(model)
        return
    if config.model_type not in MODEL_TYPES:
        allowed = ", ".join([*MODEL_TYPES, shared_kv.MODEL_TYPE] if attention == "latent" else MODEL_TYPES)
        raise ValueError(f"attention is {attention!r} for a {config.model_type} model; allowed: {allowed}")
    rope_width = 0 if config.model_type == _WITHOUT_ROPE else _ROPE_WIDTH
    for name, size in (("kv_lora_rank", _RANK), ("qk_rope_head_dim", rope_width)):
        if getattr(config, name) != size:
            raise ValueError(f"{name} is {getattr(config, name)}; allowed with latent attention: {size}")
    if config.num_attention_heads > _MOST_HEADS:
        raise ValueError(f"there are {config.num_attention_heads} heads; allowed with latent attention: {_MOST_HEADS}")
    for module in _attention_modules(model):
        stock.require_parameters(module, _forward_for(module))
        stock.require_plain_linear(module, "kv_b_proj")


def install(model: Any, in_int8: bool) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    if model.config.model_type == shared_kv.MODEL_TYPE:
        return shared_kv.install(model)
    modules = _attention_modules(model)
    undo = [stock.replace_forward(module, _forward_for(module), in_int8=in_int8) for module in modules]
    if not all(map(stock.counts_tokens, modules)):  # In the older form, transformers would build a mask of rows x keys.
        undo.append(mask.install(model))
    return [*undo, partial(_drop_the_kept_cache, model)]
