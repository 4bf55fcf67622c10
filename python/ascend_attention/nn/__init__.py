"""Layers built from the operators."""

from ascend_attention.nn.attention_modes import prepare_decoder_attention_mask
from ascend_attention.nn.caches.attention_past import PackedPast, SplitPast
from ascend_attention.nn.caches.kv_cache import KVCache
from ascend_attention.nn.caches.page_table import OutOfPagesError
from ascend_attention.nn.caches.paged_cache import CacheFormat, PagedKVCache
from ascend_attention.nn.linear import W8A8B8O8Linear, W8A8BFP32OFP32Linear
from ascend_attention.nn.llama import CausalLMOutput, LlamaForCausalLM
from ascend_attention.nn.llama.config import LlamaConfig
from ascend_attention.nn.llama.decoder import DecoderOutput, LlamaDecoder
from ascend_attention.nn.opt_attention import Int8OPTAttention, OPTAttentionOutput
from ascend_attention.nn.uniform_attention import UniformCausalAttention

__all__ = [
    "CacheFormat",
    "CausalLMOutput",
    "DecoderOutput",
    "Int8OPTAttention",
    "KVCache",
    "LlamaConfig",
    "LlamaDecoder",
    "LlamaForCausalLM",
    "OPTAttentionOutput",
    "OutOfPagesError",
    "PackedPast",
    "PagedKVCache",
    "SplitPast",
    "UniformCausalAttention",
    "W8A8B8O8Linear",
    "W8A8BFP32OFP32Linear",
    "prepare_decoder_attention_mask",
]
