"""One context over several devices, on `torch.distributed`: gloo for CPU tensors and HCCL for NPU tensors."""

from ascend_attention.distributed.attention import int8_attention, sparse_flash_attention
from ascend_attention.distributed.indexer import lightning_indexer, quant_lightning_indexer
from ascend_attention.distributed.shard import Shard

__all__ = ["Shard", "int8_attention", "lightning_indexer", "quant_lightning_indexer", "sparse_flash_attention"]
