"""A tiny random DeepSeek-V4 with a layer of each kind: in transformers, and in vLLM on the simulated card."""

import json
from collections import defaultdict

import torch
import vllm
from safetensors.torch import save_file

from support.tiny_models import stock_model
from support.vllm_engine import is_950, load_plugins

RATIOS, K, HIDDEN, STEP, LONGEST = [0, 4, 128], 16, 128, 96, 512
SIZES = {
    "vocab_size": 96,
    "hidden_size": HIDDEN,
    "num_hidden_layers": len(RATIOS),
    "compress_ratios": RATIOS,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
    "head_dim": 512,
    "qk_rope_head_dim": 64,
    "q_lora_rank": 128,
    "o_lora_rank": 128,
    "o_groups": 2,
    "sliding_window": 128,
    "index_n_heads": 8,
    "index_head_dim": 128,
    "index_topk": K,
    "intermediate_size": 64,
    "moe_intermediate_size": 64,
    "hc_mult": 4,
    "hc_sinkhorn_iters": 3,
    "hc_eps": 1e-6,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10000.0,
    "compress_rope_theta": 160000.0,
    "max_position_embeddings": LONGEST,
}
# From transformers' names to vLLM's, in this order.
NAMES = {
    "compressor.indexer.scorer.": "indexer.",
    "compressor.indexer.q_b_proj": "indexer.wq_b",
    "compressor.indexer.": "indexer.compressor.",
    "compressor.kv_norm": "compressor.norm",
    "compressor.gate_proj": "compressor.wgate",
    "position_bias": "ape",
    "kv_proj": "wkv",
    "q_a_proj": "wq_a",
    "q_a_norm": "q_norm",
    "q_b_proj": "wq_b",
    "o_a_proj": "wo_a",
    "o_b_proj": "wo_b",
    "sinks": "attn_sink",
    "attn_hc.": "hc_attn_",
    "ffn_hc.": "hc_ffn_",
    "hc_head.hc_": "hc_head_",
}
# What a checkpoint for the 950 holds in fp8.
IN_FP8 = tuple(f"{each}.weight" for each in ("wq_a", "wq_b", "self_attn.wkv", "wo_a", "wo_b"))


class SharedExpertAlone(torch.nn.Module):
    def __init__(self, block):
        super().__init__()
        self.shared_experts = block.shared_experts

    def forward(self, hidden, input_ids):
        return self.shared_experts(hidden)


def vllm_name(name):
    for stock, vllms in NAMES.items():
        name = name.replace(stock, vllms)
    return name.replace("shared_experts.", "")


def _stock_model():
    model = stock_model("deepseek_v4", **SIZES, n_routed_experts=8, initializer_range=0.08, attn_implementation="eager")
    for layer in model.model.layers:
        layer.mlp = SharedExpertAlone(layer.mlp)
    for name, parameter in model.requires_grad_(False).named_parameters():
        if name.endswith(("position_bias", "sinks")):
            parameter.normal_(2)
    model.model.embed_tokens.weight.normal_()[:, 3] *= 6  # An outlier channel.
    return model


def _save(model, folder):
    """`model` gets the rounding of the saved weights too."""
    tensors = {}
    for stock_name, weight in model.named_parameters():
        tensors[name := vllm_name(stock_name)] = weight.copy_(weight.bfloat16()).bfloat16()
        if is_950() and name.endswith(IN_FP8):
            blocks = weight.view(len(weight) // 128, 128, -1, 128)
            scales = 2.0 ** torch.randint(-9, -6, (len(blocks), 1, blocks.shape[2], 1))
            values = (blocks / scales).to(torch.float8_e4m3fn)
            blocks.copy_(values.float() * scales)
            tensors |= {name: values.view_as(weight), f"{name}_scale": scales[:, 0, :, 0].contiguous()}
    save_file(tensors, folder / "model.safetensors")
    yarn = {"factor": 1, "beta_fast": 32, "beta_slow": 1, "original_max_position_embeddings": LONGEST}
    config = SIZES | {
        "architectures": ["DeepseekV4ForCausalLM"],
        "model_type": "deepseek_v4",
        "torch_dtype": "bfloat16",
        "rope_scaling": {"type": "yarn", **yarn},
        "n_routed_experts": 0,
        "n_shared_experts": 1,
        "swiglu_limit": model.config.swiglu_limit,
        "use_index_cache": True,  # The backend then leaves its picks in a buffer.
    }
    if is_950():
        config["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    (folder / "config.json").write_text(json.dumps(config))


def _leave_out_the_routed_experts():
    """They need fused operators that the simulated card lacks."""
    from vllm_ascend.models import deepseek_v4

    class SharedExpert:
        def __new__(cls, config, prefix, **_):
            sizes = config.hidden_size, config.moe_intermediate_size
            return deepseek_v4.DeepseekV2MLP(*sizes, "silu", config.swiglu_limit, prefix=prefix)

    deepseek_v4.DeepseekV4MoE = SharedExpert
    # Given by name, the class would be inspected in a process of its own, which is slow.
    vllm.ModelRegistry.register_model("DeepseekV4ForCausalLM", deepseek_v4.AscendDeepseekV4ForCausalLM)


class Recording:
    """Each attention layer's input, output and picks. They are copied on the card, so that graphs repeat the copies."""

    def __init__(self):
        from vllm_ascend.attention.dsa_v1 import AscendDSAImpl

        self._step, self._rows, forward = {}, defaultdict(list), AscendDSAImpl.forward
        self.kinds_of_step = set()

        def forward_and_copy(impl, layer_name, hidden, *others):
            output, ratio = forward(impl, layer_name, hidden, *others), impl.compress_ratio
            if ratio not in self._step:
                self._step[ratio] = torch.zeros(STEP, 2 * HIDDEN + K, device="npu")
            parts = hidden, output, impl.topk_indices_buffer[: len(hidden)]
            self._step[ratio][: len(hidden)] = torch.cat([each.float() for each in parts], -1)
            return output

        AscendDSAImpl.forward = forward_and_copy

    def follow(self, runner):
        execute = runner.execute_model

        def execute_and_keep(scheduled, *others):
            result, counts = execute(scheduled, *others), scheduled.num_scheduled_tokens
            if counts:
                self.kinds_of_step.add(frozenset("decode" if each == 1 else "prefill" for each in counts.values()))
                requests = runner.input_batch.req_ids
                rows = torch.stack([self._step[ratio].cpu() for ratio in RATIOS])[:, : sum(counts.values())]
                for request, own in zip(requests, rows.split([counts[each] for each in requests], 1), strict=True):
                    self._rows[request.partition("-")[0]].append(own)
            return result

        runner.execute_model = execute_and_keep

    def of(self, request):
        """Inputs, outputs and picks, each [layers, tokens, ...]."""
        return torch.cat(self._rows[request], 1).split([HIDDEN, HIDDEN, K], -1)


def start(folder, **options):
    """Gives transformers' model on the CPU, vLLM's on the card, and the recording of that."""
    model = _stock_model()
    _save(model, folder)
    load_plugins()
    _leave_out_the_routed_experts()
    recording = Recording()
    sizes = {"max_model_len": LONGEST, "max_num_seqs": 4, "max_num_batched_tokens": STEP}
    llm = vllm.LLM(str(folder), skip_tokenizer_init=True, kv_cache_memory_bytes=1 << 27, **sizes, **options)
    recording.follow(llm.llm_engine.model_executor.driver_worker.worker.model_runner)
    return model, llm, recording
