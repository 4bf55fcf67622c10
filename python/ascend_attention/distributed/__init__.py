"""One context over several devices, on `torch.distributed`: gloo for CPU tensors and HCCL for NPU tensors."""

from typing import NoReturn

from ascend_attention.distributed.attention import (
    int8_attention,
    kv_quant_sparse_flash_attention,
    sparse_flash_attention,
)
from ascend_attention.distributed.indexer import lightning_indexer, quant_lightning_indexer
from ascend_attention.distributed.shard import Shard

__all__ = [
    "Shard",
    "int8_attention",
    "kv_quant_sparse_flash_attention",
    "lightning_indexer",
    "quant_lightning_indexer",
    "sparse_flash_attention",
]


def __getattr__(name: str) -> NoReturn:
    message = f"module {__name__!r} has no attribute {name!r}"
    if name in ("compressor", "sparse_attn_sharedkv"):
        message += f": aa.{name} reads neighbouring tokens, which shards keep on different ranks"
    raise AttributeError(message)
