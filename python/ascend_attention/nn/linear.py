"""SmoothQuant's linear layers. Buffers have its names: `a` is alpha and `b` is beta."""

import torch

from ascend_attention.nn.quantized import QuantizedModule, positive_scale, positive_size, scale_for, to_int8
from ascend_attention.ops.w8a8_linear import w8a8_linear


class _W8A8Linear(QuantizedModule):
    weight: torch.Tensor
    bias: torch.Tensor
    a: torch.Tensor

    def __init__(self, in_features: int, out_features: int, alpha: float, bias_dtype: torch.dtype) -> None:
        super().__init__()
        self.in_features = positive_size("in_features", in_features)
        self.out_features = positive_size("out_features", out_features)
        self.register_buffer("weight", torch.zeros(out_features, in_features, dtype=torch.int8))
        self.register_buffer("bias", torch.zeros(out_features, dtype=bias_dtype))
        self.register_buffer("a", torch.tensor(alpha, dtype=torch.float32))

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"

    def _quantize_weight(self, weight: torch.Tensor, input_scale: float, output_scale: float) -> None:
        weight_scale = scale_for("weight", weight)
        self.weight.copy_(to_int8(weight, weight_scale))
        self.a.fill_(positive_scale("input_scale", input_scale) * weight_scale / output_scale)


class W8A8B8O8Linear(_W8A8Linear):
    """int8 [..., in] to int8 [..., out]: product * a + bias * b, rounded and saturated. The bias is int8.

    Example:
        layer = aa.nn.W8A8B8O8Linear.from_float(torch.nn.Linear(64, 32), input_scale=0.03, output_scale=0.02)
    """

    b: torch.Tensor

    def __init__(self, in_features: int, out_features: int, alpha: float = 1.0, beta: float = 1.0) -> None:
        super().__init__(in_features, out_features, alpha, torch.int8)
        self.register_buffer("b", torch.tensor(beta, dtype=torch.float32))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return w8a8_linear(x, self.weight, self.bias, alpha=self.a.item(), beta=self.b.item())

    @classmethod
    def from_float(cls, module: torch.nn.Linear, input_scale: float, output_scale: float) -> "W8A8B8O8Linear":
        """Quantise `module` for inputs and outputs in these steps."""
        layer = cls(module.in_features, module.out_features)
        output_scale = positive_scale("output_scale", output_scale)
        layer._quantize_weight(module.weight, input_scale, output_scale)
        if module.bias is not None:
            bias_scale = scale_for("bias", module.bias)
            layer.bias.copy_(to_int8(module.bias, bias_scale))
            layer.b.fill_(bias_scale / output_scale)
        return layer.to(module.weight.device)


class W8A8BFP32OFP32Linear(_W8A8Linear):
    """int8 [..., in] to fp32 [..., out]: product * a + bias. The bias is fp32.

    Example:
        layer = aa.nn.W8A8BFP32OFP32Linear.from_float(torch.nn.Linear(64, 32), input_scale=0.03)
    """

    def __init__(self, in_features: int, out_features: int, alpha: float = 1.0) -> None:
        super().__init__(in_features, out_features, alpha, torch.float32)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return w8a8_linear(x, self.weight, self.bias, alpha=self.a.item(), out_dtype=torch.float32)

    @classmethod
    def from_float(cls, module: torch.nn.Linear, input_scale: float) -> "W8A8BFP32OFP32Linear":
        """Quantise `module` for inputs in steps of `input_scale`."""
        layer = cls(module.in_features, module.out_features)
        layer._quantize_weight(module.weight, input_scale, 1.0)
        if module.bias is not None:
            layer.bias.copy_(module.bias.detach())
        return layer.to(module.weight.device)
