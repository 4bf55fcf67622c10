"""Runs a stock transformers model on these operators. transformers is imported only by `enable`."""

from collections.abc import Callable
from typing import Any

import torch

from ascend_attention import extras
from ascend_attention.hf import trained_indexer
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, AttentionMode
from ascend_attention.nn.llama import LlamaForCausalLM

__all__ = ["LLAMA_FAMILY", "disable", "enable"]

LLAMA_FAMILY = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma", "granite", "smollm3", "phi3")
"""The values of `config.model_type` whose attention `enable` replaces."""

_UNDO = "_ascend_attention_undo"


def enable(model: Any, attention: str = "int8", sparse_count: int = DEFAULT_SPARSE_COUNT) -> Any:
    """Change a model in place, and return it. A second call takes the place of the first; a refused one does nothing.

    Args:
        model: One of `LLAMA_FAMILY`. Or DeepSeek-V3.2 or GLM-MoE-DSA, whose trained indexer then runs on
            `lightning_indexer` with the config's `index_topk`, while their attention stays transformers'.
        attention: "float", "int8", "sparse" or "sparse_int8", as for `aa.nn.LlamaDecoder`.
        sparse_count: The keys that a row reads in the sparse modes.

    Example:
        model = transformers.AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
        aa.hf.enable(model, attention="sparse_int8", sparse_count=512)
    """
    mode = AttentionMode(attention, sparse_count)
    transformers = extras.require("transformers")
    if isinstance(model, LlamaForCausalLM):
        raise ValueError("aa.nn.LlamaForCausalLM is on these operators already; decoder.set_attention changes its mode")
    kind = model.config.model_type if isinstance(model, transformers.PreTrainedModel) else None
    if kind in trained_indexer.ROTATIONS:
        trained_indexer.check(model.config, sparse_count)
        disable(model)
        undo = trained_indexer.install(model)
    elif kind in LLAMA_FAMILY:
        from ascend_attention.hf import interface

        interface.check(model, mode)
        disable(model)
        undo = interface.install(model, mode)
    else:
        allowed = ", ".join([*LLAMA_FAMILY, *trained_indexer.ROTATIONS])
        raise ValueError(f"{type(model).__name__} is not supported; allowed: transformers models of type {allowed}")
    setattr(model.base_model, _UNDO, undo)
    return model


def disable(model: Any) -> Any:
    """Give the model its own attention or indexer back, and return it. Nothing happens if it has them."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model is of type {type(model).__name__}; allowed: a transformers model")
    steps: list[Callable[[], object]] = vars(getattr(model, "base_model", model)).pop(_UNDO, [])
    for step in steps:
        step()
    return model
