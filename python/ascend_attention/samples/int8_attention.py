"""The sample calls of `int8_attention`."""

from dataclasses import dataclass, field
from typing import Any

import torch

from ascend_attention import workloads
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.samples.batches import (
    DENSE,
    PAGED,
    Batch,
    Lengths,
    small_lengths,
)
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FLOATS, FP16, FP32, INT8, Inputs, Samples

TENSORS = ("query", "key", "value")
INT8_DEVIATION = 74  # Of uniform int8 data.
INT8_OUT: dict[str, Any] = {"out_dtype": INT8, "output_scale": 0.012}


@dataclass(frozen=True, eq=False)
class Case:
    lengths: Lengths
    layouts: tuple[str, str] = DENSE
    group: int = 2
    key_heads: int = 1
    width: int = 32
    page_size: int = 16
    spare_rows: int = 0
    causal: bool = False
    probs: str = "block"
    per_token: tuple[str, ...] = TENSORS  # The others have one scale.
    spread: float = 3.0  # The logits' deviation: 0.3 is nearly flat and 30 nearly one-hot.
    # Its dtype, and its axes as in "BHSK", with a 1 for each that broadcasts.
    mask: tuple[torch.dtype, str] | None = None
    k: int | None = None  # Entries in a row of sparse_indices.
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    query_dtype: torch.dtype = INT8
    per_channel: tuple[str, ...] = ()  # Of "key" and "value". Each then has an outlier channel.

    def inputs(self) -> Inputs:
        """Keyword arguments. Data spans -128..127, and scales that no row may read are NaN."""
        generator = torch.Generator().manual_seed(self.seed)
        batch = Batch(self.lengths, self.layouts, self.page_size, self.spare_rows, generator)
        inputs, query_lengths, key_lengths = dict(batch.arguments), batch.query_lengths, batch.key_lengths
        for name, lay_out, lengths, heads, deviation in (
            ("query", batch.as_queries, query_lengths, self.group * self.key_heads, self.spread / 0.7),
            ("key", batch.as_keys, key_lengths, self.key_heads, 0.7),
            ("value", batch.as_keys, key_lengths, self.key_heads, 1.3),
        ):
            shapes = [(length, heads, self.width) for length in lengths]
            inputs[name] = lay_out([torch.randint(-128, 128, each, generator=generator).char() for each in shapes])
            inputs[f"{name}_scale"] = scale = deviation / INT8_DEVIATION
            if name in self.per_token and (name, self.probs) != ("value", "global"):
                scales = [scale * (0.5 + torch.rand(each[:2], generator=generator)) for each in shapes]
                inputs[f"{name}_scale"] = lay_out(scales)
            if name in self.per_channel and (name, self.probs) != ("value", "global"):
                channels = 0.5 + torch.rand(heads, self.width, generator=generator)
                inputs[f"{name}_channel_scale"] = channels.index_fill(1, torch.tensor(3), 8)
        if self.query_dtype != INT8:
            jitter = torch.rand(inputs["query"].shape, generator=generator) - 0.5
            query = (inputs["query"] + jitter) * torch.as_tensor(inputs["query_scale"])[..., None]
            inputs |= {"query": query.to(self.query_dtype), "query_scale": None}
        if self.mask:
            inputs["attn_mask"] = self._mask(*self.mask, max(query_lengths), max(key_lengths), generator)
        if self.k:
            inputs["sparse_indices"] = batch.picks(self.key_heads, self.k, generator)
        attributes = {"causal": self.causal, "probs": self.probs}
        return {**inputs, **attributes, "out_dtype": FP32, "return_lse": True, **self.options}

    def _mask(self, dtype: torch.dtype, axes: str, rows: int, keys: int, generator: torch.Generator) -> torch.Tensor:
        """It hides a third of the keys, all of the second row's, and the first 600 of the third row's."""
        sizes = {"B": len(self.lengths), "H": self.group * self.key_heads, "S": rows, "K": keys, "1": 1}
        shape = [max(sizes[axis], 1) for axis in axes]
        visible = torch.rand(shape, generator=generator) > 1 / 3
        if "S" in axes:
            visible[..., 1:2, :] = visible[..., 2:3, :600] = False
        if dtype == torch.bool:
            return visible
        return (2 * torch.randn(shape, generator=generator)).masked_fill(~visible, -torch.inf).to(dtype)


def _sized(
    dtype: torch.dtype,
    causal: bool,
    probs: str,
    sparse_count: int | None,
    query_dtype: torch.dtype,
    scales: str,
    **sizes: Any,
) -> Inputs:
    inputs = workloads.attention_inputs(**sizes)
    if query_dtype != INT8:
        inputs = workloads.with_float_query(inputs, query_dtype)
    if scales == "channel":
        inputs = workloads.with_channel_scales(inputs)
    if sparse_count is not None:
        rows = (sizes["requests"], sizes["rows"], sizes["key_heads"])
        inputs["sparse_indices"] = workloads.scattered_picks(rows, sizes["keys"], sparse_count)
    if probs == "global" and scales == "token":
        inputs["value_scale"] = inputs["value_scale"].mean()
    return inputs | {"causal": causal, "probs": probs} | (INT8_OUT if dtype == INT8 else {"out_dtype": dtype})


def _small(size: int, layouts: tuple[str, str], **fields: Any) -> Inputs:
    return Case(small_lengths(size), layouts, key_heads=2, **fields).inputs()


def _random(dice: Dice) -> Case:
    axes = "".join(dice.one_of(axis, axis, "1") for axis in "BHSK")
    outputs: list[Inputs] = [{}, {}, {"out_dtype": FP16}, {"out_dtype": BF16}, INT8_OUT, {"return_lse": False}]
    return Case(
        **dice.batch(64, 200),
        causal=dice.chance(0.5),
        probs=dice.one_of("block", "block", "global"),
        per_token=tuple(name for name in TENSORS if dice.chance(0.7)),
        spread=dice.one_of(0.3, 3, 3, 30),
        mask=(dice.one_of(torch.bool, *FLOATS), axes) if dice.chance(0.3) else None,
        k=dice.size(1, 1100) if dice.chance(0.3) else None,
        options=dice.choice(outputs),
        query_dtype=dice.one_of(INT8, INT8, FP16, BF16),
        per_channel=tuple(name for name in TENSORS[1:] if dice.chance(0.3)),
    )


SAMPLES = Samples(
    sized=_sized,
    typical={"requests": 1, "rows": 1, "keys": 8192, "heads": 32, "key_heads": 8, "head_dim": 128, "page_size": None}
    | {
        "sparse_count": None,
        "dtype": "fp16",
        "causal": False,
        "probs": "block",
        "query_dtype": "int8",
        "scales": "token",
    },
    choices={"probs": ["block", "global"], "scales": ["token", "channel"]},
    tiny={"keys": 16, "heads": 2, "key_heads": 1, "head_dim": 32, "page_size": 16},
    small={
        "dense": lambda size: _small(
            size, DENSE, per_token=(), mask=(torch.bool, "SK"), options={"return_lse": False, **INT8_OUT}
        ),
        "paged": lambda size: _small(size, PAGED, causal=True, k=6),
        "static": lambda size: _small(size, PAGED, per_token=(), query_dtype=BF16, per_channel=TENSORS[1:]),
    },
    random=_random,
    weight=3,  # The attention core has the most paths.
    bounds=attention_bounds,
    device_integers=["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table", "sparse_indices"],
    skipped_if_wrong=["sparse_indices"],
)
