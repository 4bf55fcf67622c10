"""The real vLLM and vllm-ascend with a tiny random model, for a process on the simulated card."""

import json
from importlib import import_module

import torch
import torch_npu
import vllm
from safetensors.torch import save_file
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
    # The table of a compressed cache is shorter, and its slots go unused.
    columns = (positions // table.block_size).clamp(max=table.block_table.gpu.shape[1] - 1)
    pages = table.block_table.gpu[owners, columns]
    table.slot_mapping.gpu.fill_(-1)[: len(positions)] = pages * table.block_size + positions % table.block_size


def is_950():
    return "950" in torch_npu.npu.get_device_name()


def load_plugins():
    if is_950():  # The published wheel is built for the 910B.
        import_module("vllm_ascend._build_info").__device_type__ = "A5"
    load_general_plugins()
    import_module("vllm_ascend.worker.block_table").BlockTable.compute_slot_mapping = compute_slot_mapping


def _save_in_mxfp8(model, folder):
    """The projections before attention, as ModelSlim writes them. `model` gets their rounding too."""
    tensors, description = dict(model.state_dict()), {}
    for name, weight in model.state_dict().items():
        description[name] = "FLOAT"
        if name.split(".")[-2] in ("q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "wq_b"):
            blocks = weight.view(len(weight), -1, 32)
            exponents = torch.randint(-9, -6, (*blocks.shape[:2], 1))
            values = (blocks / 2.0**exponents).to(torch.float8_e4m3fn)
            blocks.copy_(values.float() * 2.0**exponents)
            tensors |= {name: values.view_as(weight), f"{name}_scale": (exponents[..., 0] + 127).to(torch.uint8)}
            description[name] = "W8A8_MXFP8"
    save_file(tensors, folder / "model.safetensors")
    (folder / "quant_model_description.json").write_text(json.dumps(description))


def start(folder, kind, **options):
    """Gives transformers' model on the CPU, and vLLM's on the card."""
    model = stock_model(kind, **SIZES).bfloat16()
    model.save_pretrained(folder)
    if options.get("quantization") == "ascend":
        _save_in_mxfp8(model, folder)
    load_plugins()
    sizes = {"max_model_len": LONGEST, "max_num_seqs": 4, "max_num_batched_tokens": 32}
    memory = {"num_gpu_blocks_override": PAGES, "kv_cache_memory_bytes": 1 << 26}
    return model, vllm.LLM(str(folder), skip_tokenizer_init=True, **sizes, **memory, **options)
