"""Runs a stock transformers model on these operators. transformers is imported only by `enable`."""

from collections.abc import Callable
from typing import Any

import torch

from ascend_attention import extras
from ascend_attention.hf import stock
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, MODES, AttentionMode
from ascend_attention.nn.llama import LlamaForCausalLM

__all__ = ["GPT_FAMILY", "LLAMA_FAMILY", "disable", "enable", "forward_with_indexer_losses"]

LLAMA_FAMILY = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma", "granite", "smollm3", "phi3")
"""The values of `config.model_type` whose attention `enable` replaces."""
GPT_FAMILY = ("gpt2", "opt")
"""The same for models without rope."""

_LATENT_MODES = ("latent", "latent_int8")
_OLDEST_TRANSFORMERS = "5.14.1"
_UNDO = "_ascend_attention_undo"


def enable(model: Any, attention: str = "int8", sparse_count: int = DEFAULT_SPARSE_COUNT) -> Any:
    """Change a model in place, and return it. A second call takes the place of the first; a refused one does nothing.

    Args:
        model: One of `LLAMA_FAMILY` or `GPT_FAMILY`. Or one with a trained indexer, such as DeepSeek-V3.2, DeepSeek-V4
            or GLM, which then runs on `lightning_indexer` with the config's `index_topk`.
        attention: "float", "int8", "sparse" or "sparse_int8", as for `aa.nn.LlamaDecoder`. With these, a model that has
            a trained indexer keeps transformers' attention. "latent" runs that on our operators too, and DeepSeek-V4's
            compressors. "latent_int8" also gives DeepSeek-V3.2 and GLM int8 index keys and a packed int8 cache.
        sparse_count: The keys that a row reads in the sparse modes.

    Example:
        model = transformers.AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
        aa.hf.enable(model, attention="sparse_int8", sparse_count=512)
    """
    is_latent, in_int8 = attention in _LATENT_MODES, attention == "latent_int8"
    if not is_latent and attention not in MODES:
        raise ValueError(f"attention is {attention!r}; allowed: {', '.join(MODES + _LATENT_MODES)}")
    mode = AttentionMode("sparse" if is_latent else attention, sparse_count)
    transformers = extras.require("transformers")
    stock.require_version(_OLDEST_TRANSFORMERS)
    from ascend_attention.hf import interface, latent, trained_indexer

    if isinstance(model, LlamaForCausalLM):
        raise ValueError("aa.nn.LlamaForCausalLM is on these operators already; decoder.set_attention changes its mode")
    config = model.config if isinstance(model, transformers.PreTrainedModel) else None
    if config is not None and is_latent:
        latent.check(model, attention)
    if config is not None and config.get_text_config().model_type in trained_indexer.MODEL_TYPES:
        trained_indexer.check(model, sparse_count)
        disable(model)
        undo = trained_indexer.install(model) + (latent.install(model, in_int8) if is_latent else [])
    elif config is not None and config.model_type in LLAMA_FAMILY + GPT_FAMILY:
        interface.check(model, mode)
        disable(model)
        undo = interface.install(model, mode)
    else:
        allowed = ", ".join([*LLAMA_FAMILY, *GPT_FAMILY, *trained_indexer.MODEL_TYPES])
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


def forward_with_indexer_losses(
    model: Any, *inputs: Any, dense: bool = False, **options: Any
) -> tuple[Any, dict[int, torch.Tensor]]:
    """Call a DeepSeek-V3.2 or GLM-5 that has latent attention, and also get the losses that train its indexers.

    Args:
        model: The enabled model, or a wrapper that passes keyword arguments on. It is called without a cache.
        dense: For the warm-up: attention and the losses cover all earlier tokens, and not the indexer's picks.

    Returns:
        The model's output, and for each layer that has an indexer, its `indexer_kl_loss` as fp32 [B, S]. That is 0 for
        padding, and its gradient reaches only that indexer's weights.

    Example:
        output, losses = aa.hf.forward_with_indexer_losses(model, ids, labels=ids)
        (output.loss + sum(loss.mean() for loss in losses.values())).backward()
    """
    extras.require("transformers")
    from ascend_attention.hf.training import LossRequest

    request = LossRequest(dense, torch.is_grad_enabled())
    output = model(*inputs, **{"use_cache": False, **options}, indexer_loss_request=request)
    request.is_open = False
    if not request.losses:
        raise ValueError("no layer gave a loss; allowed: a deepseek_v32 or glm_moe_dsa after enable(model, 'latent')")
    return output, request.losses
