"""Long-context attention operators for Ascend NPUs, with a checked simulator and a tuned CPU path."""

from importlib.metadata import version

import torch

from ascend_attention import _moved, cpu, distributed, hf, nn, reference
from ascend_attention.builder.operators import BuildError, build_operators
from ascend_attention.ops.compressor import compressor
from ascend_attention.ops.indexer_kl_loss import IndexerLossOutput, indexer_kl_loss
from ascend_attention.ops.indexer_kl_loss_grad import IndexerGradients, indexer_kl_loss_grad
from ascend_attention.ops.int8_attention import AttentionOutput, int8_attention
from ascend_attention.ops.kv_quant_sparse_flash_attention import kv_quant_sparse_flash_attention
from ascend_attention.ops.lightning_indexer import IndexerOutput, lightning_indexer
from ascend_attention.ops.quant_lightning_indexer import quant_lightning_indexer
from ascend_attention.ops.quantize import Quantized, quantize
from ascend_attention.ops.set_rows import set_rows
from ascend_attention.ops.sparse_attn_sharedkv import SharedKVOutput, sparse_attn_sharedkv
from ascend_attention.ops.sparse_attn_sharedkv_grad import SharedKVGrads, sparse_attn_sharedkv_grad
from ascend_attention.ops.sparse_flash_attention import SparseAttentionOutput, sparse_flash_attention
from ascend_attention.ops.sparse_flash_attention_grad import SparseAttentionGrads, sparse_flash_attention_grad
from ascend_attention.ops.uniform_causal_attention import RunningMean, uniform_causal_attention
from ascend_attention.ops.w8a8_linear import w8a8_linear
from ascend_attention.picks import expand_picks
from ascend_attention.runtime.interface import SimulatorError
from ascend_attention.simulator.launch import Launch
from ascend_attention.simulator.run import Run, simulate

__version__ = version("ascend-attention")

_moved.keep_old_names()

# These hold nothing but data, so plain `torch.load` may open them.
torch.serialization.add_safe_globals(
    [
        *(AttentionOutput, IndexerOutput, Quantized, RunningMean, SharedKVOutput, SparseAttentionOutput),
        *(nn.CacheFormat, nn.CausalLMOutput, nn.DecoderOutput, nn.LlamaConfig, nn.OPTAttentionOutput, nn.PackedPast),
        *(IndexerGradients, IndexerLossOutput),
        nn.SplitPast,
        *(SharedKVGrads, SparseAttentionGrads),
        nn.llama.Generated,
    ]
)

__all__ = [
    "AttentionOutput",
    "BuildError",
    "IndexerGradients",
    "IndexerLossOutput",
    "IndexerOutput",
    "Launch",
    "Quantized",
    "Run",
    "RunningMean",
    "SharedKVGrads",
    "SharedKVOutput",
    "SimulatorError",
    "SparseAttentionGrads",
    "SparseAttentionOutput",
    "build_operators",
    "compressor",
    "cpu",
    "distributed",
    "expand_picks",
    "hf",
    "indexer_kl_loss",
    "indexer_kl_loss_grad",
    "int8_attention",
    "kv_quant_sparse_flash_attention",
    "lightning_indexer",
    "nn",
    "quant_lightning_indexer",
    "quantize",
    "reference",
    "set_rows",
    "simulate",
    "sparse_attn_sharedkv",
    "sparse_attn_sharedkv_grad",
    "sparse_flash_attention",
    "sparse_flash_attention_grad",
    "uniform_causal_attention",
    "w8a8_linear",
]
