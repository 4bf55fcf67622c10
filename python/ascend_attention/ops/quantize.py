"""Symmetric quantisation of each row to 8 bits."""

from typing import NamedTuple

import torch

from ascend_attention._torch.registration import torch_operator


class Quantized(NamedTuple):
    values: torch.Tensor
    scale: torch.Tensor


@torch_operator("quantize", "RowQuantize", out_dtypes=(torch.int8, torch.float8_e4m3fn))
def _quantize(x: torch.Tensor, dtype: torch.dtype = torch.int8) -> tuple[torch.Tensor, torch.Tensor]:
    return x.new_empty(x.shape, dtype=dtype), x.new_empty(x.shape[:-1], dtype=torch.float32)


def quantize(x: torch.Tensor, dtype: torch.dtype = torch.int8) -> Quantized:
    """Quantise along the last axis: scale = absmax / 127, or / 448 for fp8, and x / scale rounded to nearest even.

    Args:
        x: [..., D], fp32, fp16 or bf16.
        dtype: int8, or float8_e4m3fn on the CPU and the 950.

    Returns:
        The values [..., D] and their fp32 scale [...]. A row of zeros has scale 0.

    Example:
        key, key_scale = aa.quantize(torch.randn(1, 1024, 8, 128))
    """
    return Quantized(*_quantize(x=x, dtype=dtype))
