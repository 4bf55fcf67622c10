"""The int8 attention layer of SmoothQuant's OPT models and of TinyChatEngine."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch

from ascend_attention import arguments
from ascend_attention.nn.caches import past
from ascend_attention.nn.calibration import FloatAttention, calibrate
from ascend_attention.nn.linear import W8A8B8O8Linear, W8A8BFP32OFP32Linear
from ascend_attention.nn.quantized import QuantizedModule, positive_size, to_int8
from ascend_attention.nn.state import Load
from ascend_attention.nn.tinychat import AttentionFolder
from ascend_attention.ops.int8_attention import int8_attention

_INPUT_ALPHAS = ("q_proj.a", "k_proj.a", "v_proj.a")
_HEAD_DIMS = range(16, 257, 16)
# The operator divides by 127 * output_scale, which this makes exactly 1 in fp32: pv_bmm.a holds the 1/127 already.
_OUTPUT_SCALE = 1 / 127


class OPTAttentionOutput(NamedTuple):
    attn_output: torch.Tensor
    attn_probs_reshaped: torch.Tensor | None
    past_key_value: tuple[torch.Tensor, torch.Tensor]


class ProductScale(QuantizedModule):
    """The alpha of one of attention's two products. The fused operator computes them."""

    a: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("a", torch.tensor(1.0, dtype=torch.float32))


