"""One layer of a Llama. Parameters have Hugging Face's names."""

from typing import NamedTuple

import torch
from torch import nn

from ascend_attention.nn.attention_modes import Attended, AttentionMode
from ascend_attention.nn.caches.attention_past import Past
from ascend_attention.nn.llama.config import LlamaConfig


class Step(NamedTuple):
    """What all layers of one call share."""

    mode: AttentionMode
    cos: torch.Tensor  # [S, 1, D]
    sin: torch.Tensor  # The same, with its first half negated.
    capacity: int | None

    def rotate(self, heads: torch.Tensor) -> torch.Tensor:
        """Turn each pair (i, i + D / 2) of [B, S, N, D]."""
        return heads.roll(heads.shape[-1] // 2, -1).mul_(self.sin).addcmul_(heads, self.cos)


class RMSNorm(nn.Module):
    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(config.hidden_size))
        self.eps = config.rms_norm_eps

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        wide = hidden.float()
        factor = wide.square().mean(-1, keepdim=True).add_(self.eps).rsqrt_()
        return (wide * factor).to(hidden.dtype).mul_(self.weight)


class LlamaAttention(nn.Module):
    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.head_dim = config.head_dim
        hidden, bias = config.hidden_size, config.attention_bias
        self.q_proj = nn.Linear(hidden, config.num_attention_heads * config.head_dim, bias)
        self.k_proj = nn.Linear(hidden, config.num_key_value_heads * config.head_dim, bias)
        self.v_proj = nn.Linear(hidden, config.num_key_value_heads * config.head_dim, bias)
        self.o_proj = nn.Linear(config.num_attention_heads * config.head_dim, hidden, bias)

    def forward(self, hidden: torch.Tensor, step: Step, past_key: Past | None, past_value: Past | None) -> Attended:
        shape = (*hidden.shape[:2], -1, self.head_dim)
        query, key, value = (linear(hidden).view(shape) for linear in (self.q_proj, self.k_proj, self.v_proj))
        bias = None if self.k_proj.bias is None else self.k_proj.bias.view(-1, self.head_dim)
        out, new_key, new_value = step.mode.attend(
            step.rotate(query), step.rotate(key), value, past_key, past_value, capacity=step.capacity, key_bias=bias
        )
        return Attended(self.o_proj(out.flatten(2)), new_key, new_value)


class LlamaMLP(nn.Module):
    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(config.hidden_size, config.intermediate_size, config.mlp_bias)
        self.up_proj = nn.Linear(config.hidden_size, config.intermediate_size, config.mlp_bias)
        self.down_proj = nn.Linear(config.intermediate_size, config.hidden_size, config.mlp_bias)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        gate = nn.functional.silu(self.gate_proj(hidden), inplace=True)
        out: torch.Tensor = self.down_proj(gate.mul_(self.up_proj(hidden)))
        return out


class LlamaLayer(nn.Module):
    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.input_layernorm = RMSNorm(config)
        self.self_attn = LlamaAttention(config)
        self.post_attention_layernorm = RMSNorm(config)
        self.mlp = LlamaMLP(config)

    def forward(self, hidden: torch.Tensor, step: Step, past_key: Past | None, past_value: Past | None) -> Attended:
        out, new_key, new_value = self.self_attn(self.input_layernorm(hidden), step, past_key, past_value)
        hidden = out.add_(hidden)
        return Attended(self.mlp(self.post_attention_layernorm(hidden)).add_(hidden), new_key, new_value)
