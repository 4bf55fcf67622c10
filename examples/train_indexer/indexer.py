"""A lightning indexer for one layer of a Llama."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

import ascend_attention as aa

PAIRS = 16  # Of rope, so an index head is 32 wide.


class Layer(NamedTuple):
    """What a layer's attention saw of one text, in bf16."""

    hidden: Tensor  # [1, S, hidden size]
    query: Tensor  # [1, S, N1, D], after rope.
    key: Tensor  # [1, S, N2, D]

    @property
    def scale(self) -> float:
        return float(self.query.shape[-1] ** -0.5)


class Indexer(nn.Module):
    """It makes one selection for each key head, from the hidden states alone.

    Minutes of training cannot teach it from nothing. So it starts as a copy of the pairs of rope in which the layer's
    own logits vary most.
    """

    def __init__(self, query_weight: Tensor, key_weight: Tensor, frequencies: Tensor, sample: Layer) -> None:
        super().__init__()
        query, key = sample.query[0].float(), sample.key[0].float()
        heads, (key_heads, width) = query.shape[1], key.shape[1:]
        variance = query.square().mean(0).view(key_heads, -1, width).sum(1) * key.var(0)
        pairs = variance.view(key_heads, 2, -1).sum(1).topk(PAIRS).indices
        channels = torch.cat([pairs, pairs + width // 2], 1)

        def copy_of(weight: Tensor, count: int) -> nn.Parameter:
            rows = channels.repeat_interleave(count // key_heads, 0) + width * torch.arange(count)[:, None]
            return nn.Parameter(weight.detach()[rows.flatten()])

        self.query_weight, self.key_weight = copy_of(query_weight, heads), copy_of(key_weight, key_heads)
        # Keys share a large component, which would otherwise decide what ReLU keeps.
        self.center = nn.Parameter(key.mean(0).gather(1, channels))
        self.head_weights = nn.Linear(query_weight.shape[1], heads)
        nn.init.zeros_(self.head_weights.weight)
        nn.init.constant_(self.head_weights.bias, 0.5)
        self.frequencies, self.scale = frequencies[pairs], sample.scale

    def forward(self, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The index query, the index key and the weights."""
        hidden = hidden.float()
        angles = torch.arange(hidden.shape[1])[:, None, None, None] * self.frequencies[:, None]
        cos, sin = angles.cos(), angles.sin()

        def rotated(weight: Tensor) -> Tensor:
            x, y = torch.unflatten(hidden @ weight.T, -1, (len(self.center), -1, 2 * PAIRS)).chunk(2, -1)
            return torch.cat([x * cos - y * sin, y * cos + x * sin], -1).flatten(2, 3)

        key = rotated(self.key_weight) - self.center
        return rotated(self.query_weight).bfloat16(), key.bfloat16(), self.head_weights(hidden) * self.scale

    def picks(self, hidden: Tensor, count: int) -> Tensor:
        with torch.no_grad():
            return aa.lightning_indexer(*self(hidden), sparse_count=count, ordered=False).sparse_indices

    def loss(self, layer: Layer, count: int | None) -> Tensor:
        """Over its own `count` picks, or over all keys."""
        query, key, weights = self(layer.hidden)
        picks = None
        if count is not None:
            picks, _ = aa.lightning_indexer(query, key, weights, sparse_count=count, ordered=False)
        loss: Tensor = aa.indexer_kl_loss(query, key, weights, layer.query, layer.key, picks, layer.scale)
        return loss.mean()