class Int8OPTAttention(QuantizedModule):
    """Self-attention from int8 hidden states to fp32, with one scale for each tensor and round(127 p) probabilities.

    Example:
        layer = aa.nn.Int8OPTAttention.from_tinychat("OPT_125m/decoder/layer0/self_attn", num_heads=12)
        output, _, past = layer(prompt, causal=True)
        output, _, past = layer(next_token, past_key_value=past)
    """

    input_scale: torch.Tensor | None  # The step of hidden_states. Only `from_float` knows it.

    def __init__(self, embed_dim: int, num_heads: int) -> None:
        super().__init__()
        self.embed_dim = positive_size("embed_dim", embed_dim)
        self.num_heads = positive_size("num_heads", num_heads)
        self.head_dim, left_over = divmod(self.embed_dim, self.num_heads)
        if left_over or self.head_dim not in _HEAD_DIMS:
            allowed = [str(embed_dim // width) for width in reversed(_HEAD_DIMS) if embed_dim % width == 0]
            raise ValueError(
                f"num_heads is {num_heads}; allowed with embed_dim {embed_dim}: {', '.join(allowed) or 'none'} "
                "(a head's width is a multiple of 16 up to 256)"
            )
        self.q_proj = W8A8B8O8Linear(embed_dim, embed_dim)
        self.k_proj = W8A8B8O8Linear(embed_dim, embed_dim)
        self.v_proj = W8A8B8O8Linear(embed_dim, embed_dim)
        self.qk_bmm = ProductScale()
        self.pv_bmm = ProductScale()
        self.out_proj = W8A8BFP32OFP32Linear(embed_dim, embed_dim)
        self.register_buffer("input_scale", None)

    @classmethod
    def from_tinychat(cls, folder: str | os.PathLike[str], num_heads: int) -> "Int8OPTAttention":
        """Load a layer's `self_attn` folder, as TinyChatEngine exports it. The files do not record the head count."""
        files = AttentionFolder(folder)
        layer = cls(files.embed_dim(), num_heads)
        layer.load_state_dict(files.read(layer.state_dict()))
        return layer

    @classmethod
    def from_float(
        cls, module: torch.nn.Module, calibration: torch.Tensor | Iterable[torch.Tensor]
    ) -> "Int8OPTAttention":
        """Quantise a module with q_proj, k_proj, v_proj, out_proj and num_heads, such as transformers' OPTAttention.

        `calibration` is float hidden states [B, S, E], or several such batches. Their ranges set the scales.
        """
        source = FloatAttention.of(module)
        layer = cls(source.q_proj.in_features, source.num_heads)
        steps = calibrate(source, calibration)
        layer.q_proj = W8A8B8O8Linear.from_float(source.q_proj, steps.input, steps.query)
        layer.k_proj = W8A8B8O8Linear.from_float(source.k_proj, steps.input, steps.key)
        layer.v_proj = W8A8B8O8Linear.from_float(source.v_proj, steps.input, steps.value)
        layer.qk_bmm.a.fill_(steps.query * steps.key * layer.head_dim**-0.5)
        layer.pv_bmm.a.fill_(steps.value / 127 / steps.context)
        layer.out_proj = W8A8BFP32OFP32Linear.from_float(source.out_proj, steps.context)
        layer.input_scale = torch.tensor(steps.input, dtype=torch.float32)
        return layer.to(source.q_proj.weight.device)

    def quantize_input(self, hidden_states: torch.Tensor) -> torch.Tensor:
        """Float hidden states as int8, in the steps that `from_float` chose."""
        if self.input_scale is None:
            raise ValueError(
                "input_scale is None: only a layer made by from_float knows it. "
                "SmoothQuant and TinyChatEngine fold it into the layer norm that comes before"
            )
        return to_int8(hidden_states, self.input_scale)

    def forward(
        self,
        hidden_states: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        past_key_value: Sequence[torch.Tensor] | None = None,
        output_attentions: bool = False,
        *,
        causal: bool = False,
        layer_head_mask: None = None,
        key_value_states: None = None,
    ) -> OPTAttentionOutput:
        """Attend over the past and the new tokens.

        Args:
            hidden_states: int8 [B, S, E].
            attention_mask: additive, [B or 1, S, L] or [B or 1, 1, S, L], where L is the past's length plus S.
            past_key_value: two int8 [B, H, past, D] tensors, as an earlier call returned them.
            output_attentions: also give the int8 probabilities [B * H, S, L].
            causal: hide later tokens. Unlike a causal mask, this skips their work.
            layer_head_mask: SmoothQuant's, which must be None.
            key_value_states: likewise.

        Returns:
            The fp32 output [B, S, E], the probabilities or None, and the past with the new tokens appended.
        """
        for name, given in (("layer_head_mask", layer_head_mask), ("key_value_states", key_value_states)):
            if given is not None:
                raise ValueError(f"{name} is given; allowed: None, since this is self-attention with every head")
        length = self._check_tokens(hidden_states, past_key_value)
        batch, rows, _ = hidden_states.shape
        mask = None if attention_mask is None else _mask_by_head(attention_mask, hidden_states, length)
        by_head = (batch, rows, self.num_heads, self.head_dim)
        past_key, past_value = past_key_value or (None, None)
        query, key, value = (each(hidden_states).view(*by_head) for each in (self.q_proj, self.k_proj, self.v_proj))
        keys = past.extend(past_key, key)
        values = past.extend(past_value, value, capacity=keys.buffer.shape[1])
        context = int8_attention(
            query,
            keys.buffer,
            values.buffer,
            1.0,
            1.0,
            self.pv_bmm.a.item(),
            softmax_scale=self.qk_bmm.a.item(),
            causal=causal,
            attn_mask=mask,
            actual_seq_lengths_kv=query.new_full((batch,), length, dtype=torch.int32),
            probs="global",
            out_dtype=torch.int8,
            output_scale=_OUTPUT_SCALE,
        )
        return OPTAttentionOutput(
            self.out_proj(context.flatten(2)),
            self._probabilities(query, keys.past, mask, causal) if output_attentions else None,
            (keys.past, values.past),
        )

    def extra_repr(self) -> str:
        return f"embed_dim={self.embed_dim}, num_heads={self.num_heads}"

    def _check_tokens(self, hidden_states: torch.Tensor, past_key_value: Sequence[torch.Tensor] | None) -> int:
        """Gives the number of keys."""
        arguments.require_tensors(hidden_states=hidden_states)
        if hidden_states.dtype != torch.int8:
            raise TypeError(
                f"hidden_states has dtype {hidden_states.dtype}; allowed: torch.int8. "
                "Divide by the model's input scale and round, as quantize_input does"
            )
        if hidden_states.dim() != 3 or hidden_states.shape[2] != self.embed_dim:
            raise ValueError(f"hidden_states has shape {list(hidden_states.shape)}; allowed: [B, S, {self.embed_dim}]")
        batch, rows, _ = hidden_states.shape
        if past_key_value is None:
            return rows
        if not isinstance(past_key_value, tuple | list) or len(past_key_value) != 2:
            raise TypeError("past_key_value is not a pair; allowed: (key, value), or None")
        key, value = past_key_value
        for name, each in (("past_key_value[0]", key), ("past_key_value[1]", value)):
            arguments.require_tensors(hidden_states=hidden_states, **{name: each})
            if each.dtype != torch.int8:
                raise TypeError(f"{name} has dtype {each.dtype}; allowed: torch.int8")
            if each.dim() != 4 or each.shape != (batch, self.num_heads, key.shape[2], self.head_dim):
                raise ValueError(
                    f"{name} has shape {list(each.shape)}; allowed: [{batch}, {self.num_heads}, past, "
                    f"{self.head_dim}], the same for key and value"
                )
        return key.shape[2] + rows

    def _probabilities(
        self, query: torch.Tensor, key: torch.Tensor, mask: torch.Tensor | None, causal: bool
    ) -> torch.Tensor:
        """The fused operator never holds them all, so they are worked out again. fp32 holds the products exactly."""
        with torch.autocast(query.device.type, enabled=False):
            scores = query.transpose(1, 2).float() @ key.float().mT * self.qk_bmm.a
        if mask is not None:
            scores += mask
        if causal:
            scores += scores.new_full(scores.shape[2:], -torch.inf).triu(key.shape[2] - query.shape[1] + 1)
        return (127 * scores.softmax(-1).nan_to_num(0)).round().to(torch.int8).flatten(0, 1)

    def _prepare_load(self, load: Load) -> None:
        key = f"{load.prefix}input_scale"
        if key in load.entries:
            if self.input_scale is None:
                with torch.inference_mode(False):
                    self.input_scale = torch.ones_like(self.qk_bmm.a)
        elif self.input_scale is not None and all(f"{load.prefix}{name}" in load.entries for name in _INPUT_ALPHAS):
            # The input's step is a factor of these alphas, so it holds as long as they do.
            if all(_is_same(load.entries[load.prefix + name], self.get_buffer(name)) for name in _INPUT_ALPHAS):
                load.entries[key] = self.input_scale
            else:
                self.input_scale = None
        super()._prepare_load(load)


def _is_same(stored: object, scale: torch.Tensor) -> bool:
    if not isinstance(stored, torch.Tensor) or stored.is_meta or scale.is_meta:
        return False
    return stored.flatten().tolist() == [scale.item()]


def _mask_by_head(mask: torch.Tensor, hidden_states: torch.Tensor, length: int) -> torch.Tensor:
    arguments.require_tensors(hidden_states=hidden_states, attention_mask=mask)
    if mask.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"attention_mask has dtype {mask.dtype}; allowed: an additive mask in fp32, fp16 or bf16")
    batch, rows, _ = hidden_states.shape
    by_head = mask.unsqueeze(1) if mask.dim() == 3 else mask
    if by_head.shape not in ((batch, 1, rows, length), (1, 1, rows, length)):
        raise ValueError(
            f"attention_mask has shape {list(mask.shape)}; allowed: [{batch} or 1, {rows}, {length}], "
            "a column for each past and new token"
        )
    return by_head
