"""A Llama without its output head, after TinyChatEngine's Fp32llamaDecoder."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import nn

from ascend_attention import arguments
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, AttentionMode, prepare_decoder_attention_mask
from ascend_attention.nn.caches import attention_past
from ascend_attention.nn.caches.attention_past import Past
from ascend_attention.nn.llama.config import ConfigSource, LlamaConfig
from ascend_attention.nn.llama.layers import LlamaLayer, RMSNorm, Step
from ascend_attention.nn.state import StatefulModule

TokenIds = torch.Tensor | Sequence[int] | Sequence[Sequence[int]]
Pasts = Sequence[Past]


class DecoderOutput(NamedTuple):
    last_hidden_state: torch.Tensor
    past_keys: list[Past]
    past_values: list[Past]


class FloatModule(StatefulModule):
    """Unlike an int8 module's, its weights follow `.to(dtype)`."""


class LlamaDecoder(FloatModule):
    """Token embedding, the layers and the final norm, for inference.

    Args:
        config: A `LlamaConfig`, or anything that `LlamaConfig.of` takes.
        attention: "float", "int8", "sparse" or "sparse_int8".
        sparse_count: The keys that a row reads in the sparse modes.

    Example:
        hidden, keys, values = decoder(torch.tensor([[1, 5, 9]]))
        hidden, keys, values = decoder(torch.tensor([[4]]), keys, values)
    """

    _version = 1  # Of the state dict: the names of transformers' LlamaModel.
    prepare_decoder_attention_mask = staticmethod(prepare_decoder_attention_mask)

    def __init__(
        self, config: ConfigSource, attention: str = "float", sparse_count: int = DEFAULT_SPARSE_COUNT
    ) -> None:
        super().__init__()
        self.config = config = LlamaConfig.of(config)
        self.set_attention(attention, sparse_count)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.layers = nn.ModuleList(LlamaLayer(config) for _ in range(config.num_hidden_layers))
        self.norm = RMSNorm(config)
        self._frequencies = config.rotary_frequencies()  # No buffer, which `.half()` would round.

    def set_attention(self, attention: str, sparse_count: int = DEFAULT_SPARSE_COUNT) -> None:
        """Change the mode. The next step converts a past from another one."""
        mode, config = AttentionMode(attention, sparse_count), self.config
        mode.check_heads(config.num_attention_heads, config.num_key_value_heads, config.head_dim)
        self.mode = mode

    @torch.no_grad()
    def forward(
        self,
        input_ids: TokenIds,
        past_keys: Pasts | None = None,
        past_values: Pasts | None = None,
        image_embed: torch.Tensor | None = None,
        second_input_ids: TokenIds | None = None,
        *,
        capacity: int | None = None,
    ) -> DecoderOutput:
        """Run the embedding of input_ids, then image_embed, then the embedding of second_input_ids, after the past.

        Args:
            input_ids: [B, S], or [S] for one sequence.
            second_input_ids: Like input_ids. They follow the image.
            past_keys: One [B, key heads, L, head_dim] for each layer, as an earlier call gave them.
            past_values: Likewise.
            image_embed: [B or 1, S, hidden_size], or [S, hidden_size].
            capacity: Tokens that a new cache makes room for. It grows past that when it must.

        Returns:
            The hidden states [B, new tokens, hidden_size], and the pasts with the new tokens.
        """
        hidden = self._embed(input_ids, image_embed, second_input_ids)
        start = self._past_length(past_keys, past_values, len(hidden))
        positions = torch.arange(start, start + hidden.shape[1], dtype=torch.float32, device=hidden.device)
        angles = positions[:, None, None] * self._frequencies.to(hidden.device)
        cos, sin = angles.cos().to(hidden.dtype), angles.sin().to(hidden.dtype)
        step = Step(self.mode, torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1), capacity)
        keys, values, nothing = [], [], [None] * len(self.layers)
        for layer, *pasts in zip(self.layers, past_keys or nothing, past_values or nothing, strict=True):
            hidden, key, value = layer(hidden, step, *pasts)
            keys.append(key)
            values.append(value)
        return DecoderOutput(self.norm(hidden), keys, values)

    def token_ids(self, name: str, given: TokenIds) -> torch.Tensor:
        """Checked ids [B, S] on the model's device."""
        if isinstance(given, str | Mapping):
            raise TypeError(f"{name} is no tensor or list of ints; allowed: token ids, a tokenizer's input_ids")
        weight = self.embed_tokens.weight
        ids = given if isinstance(given, torch.Tensor) else None
        if ids is None:
            try:
                ids = torch.as_tensor(given)
            except (TypeError, ValueError, RuntimeError) as error:
                raise TypeError(f"{name} is no tensor or list of equally long lists of ints: {error}") from None
        if ids.dim() not in (1, 2):
            raise ValueError(f"{name} has shape {list(ids.shape)}; allowed: [batch, tokens] or [tokens]")
        if ids.numel() and (ids.is_floating_point() or ids.is_complex() or ids.dtype == torch.bool):
            raise TypeError(f"{name} has dtype {ids.dtype}; allowed: an integer one")
        ids = (ids if ids.dim() == 2 else ids[None]).long()
        if (outside := ids[(ids < 0) | (ids >= len(weight))]).numel():
            raise ValueError(f"{name} holds the token id {int(outside[0])}; allowed: 0..{len(weight) - 1}")
        return ids.to(weight.device)

    def extra_repr(self) -> str:
        return f"attention={self.mode.name!r}" + f", sparse_count={self.mode.sparse_count}" * self.mode.is_sparse

    def _embed(self, first_ids: TokenIds, image: torch.Tensor | None, second_ids: TokenIds | None) -> torch.Tensor:
        parts: list[torch.Tensor] = [self.embed_tokens(self.token_ids("input_ids", first_ids))]
        batch, _, width = parts[0].shape
        if image is not None:
            arguments.require_tensors(**{"the model": parts[0]}, image_embed=image)
            if image.shape[:-2] not in ((), (1,), (batch,)) or image.dim() < 2 or image.shape[-1] != width:
                raise ValueError(f"image_embed has shape {list(image.shape)}; allowed: [{batch}, tokens, {width}]")
            if not image.is_floating_point():
                raise TypeError(f"image_embed has dtype {image.dtype}; allowed: a floating one")
            parts.append(image.to(parts[0].dtype).expand(batch, *image.shape[-2:]))
        if second_ids is not None:
            ids = self.token_ids("second_input_ids", second_ids)
            if len(ids) != batch:
                raise ValueError(f"second_input_ids has {len(ids)} sequences; allowed: {batch}, like input_ids")
            parts.append(self.embed_tokens(ids))
        hidden = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        if hidden.numel() == 0:
            raise ValueError(f"input_ids has shape {list(parts[0].shape[:2])}; allowed: at least one token in all")
        return hidden

    def _past_length(self, keys: Pasts | None, values: Pasts | None, batch: int) -> int:
        if keys is None and values is None:
            return 0
        config, length = self.config, None
        for name, pasts in (("past_keys", keys), ("past_values", values)):
            allowed = f"allowed: a list of {len(self.layers)}, one for each layer"
            if not isinstance(pasts, list | tuple):
                raise TypeError(f"{name} is of type {type(pasts).__name__}; {allowed}")
            if len(pasts) != len(self.layers):
                raise ValueError(f"{name} has {len(pasts)} entries; {allowed}")
            sizes = (batch, config.num_key_value_heads, config.head_dim, self.norm.weight)
            for index, past in enumerate(pasts):
                tokens = attention_past.check(f"{name}[{index}]", past, *sizes)
                if length not in (None, tokens):
                    raise ValueError(f"{name}[{index}] has {tokens} tokens; allowed: {length}, like past_keys[0]")
                length = tokens
        return length or 0
