"""Symmetric int8 quantisation of each row."""

from typing import NamedTuple

import torch

from ascend_attention._torch.registration import torch_operator


class Quantized(NamedTuple):
    values: torch.Tensor
    scale: torch.Tensor


@torch_operator("quantize", "RowQuantize")
def _quantize(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x.new_empty(x.shape, dtype=torch.int8), x.new_empty(x.shape[:-1], dtype=torch.float32)


def quantize(x: torch.Tensor) -> Quantized:
    """Quantise along the last axis: scale = absmax / 127, and x / scale rounded to nearest, ties to even.

    Args:
        x: [..., D], fp32, fp16 or bf16.

    Returns:
        int8 values [..., D] and their fp32 scale [...]. A row of zeros has scale 0.

    Example:
        key, key_scale = aa.quantize(torch.randn(1, 1024, 8, 128))
    """
    return Quantized(*_quantize(x=x))
