"""One attention layer of DeepSeek-V3.2 under `aa.hf`'s latent attention, beside the stock layer."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ascend_attention import extras, hf
from ascend_attention.bench.harness import Column, DisagreementError, Row, Settings, Table, peak_bytes, time_in_turns

ON_REQUEST = True  # It needs the models extra and 10 GB, and takes minutes.

_HEADS = 16  # What one card holds under tensor parallelism.
_CHUNK_ROUNDS = 3


def _step(model: Any, cache: Any, hidden: torch.Tensor) -> torch.Tensor:
    """The layer's output for the last rows of the context. The cache stays as it was."""
    own = copy.copy(cache)
    own.layers = [copy.copy(cache.layers[0])]
    own.layers[0].compressed_states = dict(cache.layers[0].compressed_states)
    start, rows = cache.get_seq_length(), hidden.shape[1]
    counts = torch.arange(start + rows + 1)[None]
    rope = model.rotary_emb(hidden, counts[:, start:-1])
    out: torch.Tensor = model.layers[0].self_attn(hidden, rope, counts, cache=own)[0]
    return out


def _rows(dtype: torch.dtype, context: int, chunk: int, sizes: dict[str, int], repeats: int) -> Iterator[Row]:
    transformers = extras.require("transformers")
    heads = {"num_attention_heads": _HEADS, "num_key_value_heads": _HEADS}
    small = {"num_hidden_layers": 1, "vocab_size": 16, "intermediate_size": 16}
    config = transformers.AutoConfig.for_model("deepseek_v32", **heads, **small, **sizes)
    stock = transformers.AutoModel.from_config(config, dtype=dtype).eval()
    ours = hf.enable(copy.deepcopy(stock), "latent")
    for case, rows, rounds in (("decode", 1, repeats), (f"chunk of {chunk}", chunk, min(repeats, _CHUNK_ROUNDS))):
        held, cache = context - rows, transformers.DynamicCache(config=config)
        latent, rope, keys = (torch.randn(1, 1, held, width).to(dtype) for width in (512, 64, config.index_head_dim))
        cache.update(latent, rope, 0)
        cache.update_compressed_states(keys[0], 0, torch.arange(held + 1)[None], held)
        hidden = torch.randn(1, rows, config.hidden_size).to(dtype)
        calls = {name: partial(_step, model, cache, hidden) for name, model in (("stock", stock), ("ours", ours))}
        expected = calls["stock"]().float()
        if (error := float((calls["ours"]().float() - expected).norm() / expected.norm())) > 0.05:
            raise DisagreementError(f"latent attention is {error:.1%} from the stock layer")
        seconds, peaks = time_in_turns(calls, rounds), {name: peak_bytes(call) for name, call in calls.items()}
        yield {
            "case": case,
            "dtype": str(dtype).removeprefix("torch."),
            "stock_ms": seconds["stock"] * 1e3,
            "ms": seconds["ours"] * 1e3,
            "speedup": seconds["stock"] / seconds["ours"],
            "stock_mib": peaks["stock"] / 2**20,
            "mib": peaks["ours"] / 2**20,
            "error": error,
        }


def measure(settings: Settings) -> Iterator[Table]:
    if not hasattr(extras.require("transformers").Cache, "update_compressed_states"):
        raise RuntimeError("this benchmark fills its cache as transformers 5.26 and later do")
    context, chunk = (96, 8) if settings.quick else (16384, 512)
    sizes = {"hidden_size": 64, "q_lora_rank": 32, "index_topk": 32} if settings.quick else {}
    torch.manual_seed(0)
    rows = [
        row
        for dtype in (torch.float32, torch.bfloat16)
        for row in _rows(dtype, context, chunk, sizes, settings.repeats)
    ]
    columns = [
        Column("case", "Case"),
        Column("dtype", "dtype"),
        Column("stock_ms", "Stock ms", "{:.1f}"),
        Column("ms", "Ours ms", "{:.1f}"),
        Column("speedup", "Speed-up", "{:.2f}x"),
        Column("stock_mib", "Stock MiB", "{:.0f}"),
        Column("mib", "Ours MiB", "{:.0f}"),
        Column("error", "Error", "{:.2%}"),
    ]
    yield Table("layer", f"A DeepSeek-V3.2 attention layer with {_HEADS} heads, at {context} tokens", columns, rows)
