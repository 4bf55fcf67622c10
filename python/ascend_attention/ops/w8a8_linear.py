"""A linear layer with int8 weights and activations."""

import torch

from ascend_attention import arguments
from ascend_attention._torch.registration import torch_operator
from ascend_attention.arguments import Scale


@torch_operator("w8a8_linear", "W8a8Linear")
def _w8a8_linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    alphas: torch.Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    out_dtype: torch.dtype = torch.int8,
    x_scale: torch.Tensor | None = None,
) -> torch.Tensor:
    return x.new_empty((*x.shape[:-1], *weight.shape[:1]), dtype=out_dtype)


def w8a8_linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    alpha: Scale,
    beta: Scale = 1.0,
    out_dtype: torch.dtype = torch.int8,
    x_scale: torch.Tensor | None = None,
) -> torch.Tensor:
    """float32(x @ weight.T) * alpha * x_scale + float32(bias) * beta, with an exact int32 product.

    Args:
        x: int8 [..., in].
        weight: int8 [out, in].
        bias: int8 or fp32 [out]. Or int32 [out], which is added to the product before it is scaled.
        alpha: a float, or fp32 [out].
        beta: a float.
        out_dtype: int8, which rounds halves away from zero and saturates; or fp16, bf16 or fp32.
        x_scale: fp32 [...], a scale for each row of x, as `quantize` returns.

    Returns:
        [..., out].

    Example:
        weight, weight_scale = aa.quantize(torch.randn(256, 64))
        x, x_scale = aa.quantize(torch.randn(10, 64))
        y = aa.w8a8_linear(x, weight, alpha=weight_scale, x_scale=x_scale, out_dtype=torch.float16)
    """
    alphas, uniform_alpha = arguments.tensor_or_real("alpha", alpha)
    if alphas is not None:
        arguments.require_tensors(x=x, alpha=alphas)  # The operator would call it alphas.
    y: torch.Tensor = _w8a8_linear(
        x=x,
        weight=weight,
        bias=bias,
        alphas=alphas,
        alpha=uniform_alpha,
        beta=beta,
        out_dtype=out_dtype,
        x_scale=x_scale,
    )
    return y
