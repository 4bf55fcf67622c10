"""`AttentionMode` behind transformers' attention and mask interfaces.

Each sequence of a batch attends alone, without its padding, so its result does not depend on the batch.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, cast

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import sdpa_mask

from ascend_attention.hf.cache import PastLayer, Pasts, claim_layer
from ascend_attention.hf.window import KeepsFirstKeys, claim_window_layer, row_windows
from ascend_attention.nn.attention_modes import AttentionMode

NAME = "ascend_attention"


class _NoBackward(torch.autograd.Function):
    """The cache keeps no gradients, so a backward pass would silently miss the keys and values."""

    @staticmethod
    def forward(ctx: Any, out: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
        return out.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        raise RuntimeError("a model under aa.hf.enable has no backward pass: call aa.hf.disable first")


def _real_keys(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int = 0,
    kv_offset: int = 0,
    attention_mask: torch.Tensor | None = None,
    **options: Any,
) -> torch.Tensor | None:
    """[B, 1, 1, keys up to the last row], False for padding. None if that is every key, and none is padding."""
    first_row, device, window = int(q_offset), options.get("device"), options.get("local_size")
    end = first_row + q_length
    positions = torch.arange(kv_offset, end, device=device)
    # The first row shows a mask that looks ahead, and the last one shows packed sequences.
    for row in {first_row, end - 1}:
        seen = sdpa_mask(batch_size, 1, len(positions), row, kv_offset, **{**options, "allow_is_causal_skip": False})
        expected = (positions <= row) & (positions > row - (window or end))
        if seen is None or (seen != expected).any():
            raise ValueError("the mask is not causal, or sequences are packed; allowed: causal attention with padding")
    if attention_mask is None:
        real = torch.ones(batch_size, len(positions), dtype=torch.bool, device=device)
    elif attention_mask.shape[-1] < end:
        raise ValueError(f"attention_mask covers {attention_mask.shape[-1]} tokens; allowed: all {end}")
    else:
        real = attention_mask[:, kv_offset:end].bool()
    return None if len(positions) == kv_length and real.all() else real[:, None, None]


def _select(rows: torch.Tensor, request: int, axis: int, real: torch.Tensor | None) -> torch.Tensor:
    own = rows[request : request + 1]
    return own if real is None else own.index_select(axis, real[request].nonzero()[:, 0])


def _after_passed_keys(passed: torch.Tensor, pasts: Any) -> Pasts:
    """They lie outside every row's window, so they count only for the center, and need no values."""
    if passed.shape[2] == 0:
        return cast(Pasts, pasts)
    keys, values = (passed[:, :, :0] if each is None else each for each in pasts)
    return torch.cat([passed, keys], 2), torch.cat([torch.zeros_like(passed), values], 2)


