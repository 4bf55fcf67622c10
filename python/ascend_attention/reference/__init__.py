"""Each operator again in plain PyTorch: the specification, and the tests' oracle. It is slow and checks nothing."""

from ascend_attention.reference.attention import int8_attention
from ascend_attention.reference.attention_grad import sparse_attn_sharedkv_grad, sparse_flash_attention_grad
from ascend_attention.reference.cache import set_rows
from ascend_attention.reference.compression import compressor
from ascend_attention.reference.indexer import indexer_scores, lightning_indexer, quant_lightning_indexer
from ascend_attention.reference.indexer_loss import indexer_kl_loss, indexer_kl_loss_grad
from ascend_attention.reference.linear import quantize, w8a8_linear
from ascend_attention.reference.packed import pack_640, pack_656, unpack_640, unpack_656
from ascend_attention.reference.running_mean import uniform_causal_attention
from ascend_attention.reference.shared_kv import sparse_attn_sharedkv
from ascend_attention.reference.sparse_attention import kv_quant_sparse_flash_attention, sparse_flash_attention

__all__ = [
    "compressor",
    "indexer_kl_loss",
    "indexer_kl_loss_grad",
    "indexer_scores",
    "int8_attention",
    "kv_quant_sparse_flash_attention",
    "lightning_indexer",
    "pack_640",
    "pack_656",
    "quant_lightning_indexer",
    "quantize",
    "set_rows",
    "sparse_attn_sharedkv",
    "sparse_attn_sharedkv_grad",
    "sparse_flash_attention",
    "sparse_flash_attention_grad",
    "uniform_causal_attention",
    "unpack_640",
    "unpack_656",
    "w8a8_linear",
]
