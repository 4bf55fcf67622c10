"""Tiny random transformers models, and the one real model."""

from importlib.metadata import version

import pytest
import torch

import ascend_attention as aa

MODES = ["float", "int8", "sparse", "sparse_int8"]
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
}


def stock_model(kind="llama", auto=None, **changes):
    """Weights are large enough for attention to matter, and norms and biases are not their neutral defaults."""
    transformers = pytest.importorskip("transformers", reason="needs the models extra")
    tokens = {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(kind, **SIZES | tokens | {"initializer_range": 0.15} | changes)
    torch.manual_seed(0)
    model = (auto or transformers.AutoModelForCausalLM).from_config(config).eval()
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def indexed_model(kind, k=8, **changes):
    """One with a trained indexer, and the widths that latent attention needs."""
    latent = {"q_lora_rank": 32, "kv_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 16, "v_head_dim": 16}
    indexer = {"index_n_heads": 16, "index_head_dim": 96, "index_topk": k}
    layers = {"num_hidden_layers": 3, "first_k_dense_replace": 3, "num_key_value_heads": 4}
    if _cache_name() != "cache":  # With SDPA and padding, some older stock code attends to the wrong keys.
        layers["attn_implementation"] = "eager"
    if kind == "glm_moe_dsa":
        layers["indexer_types"] = ["full", "shared", "full"]
    return stock_model(kind, **latent | indexer | layers | {"initializer_range": 0.05} | changes)


def _cache_name():
    return "cache" if tuple(map(int, version("transformers").split(".")[:2])) >= (5, 24) else "past_key_values"


def after(cache):
    """The keyword with which this transformers takes a cache."""
    return {_cache_name(): cache}


def cache_of(output):
    return output[_cache_name()]


def our_model(attention="float", sparse_count=8):
    torch.manual_seed(0)
    return aa.nn.LlamaForCausalLM(SIZES, attention, sparse_count)


def token_ids(*shape, seed=0):
    return torch.randint(1, SIZES["vocab_size"], shape, generator=torch.Generator().manual_seed(seed))


def relative_error(actual, expected):
    return float((actual.float() - expected.float()).detach().norm() / expected.detach().float().norm())
