import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.linear import to_output
from ascend_attention.reference.sequences import Lengths, PageTable, request_rows

Scale = torch.Tensor | float | None


class Row(NamedTuple):
    """What one query row attends to, in float64. A key that it cannot see has logit -inf and value scale 0."""

    number: int  # Among query's rows, counted over the whole batch.
    logits: torch.Tensor  # [N2, group, keys]
    values: torch.Tensor  # [N2, keys, D]
    value_scales: torch.Tensor  # [N2, group, keys]

    @property
    def probabilities(self) -> torch.Tensor:
        return self.logits.softmax(-1).masked_fill(self.logits == -torch.inf, 0)


def attention_rows(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    query_scale: Scale,
    key_scale: Scale,
    value_scale: Scale,
    *,
    softmax_scale: float | None = None,
    causal: bool = False,
    attn_mask: torch.Tensor | None = None,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    block_table: PageTable | None = None,
    sparse_indices: torch.Tensor | None = None,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    pre_tokens: int = 2**63 - 1,
    next_tokens: int = 2**63 - 1,
    key_channel_scale: torch.Tensor | None = None,
    value_channel_scale: torch.Tensor | None = None,
) -> Iterator[Row]:
    """Each row of each request that has keys."""
    key_heads, width = key.shape[-2:]
    softmax_scale = width**-0.5 if softmax_scale is None else softmax_scale
    query_scale, key_scale, value_scale = (
        torch.as_tensor(1.0 if scale is None else scale, dtype=torch.float32).expand(tensor.shape[:-1]).double()
        for scale, tensor in ((query_scale, query), (key_scale, key), (value_scale, value))
    )
    key_channels, value_channels = (
        1.0 if scale is None else scale.double()[:, None] for scale in (key_channel_scale, value_channel_scale)
    )
    numbers = torch.arange(math.prod(query.shape[:-2])).view(query.shape[:-2])
    by_query = [request_rows(each, layout_query, actual_seq_lengths_query) for each in (numbers, query, query_scale)]
    by_key = [
        request_rows(each, layout_kv, actual_seq_lengths_kv, block_table)
        for each in (key, key_scale, value, value_scale)
    ]
    head = torch.arange(key_heads)[:, None]
    for request, (rows, queries, query_scales, keys, key_scales, values, value_scales) in enumerate(
        zip(*by_query, *by_key, strict=True)
    ):
        for row, number in enumerate(rows.tolist() if len(keys) else []):
            listed = torch.arange(len(keys)) if sparse_indices is None else sparse_indices.flatten(0, -3)[number]
            listed = listed.long().expand(key_heads, -1)
            position = len(keys) - len(queries) + row
            first, last = max(position - pre_tokens, 0), min(position + (0 if causal else next_tokens), len(keys) - 1)
            hidden = ((listed < first) | (listed > last))[:, None]
            at = listed.clamp(0, len(keys) - 1)
            logits = queries[row].double().reshape(key_heads, -1, width) @ (keys[at, head].double() * key_channels).mT
            logits *= query_scales[row].reshape(key_heads, -1, 1) * key_scales[at, head][:, None] * softmax_scale
            if attn_mask is not None:
                bias = _mask_row(attn_mask, request, row, query.shape[-2], len(keys))
                bias = bias.reshape(key_heads, -1, len(keys)).gather(-1, at[:, None].expand_as(logits))
                logits, hidden = logits + bias, hidden | (bias == -torch.inf)
            scales = value_scales[at, head][:, None].expand_as(logits).masked_fill(hidden, 0)
            yield Row(
                number, logits.masked_fill(hidden, -torch.inf), values[at, head].double() * value_channels, scales
            )


def _mask_row(mask: torch.Tensor, request: int, row: int, heads: int, keys: int) -> torch.Tensor:
    """What the mask adds to one row's logits, [heads, keys]."""
    mask = mask[(None,) * (4 - mask.dim())]
    mask = mask[request % mask.shape[0], :, row % mask.shape[2], :keys].expand(heads, keys)
    return mask.double().log() if mask.dtype == torch.bool else mask.double()


def _in_blocks(row: Row, block_size: int) -> torch.Tensor:
    blocks = []
    for weights in torch.split(row.probabilities * row.value_scales, block_size, -1):
        largest = weights.amax(-1, keepdim=True).clamp(min=torch.finfo(torch.float64).tiny)
        blocks.append((weights / largest).half() * largest)
    return torch.cat(blocks, -1) @ row.values


def global_output(sums: torch.Tensor, value_scale: Scale, output_scale: float | None) -> torch.Tensor:
    """The sums of round(127 p) * value, in units of the output. Each step is fp32."""
    return sums.float() * (torch.as_tensor(value_scale).float() / (127 * torch.tensor(output_scale or 1.0)))


def int8_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    query_scale: Scale,
    key_scale: Scale,
    value_scale: Scale,
    *,
    probs: str = "block",
    out_dtype: torch.dtype = torch.float16,
    output_scale: float | None = None,
    return_lse: bool = False,
    block_size: int = 512,
    **selection: Any,
) -> Any:
    """See `ascend_attention.int8_attention`; `selection` is the keywords of `attention_rows`.

    Weights are rounded to fp16 against their block's largest, which costs at most 0.05% of each. A `block_size` of 1
    gives float attention on the dequantised inputs.
    """
    out = torch.zeros(query.shape, dtype=out_dtype)
    lse = torch.full(query.shape[:-1], -torch.inf)
    for row in attention_rows(query, key, value, query_scale, key_scale, value_scale, **selection):
        if probs.lower() == "global":
            result = global_output((127 * row.probabilities).round() @ row.values, value_scale, output_scale)
        else:
            result = _in_blocks(row, block_size) / (output_scale or 1.0)
        out.flatten(0, -3)[row.number] = to_output(result, out_dtype).flatten(0, 1)
        lse.flatten(0, -2)[row.number] = row.logits.logsumexp(-1).flatten()
    return (out, lse) if return_lse else out
