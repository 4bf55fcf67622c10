"""A typical call of each operator, with sizes to choose. `profile` simulates them and `bench` times them on a card."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import ascend_attention as aa
from ascend_attention.bench.running_mean import running_mean_inputs
from ascend_attention.bench.scatter import set_rows_inputs
from ascend_attention.workloads import (
    attention_inputs,
    indexer_inputs,
    linear_inputs,
    quantized_indexer_inputs,
    scattered_picks,
    sparse_inputs,
)

DTYPES = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
    "int8": torch.int8,
    "uint8": torch.uint8,
}
_INT8_OUTPUT_SCALE = 0.01


class Workload(NamedTuple):
    call: Callable[..., None]
    options: dict[str, Any]  # With their defaults.


def _indexer(dtype: str, sparse_count: int, **sizes: int) -> None:
    aa.lightning_indexer(**indexer_inputs(dtype=DTYPES[dtype], **sizes), sparse_count=sparse_count)


def _quant_indexer(dtype: str, sparse_count: int, **sizes: int) -> None:
    inputs = quantized_indexer_inputs(indexer_inputs(dtype=torch.bfloat16, **sizes), DTYPES[dtype])
    aa.quant_lightning_indexer(**inputs, sparse_count=sparse_count)


def _attention(dtype: str, causal: bool, probs: str, sparse_count: int | None, **sizes: int) -> None:
    inputs = attention_inputs(**sizes)
    if sparse_count is not None:
        rows = (sizes["requests"], sizes["rows"], sizes["key_heads"])
        inputs["sparse_indices"] = scattered_picks(rows, sizes["keys"], sparse_count)
    if probs == "global":
        inputs["value_scale"] = inputs["value_scale"].mean()
    output_scale = _INT8_OUTPUT_SCALE if dtype == "int8" else None
    aa.int8_attention(**inputs, causal=causal, probs=probs, out_dtype=DTYPES[dtype], output_scale=output_scale)


def _sparse_attention(dtype: str, **sizes: int) -> None:
    aa.sparse_flash_attention(**sparse_inputs(dtype=DTYPES[dtype], **sizes))


def _linear(dtype: str, **sizes: int) -> None:
    aa.w8a8_linear(**linear_inputs(**sizes), out_dtype=DTYPES[dtype])


def _quantize(dtype: str, rows: int, width: int) -> None:
    aa.quantize(torch.randn(rows, width, generator=torch.Generator().manual_seed(0)).to(DTYPES[dtype]))


def _set_rows(dtype: str, rows_dtype: str, **sizes: int) -> None:
    aa.set_rows(**set_rows_inputs(dtype=DTYPES[dtype], rows_dtype=DTYPES[rows_dtype], **sizes))


def _running_mean(dtype: str, **sizes: int) -> None:
    aa.uniform_causal_attention(**running_mean_inputs(dtype=DTYPES[dtype], **sizes))


_INDEXER_SIZES = {"requests": 1, "rows": 1, "keys": 32768, "heads": 64, "head_dim": 128, "page_size": 128}
WORKLOADS = {
    "lightning_indexer": Workload(_indexer, _INDEXER_SIZES | {"sparse_count": 2048, "dtype": "bf16"}),
    "quant_lightning_indexer": Workload(_quant_indexer, _INDEXER_SIZES | {"sparse_count": 2048, "dtype": "fp16"}),
    "int8_attention": Workload(
        _attention,
        {"requests": 1, "rows": 1, "keys": 8192, "heads": 32, "key_heads": 8, "head_dim": 128, "page_size": None}
        | {"sparse_count": None, "dtype": "fp16", "causal": False, "probs": "block"},
    ),
    "sparse_flash_attention": Workload(
        _sparse_attention,
        {"requests": 1, "rows": 1, "keys": 8192, "heads": 128, "key_heads": 1, "head_dim": 512, "page_size": 128}
        | {"sparse_count": 2048, "sparse_block_size": 1, "dtype": "bf16"},
    ),
    "w8a8_linear": Workload(_linear, {"rows": 1024, "in_features": 768, "out_features": 768, "dtype": "int8"}),
    "quantize": Workload(_quantize, {"rows": 32768, "width": 128, "dtype": "bf16"}),
    "set_rows": Workload(_set_rows, {"rows": 4096, "width": 576, "dtype": "bf16", "rows_dtype": "fp32"}),
    "uniform_causal_attention": Workload(_running_mean, {"beams": 8, "width": 512, "dtype": "fp32"}),
}
