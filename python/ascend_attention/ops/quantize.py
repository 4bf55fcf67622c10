"""Symmetric int8 quantisation of each row."""

from typing import NamedTuple

import torch

from ascend_attention.ops import registration
from ascend_attention.ops.registration import Call
from ascend_attention.runtime import package
from ascend_attention.runtime.operator import Operator


class Quantized(NamedTuple):
    values: torch.Tensor
    scale: torch.Tensor


def _operator() -> Operator:
    return package.operator("RowQuantize", "row_quantize")


def _call(x: torch.Tensor) -> Call:
    return Call([x], {})


def _fake(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x.new_empty(x.shape, dtype=torch.int8), x.new_empty(x.shape[:-1], dtype=torch.float32)


_quantize = registration.define("quantize", _operator, _call, _fake)


def quantize(x: torch.Tensor) -> Quantized:
    """Quantise along the last axis: scale = absmax / 127, and x / scale rounded to nearest, ties to even.

    Args:
        x: [..., D], fp32, fp16 or bf16.

    Returns:
        int8 values [..., D] and their fp32 scale [...]. A row of zeros has scale 0.

    Example:
        key, key_scale = aa.quantize(torch.randn(1, 1024, 8, 128))
    """
    return Quantized(*_quantize(x))
