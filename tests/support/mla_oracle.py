"""DeepSeek-V3.2's attention layer in float64, from the weights of transformers' module."""

import copy

import torch


class Oracle:
    def __init__(self, attention, hidden):
        """`hidden` is one request's tokens from its first."""
        self.layer, x = copy.deepcopy(attention).double().requires_grad_(False), hidden.double()
        layer, indexer, config = self.layer, self.layer.indexer, attention.config
        rates = config.rope_parameters["rope_theta"] ** -torch.arange(0, 1, 1 / 32, dtype=torch.float64)
        angles = torch.arange(len(x))[:, None, None] * rates

        def turned(first, second):
            return torch.cat(
                [first * angles.cos() - second * angles.sin(), second * angles.cos() + first * angles.sin()], -1
            )

        def index_rope(rows):
            return torch.cat([turned(rows[..., :32], rows[..., 32:64]), rows[..., 64:]], -1)

        def normed(rows, norm):
            return rows * (rows.square().mean(-1, keepdim=True) + config.rms_norm_eps).rsqrt() * norm.weight

        low_rank = normed(layer.q_a_proj(x), layer.q_a_layernorm)
        self.query, query_rope = layer.q_b_proj(low_rank).unflatten(-1, (layer.num_heads, -1)).tensor_split([-64], -1)
        latent, key_rope = layer.kv_a_proj_with_mqa(x)[:, None].tensor_split([-64], -1)
        self.latent = normed(latent, layer.kv_a_layernorm)
        self.query_rope, self.key_rope = (turned(each[..., ::2], each[..., 1::2]) for each in (query_rope, key_rope))
        self.index_query = index_rope(indexer.wq_b(low_rank).unflatten(-1, (indexer.n_heads, -1)))
        self.index_key = index_rope(indexer.k_norm(indexer.wk(x))[:, None])
        self.weights = indexer.weights_proj(x)

    def scores(self, position):
        return self.weights[position] @ (self.index_query[position] @ self.index_key[: position + 1, 0].T).relu()

    def output(self, position, picks):
        expanded = self.layer.kv_b_proj(self.latent[picks, 0]).unflatten(-1, (self.layer.num_heads, -1))
        keys, values = expanded.tensor_split([self.layer.qk_nope_head_dim], -1)
        logits = torch.einsum("hd,khd->hk", self.query[position], keys)
        logits += self.query_rope[position] @ self.key_rope[picks, 0].T
        return self.layer.o_proj(
            torch.einsum("hk,khd->hd", (logits * self.layer.scaling).softmax(-1), values).flatten()
        )
