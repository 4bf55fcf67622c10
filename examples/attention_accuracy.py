"""How far `int8_attention` is from float attention on a model's own queries, keys and values, and its perplexity.

python examples/attention_accuracy.py tests/data/texts/story.txt
"""

import argparse
import contextlib
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

import ascend_attention as aa

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
Layer = tuple[list[Tensor], float]  # Query, key and value [1, S, N, D], and the softmax scale.


def real_attention(model: Any, ids: Tensor) -> list[Layer]:
    layers: list[Layer] = []
    stock = ALL_ATTENTION_FUNCTIONS["sdpa"]

    def recording(module: Any, query: Tensor, key: Tensor, value: Tensor, *others: Any, **options: Any) -> Any:
        layers.append(([each.transpose(1, 2) for each in (query, key, value)], options["scaling"]))
        return stock(module, query, key, value, *others, **options)

    transformers.AttentionInterface.register("recording", recording)
    model.set_attn_implementation("recording")
    model(ids)
    model.set_attn_implementation("sdpa")
    return layers


def float_attention(tensors: list[Tensor], scale: float) -> Tensor:
    query, key, value = (each.double().transpose(1, 2) for each in tensors)
    attention = torch.nn.functional.scaled_dot_product_attention
    return attention(query, key, value, is_causal=True, scale=scale, enable_gqa=True).transpose(1, 2)


def head_errors(layer: Layer, simulates: bool) -> Tensor:
    """[2, N]: against float attention on the dequantised inputs, and on the model's own."""
    tensors, scale = layer
    (q, q_scale), (k, k_scale), (v, v_scale) = quantized = [aa.quantize(each) for each in tensors]
    with aa.simulate() if simulates else contextlib.nullcontext():
        out = aa.int8_attention(
            q, k, v, q_scale, k_scale, v_scale, softmax_scale=scale, causal=True, out_dtype=torch.float32
        )
    dequantized = [values * scales[..., None] for values, scales in quantized]
    expected = torch.cat([float_attention(each, scale) for each in (dequantized, tensors)])
    errors: Tensor = torch.linalg.vector_norm(out - expected, dim=(1, 3)) / torch.linalg.vector_norm(
        expected, dim=(1, 3)
    )
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", action="append", help=f"a name or a folder (default: {' and '.join(MODELS)})")
    parser.add_argument("--tokens", type=int, default=1024)
    parser.add_argument("--simulate", action="store_true", help="take the errors from the AscendC kernel")
    args = parser.parse_args()
    text = args.text.read_text(encoding="utf-8-sig")
    for name in args.model or MODELS:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        ids = torch.tensor([tokenizer.encode(text, truncation=True, max_length=args.tokens)])
        with torch.inference_mode():
            errors = torch.cat([head_errors(layer, args.simulate) for layer in real_attention(model, ids)], 1)
            print(f"{name}, {ids.shape[1]} tokens, {errors.shape[1]} heads")
            for label, each in zip(("the kernel alone", "with quantising"), errors, strict=True):
                print(f"  {label}: median {each.median():.3%}, worst {each.max():.3%}")
            in_float, in_int8 = model(ids, labels=ids).loss.exp(), aa.hf.enable(model)(ids, labels=ids).loss.exp()
        print(f"  perplexity: float {in_float:.3f}, int8 {in_int8:.3f}")


if __name__ == "__main__":
    main()
