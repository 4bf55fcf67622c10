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
EXPERTS = {"n_routed_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 16, "n_group": 1, "topk_group": 1}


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


def _require_pooling():
    pytest.importorskip("transformers", minversion="5.27", reason="needs the models extra")


def deepseek_v4(**changes):
    """One layer of each kind. A window of 6 tokens, groups of 4 and 8, and 3 picks."""
    _require_pooling()
    kinds = ["sliding_attention", "compressed_sparse_attention", "heavily_compressed_attention"]
    layers = {"num_hidden_layers": 3, "layer_types": kinds, "compress_rates": {kinds[1]: 4, kinds[2]: 8}}
    attention = {"num_key_value_heads": 1, "head_dim": 64, "partial_rotary_factor": 0.25, "sliding_window": 6}
    ranks = {"q_lora_rank": 32, "o_groups": 2, "o_lora_rank": 32, "hc_mult": 2, "hc_sinkhorn_iters": 2}
    indexer = {"index_n_heads": 16, "index_head_dim": 32, "index_topk": 3}
    model = stock_model("deepseek_v4", **layers | attention | ranks | indexer | EXPERTS | changes)
    return _randomised(model, "position_bias", "sinks")


def glm5(**changes):
    """GLM-5.3 with a layer of linear attention, and one that shares its picks: 3 pools of 4 tokens."""
    _require_pooling()
    from transformers import AutoModelForImageTextToText

    kinds = ["indexed_attention", "indexed_attention", "linear_attention"]
    layers = {"num_hidden_layers": 3, "layer_types": kinds, "indexer_types": ["full", "shared", "full"]}
    latent = {"q_lora_rank": 32, "qk_nope_head_dim": 16, "v_head_dim": 16, "num_key_value_heads": 4}
    indexer = {"index_n_heads": 16, "index_head_dim": 32, "index_topk": 12, "index_kpool": 4}
    rest = {"linear_head_dim": 16, "linear_num_heads": 2, "hc_mult": 2, "hc_sinkhorn_iters": 2, "pad_token_id": 0}
    text = SIZES | layers | latent | indexer | rest | {"initializer_range": 0.05} | changes
    vision = {"depth": 1, "hidden_size": 16, "num_heads": 2, "intermediate_size": 16, "out_hidden_size": 64}
    vision["projection_intermediate_size"] = 16
    model = stock_model("glm5_next", AutoModelForImageTextToText, text_config=text, vision_config=vision)
    return _randomised(model, "index_kpool_compress_ape", "index_kpool_compress_gate")


def _randomised(model, *names):
    """For the parameters that transformers starts at constants."""
    for name, parameter in model.named_parameters():
        if name.endswith(names):
            parameter.data.normal_(std=0.2 if name.endswith("gate") else 1)
    return model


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


def assert_alike(actual, expected, limit=3e-3, share=0.8):
    """Most rows agree. The indexer's inputs are rounded, which swaps a pick in the odd row."""
    errors = ((actual - expected).norm(dim=-1) / expected.norm(dim=-1)).flatten()
    assert errors.float().quantile(share) < limit


def note_picks(model):
    """Gives a list that gets each indexer's picks."""
    noted = []
    for module in model.modules():
        if type(module).__name__.endswith("Indexer"):
            module.register_forward_hook(lambda _, __, picks: noted.append(picks))
    return noted


def relative_error(actual, expected):
    return float((actual.float() - expected.float()).detach().norm() / expected.detach().float().norm())
