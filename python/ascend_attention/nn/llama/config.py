"""The sizes of a Llama, and how they are read from Hugging Face's config.json."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any

import torch

from ascend_attention import arguments
from ascend_attention.nn.quantized import positive_scale, positive_size

_ORIGINAL_CONTEXT = "original_max_position_embeddings"
_ROPE_FIELDS = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor", _ORIGINAL_CONTEXT),
}
# Any other value would change the model's arithmetic.
_FIXED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "partial_rotary_factor": 1,
    "rope_interleaved": False,
    "quantization_config": None,
    "is_causal": True,
    "is_encoder_decoder": False,
    "per_layer_config": {},
    "kv_sharing_modes": None,
    "configuration_files": None,
}
# With one of these, the cache of transformers' Llama forgets older tokens.
_WINDOWS = ("sliding_window", "attention_chunk_size")


def read_json(path: Path) -> dict[str, Any]:
    """A JSON file that holds an object."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path} holds a {type(content).__name__}; allowed: a JSON object")
    return content


def _rope_type(scaling: Mapping[str, Any]) -> Any:
    return scaling.get("rope_type", scaling.get("type", "default"))


def _check_full_attention(given: Mapping[str, Any], context: int) -> None:
    if "layer_types" in given:
        kinds = given["layer_types"]
        if not isinstance(kinds, list | tuple) or any(kind != "full_attention" for kind in kinds):
            raise ValueError(f"layer_types is {kinds!r}; allowed: 'full_attention' for every layer")
        return
    for name in _WINDOWS:
        if name in given and arguments.integer(name, given[name]) < context:
            raise ValueError(f"{name} is {given[name]}; allowed: null, or at least max_position_embeddings, {context}")


@dataclass
class LlamaConfig:
    """The fields have the names and defaults of transformers' `LlamaConfig`.

    Example:
        config = aa.nn.LlamaConfig(vocab_size=256, hidden_size=64, intermediate_size=128, num_hidden_layers=2,
                                   num_attention_heads=4, num_key_value_heads=2)
    """

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int = 0  # 0 is num_attention_heads.
    head_dim: int = 0  # 0 is hidden_size // num_attention_heads.
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10000.0
    rope_scaling: Mapping[str, Any] | None = None
    max_position_embeddings: int = 2048
    attention_bias: bool = False
    mlp_bias: bool = False
    tie_word_embeddings: bool = False

    def __post_init__(self) -> None:
        heads = positive_size("num_attention_heads", self.num_attention_heads)
        self.num_key_value_heads = self.num_key_value_heads or heads
        self.head_dim = self.head_dim or positive_size("hidden_size", self.hidden_size) // heads
        checks: dict[object, Any] = {int: positive_size, float: positive_scale, bool: arguments.flag}
        for field in fields(self):
            if field.type in checks:
                setattr(self, field.name, checks[field.type](field.name, getattr(self, field.name)))
        if heads % self.num_key_value_heads:
            raise ValueError(f"num_key_value_heads is {self.num_key_value_heads}; allowed: a divisor of {heads}")
        if self.head_dim % 2:
            raise ValueError(f"head_dim is {self.head_dim}; allowed: an even number")
        scaling = self.rope_scaling or {}
        kind = _rope_type(scaling)
        if kind not in list(_ROPE_FIELDS):
            raise ValueError(f"rope_type is {kind!r}; allowed: {', '.join(_ROPE_FIELDS)}")
        numbers = {name: positive_scale(f"rope scaling's {name}", scaling.get(name)) for name in _ROPE_FIELDS[kind]}
        if kind == "llama3" and numbers["high_freq_factor"] <= numbers["low_freq_factor"]:
            raise ValueError(f"high_freq_factor is {numbers['high_freq_factor']}; allowed: more than low_freq_factor")
        self.rope_scaling = {"rope_type": kind, **numbers} if numbers else None

    @classmethod
    def of(cls, source: "ConfigSource") -> "LlamaConfig":
        """From a mapping in config.json's form, a transformers config, or the path of such a file or its folder."""
        if isinstance(source, LlamaConfig):
            return source
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            if not path.exists():
                raise FileNotFoundError(f"{path} is missing; only from_pretrained's first argument may be a hub name")
            path = path / "config.json" if path.is_dir() else path
            content = read_json(path)
            try:
                return cls.of(content)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{path}: {error}") from None
        given = source.to_dict() if hasattr(source, "to_dict") else source
        if not isinstance(given, Mapping):
            raise TypeError(f"config is of type {type(source).__name__}; allowed: a config, a mapping or a path")
        if given.get("is_causal", True) is None:  # transformers takes it for false.
            raise ValueError("is_causal is None; allowed: True")
        given = {name: value for name, value in given.items() if value is not None}
        # transformers 5 keeps the base with the scaling.
        rope = given.get("rope_scaling") or given.get("rope_parameters") or {}
        if not isinstance(rope, Mapping) or any(isinstance(each, Mapping) for each in rope.values()):
            raise ValueError(f"rope_scaling or rope_parameters is {rope!r}; allowed: one object for all layers")
        given |= {name: rope[name] for name in ("rope_theta", "partial_rotary_factor") if name in rope}
        for name, only in _FIXED.items():
            if given.get(name, only) != only:
                raise ValueError(f"{name} is {given[name]!r}; allowed: {only!r}")
        if missing := [each.name for each in fields(cls) if each.default is MISSING and each.name not in given]:
            raise ValueError(f"the config lacks {', '.join(missing)}")
        # As in transformers, the config's own key outranks the scaling's, and the context stands in for both.
        context, original = given.get("max_position_embeddings", cls.max_position_embeddings), _ORIGINAL_CONTEXT
        given["rope_scaling"] = {**rope, original: given.get(original, rope.get(original, context))}
        config = cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})
        _check_full_attention(given, config.max_position_embeddings)
        return config

    def rotary_frequencies(self) -> torch.Tensor:
        """fp32 [head_dim / 2], the angle by which each pair turns from one position to the next."""
        exponents = torch.arange(0, self.head_dim, 2, dtype=torch.float32, device="cpu") / self.head_dim
        frequencies: torch.Tensor = 1 / self.rope_theta**exponents
        if (scaling := self.rope_scaling) is None:
            return frequencies
        slowed: torch.Tensor = frequencies / scaling["factor"]
        if scaling["rope_type"] == "linear":
            return slowed
        # Llama 3 slows the pairs that turn few times in the original context, and blends into those that turn often.
        turns = frequencies * scaling[_ORIGINAL_CONTEXT] / (2 * math.pi)
        few, many = scaling["low_freq_factor"], scaling["high_freq_factor"]
        return torch.lerp(slowed, frequencies, ((turns - few) / (many - few)).clamp(0, 1))


ConfigSource = LlamaConfig | Mapping[str, Any] | str | os.PathLike[str] | Any
