"""Tiny random transformers models, and the one real model."""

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


def stock_model(kind="llama", **changes):
    """Weights are large enough for attention to matter, and norms and biases are not their neutral defaults."""
    transformers = pytest.importorskip("transformers", reason="needs the models extra")
    tokens = {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(kind, **SIZES | tokens | {"initializer_range": 0.15} | changes)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def our_model(attention="float", sparse_count=8):
    torch.manual_seed(0)
    return aa.nn.LlamaForCausalLM(SIZES, attention, sparse_count)


def token_ids(*shape, seed=0):
    return torch.randint(1, SIZES["vocab_size"], shape, generator=torch.Generator().manual_seed(seed))


def relative_error(actual, expected):
    return float((actual.float() - expected.float()).detach().norm() / expected.detach().float().norm())
