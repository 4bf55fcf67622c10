"""Layers built from the operators."""

from ascend_attention.nn.linear import W8A8B8O8Linear, W8A8BFP32OFP32Linear
from ascend_attention.nn.opt_attention import Int8OPTAttention, OPTAttentionOutput

__all__ = ["Int8OPTAttention", "OPTAttentionOutput", "W8A8B8O8Linear", "W8A8BFP32OFP32Linear"]
