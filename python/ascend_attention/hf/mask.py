"""Our function for transformers' mask interface. Its mask has one mark for each key, and no axis of rows."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AttentionMaskInterface
from transformers.masking_utils import causal_mask_function, sdpa_mask

from ascend_attention.hf.padding import is_at_hand, require

NAME = "ascend_attention"
_REAL, _EARLIER = 1, 2  # A mark's bits.


class Keys(NamedTuple):
    """Of those that a cache gives to a step."""

    real: Tensor | None  # [B, L]: False for padding and for a static cache's unused room. None if there is neither.
    first_row: int | Tensor  # Where the step's own tokens begin.

    @classmethod
    def of(cls, mask: Tensor | None, batch: int, rows: int, length: int) -> "Keys":
        if mask is None:
            return cls(None, length - rows)
        if mask.shape[:3] != (batch, 1, 1) or mask.dtype not in (torch.bool, torch.uint8):
            raise ValueError(f"attention_mask has shape {list(mask.shape)}; allowed: [batch, tokens]")
        marks = mask[:, 0, 0]
        if mask.dtype == torch.bool:
            return cls(torch.nn.functional.pad(marks, (0, max(length - marks.shape[1], 0))), marks.shape[1] - rows)
        return cls(marks % 2 == _REAL, (marks[0] >= _EARLIER).sum())


def _require_causal(batch: int, rows: int, options: dict[str, Any]) -> None:
    """It tries the mask's function on the step's own tokens, on the host unless a graph is being compiled."""
    if options.get("mask_function", causal_mask_function) is causal_mask_function:
        return
    device, window = options["device"] if torch.compiler.is_compiling() else "cpu", options.get("local_size")
    positions = torch.arange(rows, device=device)
    # The first row shows a mask that looks ahead, and the last one shows packed sequences.
    for row in (0, rows - 1):
        seen: Any = sdpa_mask(batch, 1, rows, row, 0, **{**options, "allow_is_causal_skip": False, "device": device})
        expected = (positions <= row) & (positions > row - (window or rows))
        message = "the mask is not causal, or sequences are packed; allowed: causal attention with padding"
        require(torch.tensor(False) if seen is None else (seen == expected).all(), message)


def _mark_keys(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    attention_mask: Tensor | None = None,
    **options: Any,
) -> Tensor | None:
    """uint8 [B, 1, 1, L], or None if every key is real."""
    _require_causal(batch_size, q_length, options)
    end = q_offset + q_length
    if attention_mask is None and not isinstance(end, Tensor) and end == kv_offset + kv_length:
        return None
    positions = torch.arange(kv_offset, kv_offset + kv_length, device=options.get("device"))
    real = (positions < end).expand(batch_size, -1)
    if attention_mask is not None:
        covered = attention_mask.shape[-1]
        if (not isinstance(end, Tensor) or is_at_hand(end)) and covered < end:
            raise ValueError(f"attention_mask covers {covered} tokens; allowed: all {int(end)}")
        real = real & (positions < covered) & attention_mask[:, positions.clamp(max=covered - 1)].bool()
    return (real * _REAL + (positions < q_offset) * _EARLIER).to(torch.uint8)[:, None, None]


def restore_config(holders: list[Any], shared: Any, own: Any) -> None:
    """A config that has changed meanwhile, as by `resize_token_embeddings`, stays."""
    own._attn_implementation = shared._attn_implementation
    if own.to_dict() == shared.to_dict():
        for module in holders:
            module.config = shared


def install(model: Any) -> Callable[[], object]:
    """Returns what undoes it."""
    AttentionMaskInterface.register(NAME, _mark_keys)
    # transformers keeps the choice of attention in the config, which other models may share.
    shared, own = model.config, copy.deepcopy(model.config)
    own._attn_implementation = NAME
    holders = [module for module in model.modules() if getattr(module, "config", None) is shared]
    for module in holders:
        module.config = own
    return partial(restore_config, holders, shared, own)
