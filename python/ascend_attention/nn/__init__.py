"""Layers built from the operators."""

from ascend_attention.nn.kv_cache import KVCache
from ascend_attention.nn.linear import W8A8B8O8Linear, W8A8BFP32OFP32Linear
from ascend_attention.nn.opt_attention import Int8OPTAttention, OPTAttentionOutput
from ascend_attention.nn.page_table import OutOfPagesError
from ascend_attention.nn.paged_cache import CacheFormat, PagedKVCache
from ascend_attention.nn.uniform_attention import UniformCausalAttention

__all__ = [
    "CacheFormat",
    "Int8OPTAttention",
    "KVCache",
    "OPTAttentionOutput",
    "OutOfPagesError",
    "PagedKVCache",
    "UniformCausalAttention",
    "W8A8B8O8Linear",
    "W8A8BFP32OFP32Linear",
]
