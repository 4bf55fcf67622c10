"""Saves the picks that a model's own attention gives its last rows, and prints how much neighbouring rows share.

python examples/attention_picks.py book.txt picks.pt --keys 8192

A row picks the keys with the largest probabilities, averaged over the heads, as an indexer is trained to. A text that
is longer than the model's context passes the earlier layers one context at a time, and the picking layer then squeezes
its positions into that context.
"""

import argparse
from pathlib import Path

import torch
import transformers
from torch import Tensor
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def picks_of(ids: Tensor, layers: list[int], rows: int, count: int) -> dict[int, Tensor]:
    """For each layer, int32 [rows, count] in rising position."""
    model = transformers.AutoModel.from_pretrained(MODEL, dtype=torch.float32)
    blocks, model.layers = model.layers, model.layers[: max(layers)]
    model.norm = torch.nn.Identity()
    context, keys = model.config.max_position_embeddings, len(ids)
    parts = [
        model(part[None], output_hidden_states=True, use_cache=False).hidden_states
        for part in torch.split(ids, context)
    ]
    positions = torch.arange(keys) * min(context / keys, 1)
    hidden = torch.arange(keys) > torch.arange(keys - rows, keys)[:, None]
    picks = {}
    for layer in layers:
        attention = blocks[layer].self_attn
        x = blocks[layer].input_layernorm(torch.cat([part[layer] for part in parts], 1))
        query, key = (
            linear(x).unflatten(-1, (-1, attention.head_dim)).transpose(1, 2)
            for linear in (attention.q_proj, attention.k_proj)
        )
        query, key = apply_rotary_pos_emb(query, key, *model.rotary_emb(x, positions[None]))
        mass = torch.zeros(rows, keys)
        for head, lines in enumerate(query[0, :, -rows:]):
            logits = lines @ key[0, head // attention.num_key_value_groups].T * attention.scaling
            mass += logits.masked_fill(hidden, -torch.inf).softmax(-1)
        picks[layer] = mass.masked_fill(hidden, -1).topk(count).indices.sort().values.int()
    return picks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--keys", type=int, default=8192)
    parser.add_argument("--rows", type=int, default=512)
    parser.add_argument("--sparse-count", type=int, default=2048)
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 4])
    options = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    ids = tokenizer(options.text.read_text(), return_tensors="pt", verbose=False).input_ids[0, : options.keys]
    if len(ids) < options.keys:
        parser.error(f"the text has {len(ids)} tokens, and --keys asks for {options.keys}")
    with torch.no_grad():
        picks = picks_of(ids, options.layers, options.rows, options.sparse_count)
    torch.save(picks, options.output)
    for layer, lists in picks.items():
        unions = {n: [len(torch.unique(part)) for part in torch.split(lists, n)] for n in (2, 4, 8, 16, 64)}
        sizes = ", ".join(f"{n} rows {sum(each) / len(each):.0f}" for n, each in unions.items())
        runs = (lists.diff() != 1).sum().item() / len(lists) + 1
        print(f"layer {layer}: a list has {runs:.0f} runs of neighbours; keys that are picked by {sizes}")


if __name__ == "__main__":
    main()
