"""The real vLLM and vllm-ascend with a tiny random model, for a process on the simulated card."""

import torch
import vllm
from vllm.plugins import load_general_plugins

from support.tiny_models import stock_model

PAGE, PAGES, LONGEST = 128, 96, 2560
SIZES = {
    "hidden_size": 128,
    "first_k_dense_replace": 2,
    "num_key_value_heads": 4,
    "q_lora_rank": 64,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 32,
    "qk_rope_head_dim": 64,
    "v_head_dim": 32,
    "index_n_heads": 8,
    "index_head_dim": 128,
    "index_topk": 2048,
    "max_position_embeddings": LONGEST,
    "initializer_range": 0.1,
}


def compute_slot_mapping(table, requests, starts, positions):
    """In place of vllm-ascend's one Triton kernel on the way to a token."""
    rows = torch.arange(len(positions), device="npu", dtype=starts.dtype)
    owners = torch.searchsorted(starts[1 : requests + 1], rows, right=True)
    pages = table.block_table.gpu[owners, positions // table.block_size]
    table.slot_mapping.gpu.fill_(-1)[: len(positions)] = pages * table.block_size + positions % table.block_size


def start(folder, kind, **options):
    """Gives transformers' model on the CPU, and vLLM's on the card."""
    model = stock_model(kind, **SIZES).bfloat16()
    model.save_pretrained(folder)
    load_general_plugins()
    from vllm_ascend.worker.block_table import BlockTable

    BlockTable.compute_slot_mapping = compute_slot_mapping
    sizes = {"max_model_len": LONGEST, "max_num_seqs": 4, "max_num_batched_tokens": 32}
    memory = {"num_gpu_blocks_override": PAGES, "kv_cache_memory_bytes": 1 << 26}
    return model, vllm.LLM(str(folder), skip_tokenizer_init=True, **sizes, **memory, **options)
