"""`AttentionMode` behind transformers' attention interface.

Each sequence of a batch attends without its padding, so its result does not depend on the batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from ascend_attention._torch.gradients import without_backward
from ascend_attention.hf import mask
from ascend_attention.hf.cache import PastLayer, claim_layer
from ascend_attention.hf.mask import NAME, Keys
from ascend_attention.hf.ragged_attention import attend
from ascend_attention.hf.ragged_cache import RaggedCache
from ascend_attention.hf.window import KeepsFirstKeys, claim_window_layer, window_of
from ascend_attention.nn.attention_modes import AttentionMode
from ascend_attention.nn.caches.split_channels import large_channels

_restore_config = mask.restore_config  # A pickle of an enabled model may name it.


def _with_our_cache(
    layer: PastLayer,
    mode: AttentionMode,
    tensors: list[Tensor],
    keys: Keys,
    scale: float,
    size: int | None,
    channels: Tensor | None,
) -> Tensor:
    """The key and the value hold the new tokens."""
    batch, rows = tensors[0].shape[:2]
    cache, real = layer.begin_step(mode, tensors[1], keys.real, channels)
    end, window = layer.get_seq_length(), None
    if size is not None and size < end:
        window = window_of(size, torch.arange(end - rows, end, device=tensors[0].device), real, batch)
    return attend(cache, tensors, None if real is None else real[:, -rows:], scale, window)


def _with_another_cache(
    layer: KeepsFirstKeys | None,
    mode: AttentionMode,
    tensors: list[Tensor],
    keys: Keys,
    scale: float,
    size: int | None,
    channels: Tensor | None,
) -> Tensor:
    """The key and the value hold all tokens, which are converted at each step."""
    (query, key, value), (real, first_row), passed = tensors, keys, 0
    batch, rows = query.shape[:2]
    if layer is not None and size is not None:
        real = key.new_ones(key.shape[:2], dtype=torch.bool) if real is None else real
        key, real = layer.after_passed_keys(key, real, first_row + rows, mode.sparse_count)
        passed = key.shape[1] - value.shape[1]
        value = torch.nn.functional.pad(value, (0, 0, 0, 0, passed, 0))  # They count only for the center.
    length, first_row = key.shape[1], first_row + passed
    cache, places = RaggedCache(mode, key, length, channels), first_row + torch.arange(rows, device=key.device)
    if length > rows:
        earlier = None if real is None else (real & (torch.arange(length, device=key.device) < first_row))[:, :-rows]
        cache.extend(key[:, :-rows], value[:, :-rows], earlier)
        key, value = key[:, places], value[:, places]
    window = window_of(size, places, real, batch, passed) if size is not None and (size < length or passed) else None
    return attend(cache, [query, key, value], None if real is None else real[:, places], scale, window)


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    ascend_mode: AttentionMode,
    ascend_layer: PastLayer | KeepsFirstKeys | None,
    ascend_channels: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Tensors are [B, N, S, D]."""
    if dropout:
        raise ValueError(f"the attention dropout is {dropout}; allowed: 0. Call model.eval()")
    keys = Keys.of(attention_mask, query.shape[0], query.shape[2], key.shape[2])
    tensors = [each.detach().transpose(1, 2) for each in (query, key, value)]
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    if isinstance(ascend_layer, PastLayer):
        out = _with_our_cache(ascend_layer, ascend_mode, tensors, keys, scale, sliding_window, ascend_channels)
    else:
        out = _with_another_cache(ascend_layer, ascend_mode, tensors, keys, scale, sliding_window, ascend_channels)
    # The cache keeps no gradients, so a backward pass would silently miss the keys and values.
    return without_backward("a model under aa.hf.enable", out.to(query.dtype), query, key, value), None


def _before_attention(
    mode: AttentionMode, module: Any, args: Any, kwargs: dict[str, Any], channels: Tensor | None = None
) -> tuple[Any, Any]:
    """The module hands keywords that it does not know on to the attention function."""
    cache = kwargs.get("cache", kwargs.get("past_key_values"))
    layer: PastLayer | KeepsFirstKeys | None = claim_layer(cache, module.layer_idx)
    if layer is None and mode.is_sparse:
        layer = claim_window_layer(cache, module.layer_idx)
    return args, {**kwargs, "ascend_mode": mode, "ascend_layer": layer, "ascend_channels": channels}


def _attention_modules(model: Any) -> list[Any]:
    if model.config.model_type == "gpt2":
        return [layer.attn for layer in model.base_model.h]
    stack = model.base_model.decoder if model.config.model_type == "opt" else model.base_model
    return [layer.self_attn for layer in stack.layers]


def _key_sizes(module: Any, key_heads: int) -> Tensor | None:
    """[H, D]: how large the layer's weights make each channel of every key."""
    if hasattr(module, "k_norm"):
        sizes = module.k_norm.weight.repeat(key_heads)
    elif hasattr(module, "c_attn"):
        sizes = module.c_attn.bias.chunk(3)[1]
    else:
        sizes = module.k_proj.bias if hasattr(module, "k_proj") else None
    return None if sizes is None else sizes.view(key_heads, -1)


def _heads(model: Any, module: Any) -> tuple[int, int]:
    heads = model.config.num_attention_heads
    return heads, heads // getattr(module, "num_key_value_groups", 1)


def check(model: Any, mode: AttentionMode) -> None:
    if getattr(model.config, "add_cross_attention", False):
        raise ValueError("the config has add_cross_attention; allowed: a decoder with only causal attention")
    for module in _attention_modules(model):
        mode.check_heads(*_heads(model, module), module.head_dim)


def install(model: Any, mode: AttentionMode) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    AttentionInterface.register(NAME, _attend)
    undo = [mask.install(model)]
    for module in _attention_modules(model):
        sizes = _key_sizes(module, _heads(model, module)[1]) if mode.name.endswith("int8") else None
        hook = partial(_before_attention, mode, channels=large_channels(sizes))
        undo.append(module.register_forward_pre_hook(hook, with_kwargs=True).remove)
    return undo
