import torch


def to_output(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Floating types round to nearest even; int8 rounds halves away from zero and saturates."""
    if dtype != torch.int8:
        return x.to(dtype)
    return (x.double() + 0.5 * x.sign()).trunc().clamp(-128, 127).to(dtype)


def quantize(x: torch.Tensor, dtype: torch.dtype = torch.int8) -> tuple[torch.Tensor, torch.Tensor]:
    """See `ascend_attention.quantize`."""
    x = x.float()
    scale = torch.nn.functional.pad(x.abs(), (0, 1)).amax(-1) / (127 if dtype == torch.int8 else 448)
    y = x / scale.clamp(min=torch.finfo(torch.float32).tiny)[..., None]
    return (y.round() if dtype == torch.int8 else y).to(dtype), scale


def w8a8_linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    alpha: torch.Tensor | float,
    beta: torch.Tensor | float = 1.0,
    out_dtype: torch.dtype = torch.int8,
    x_scale: torch.Tensor | None = None,
) -> torch.Tensor:
    """See `ascend_attention.w8a8_linear`."""
    y = (x.double() @ weight.double().T).float()
    if bias is not None and bias.dtype == torch.int32:
        y, bias = y + bias.float(), None
    y = y * alpha if x_scale is None else y * alpha * x_scale[..., None]
    return to_output(y if bias is None else y + bias.float() * beta, out_dtype)