def _attend_in_runs(
    mode: AttentionMode,
    tensors: Sequence[torch.Tensor],
    pasts: Pasts,
    runs: Iterable[tuple[int, int | None]],
    scale: float | None,
) -> tuple[torch.Tensor, Pasts]:
    """`tensors` are one sequence's query, key and value. A run is a number of rows, and their window."""
    outs, start = [], 0
    for count, window in runs:
        query, key, value = (each[:, start : start + count] for each in tensors)
        result = mode.attend(query, key, value, *pasts, scale=scale, window=window)
        outs.append(result.out)
        pasts, start = (result.past_key, result.past_value), start + count
    return outs[0] if len(outs) == 1 else torch.cat(outs, 1), pasts


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    ascend_mode: AttentionMode,
    ascend_layer: PastLayer | KeepsFirstKeys | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[torch.Tensor, None]:
    """Tensors are [B, N, S, D]. With our cache layer, key and value hold the new tokens; with any other, all."""
    if dropout:
        raise ValueError(f"the attention dropout is {dropout}; allowed: 0. Call model.eval()")
    batch, heads, rows, width = query.shape
    real = None
    if attention_mask is not None:
        if attention_mask.dtype != torch.bool or attention_mask.shape[:3] != (batch, 1, 1):
            raise ValueError(f"attention_mask has shape {list(attention_mask.shape)}; allowed: [batch, tokens]")
        real = attention_mask[:, 0, 0]
    real_past, real_rows = (None, None) if real is None else (real[:, :-rows], real[:, -rows:])

    pasts: list[Pasts] = [(None, None)] * batch
    passed = [0] * batch
    if isinstance(ascend_layer, PastLayer):
        pasts = ascend_layer.pasts_for(batch, real_past)
    else:
        end = key.shape[2] if real is None else real.shape[1]  # A static cache has unused room after that.
        if start := end - rows:
            pasts = [
                (_select(key[:, :, :start], each, 2, real_past), _select(value[:, :, :start], each, 2, real_past))
                for each in range(batch)
            ]
        if ascend_layer is not None and sliding_window is not None:
            earlier = ascend_layer.passed_keys(key[:, :, :end], real, ascend_mode.sparse_count)
            passed = [each.shape[2] for each in earlier]
            pasts = list(map(_after_passed_keys, earlier, pasts))
        key, value = key[:, :, start:], value[:, :, start:]

    out = query.new_zeros(batch, rows, heads, width)
    with torch.no_grad():
        new = [each[:, :, :rows].transpose(1, 2) for each in (query, key, value)]
        for request in range(batch):
            own = [_select(each, request, 1, real_rows) for each in new]
            if (count := own[0].shape[1]) == 0:
                continue
            runs: Iterable[tuple[int, int | None]] = [(count, sliding_window)]
            if sliding_window is not None and (real is not None or passed[request]):
                held = torch.ones(end, dtype=torch.bool) if real is None else real[request]
                runs = row_windows(held, rows, passed[request], sliding_window)
            own_out, pasts[request] = _attend_in_runs(ascend_mode, own, pasts[request], runs, scaling)
            out[request, slice(None) if real_rows is None else real_rows[request]] = own_out[0].to(out.dtype)
    if isinstance(ascend_layer, PastLayer):
        ascend_layer.advance(pasts, rows, real)
    if any(each.requires_grad for each in (query, key, value)):
        out = _NoBackward.apply(out, query, key, value)  # type: ignore[no-untyped-call]
    return out, None


def _before_attention(mode: AttentionMode, module: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """The module hands keywords that it does not know on to the attention function."""
    cache = kwargs.get("cache", kwargs.get("past_key_values"))
    layer: PastLayer | KeepsFirstKeys | None = claim_layer(cache, module.layer_idx)
    if layer is None and mode.is_sparse:
        layer = claim_window_layer(cache, module.layer_idx)
    return args, {**kwargs, "ascend_mode": mode, "ascend_layer": layer}


def _attention_modules(model: Any) -> list[Any]:
    return [layer.self_attn for layer in model.base_model.layers]


def check(model: Any, mode: AttentionMode) -> None:
    heads = model.config.num_attention_heads
    for module in _attention_modules(model):
        mode.check_heads(heads, heads // module.num_key_value_groups, module.head_dim)


def _restore_config(holders: list[Any], shared: Any, own: Any) -> None:
    """A config that has changed meanwhile, as by `resize_token_embeddings`, stays."""
    own._attn_implementation = shared._attn_implementation
    if own.to_dict() == shared.to_dict():
        for module in holders:
            module.config = shared


def install(model: Any, mode: AttentionMode) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    AttentionInterface.register(NAME, _attend)
    AttentionMaskInterface.register(NAME, _real_keys)
    # transformers keeps the choice of attention in the config, which other models may share.
    shared, own = model.config, copy.deepcopy(model.config)
    own._attn_implementation = NAME
    holders = [module for module in model.modules() if getattr(module, "config", None) is shared]
    for module in holders:
        module.config = own
    undo: list[Callable[[], object]] = [partial(_restore_config, holders, shared, own)]
    for module in _attention_modules(model):
        undo.append(module.register_forward_pre_hook(partial(_before_attention, mode), with_kwargs=True).remove)
    return undo
