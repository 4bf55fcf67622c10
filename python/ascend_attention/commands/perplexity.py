"""`ascend-attention perplexity`: what each attention mode costs a model on given texts."""

import argparse
import math
from functools import partial

import torch

from ascend_attention.bench.harness import Column, Row, Table
from ascend_attention.commands import model_options
from ascend_attention.commands.options import positive
from ascend_attention.commands.text import Text, TextFile
from ascend_attention.nn.attention_modes import MODES, AttentionMode
from ascend_attention.nn.llama import LlamaForCausalLM, pretrained
from ascend_attention_tools.terminal import printable

_ROWS_AT_ONCE = 512  # Bounds the memory of the logits.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="file", help="a text, or - for standard input")
    model_options.add_encoding(parser)
    model_options.add_model(parser)
    parser.add_argument("--attention", choices=MODES, action="append", help="a mode to set beside float (default: all)")
    parser.add_argument(
        "--sparse-count", type=positive, default=512, help="keys that a token reads in the sparse modes (default: 512)"
    )
    parser.add_argument("--tokens", type=positive, default=2048, help="read from each text's start (default: 2048)")


def perplexity(model: LlamaForCausalLM, ids: torch.Tensor) -> float:
    """Of each of the tokens [S] but the first, given those before it."""
    loss, keys, values = 0.0, None, None
    for start in range(0, len(ids) - 1, _ROWS_AT_ONCE):
        targets = ids[start + 1 : start + 1 + _ROWS_AT_ONCE]
        logits, keys, values = model(ids[start : start + len(targets)], keys, values)
        loss += float(torch.nn.functional.cross_entropy(logits[0].float(), targets, reduction="sum"))
    return math.exp(loss / (len(ids) - 1))


def _first_tokens(name: str, text: Text, found: pretrained.Found, count: int) -> list[int]:
    limit = found.context
    tokens = text.first_tokens(partial(found.tokenizer.encode, verbose=False), min(count, limit + 1))
    if not 2 <= len(ids := tokens.ids[:count]) <= limit:
        amount = tokens.amount(limit) if len(ids) > limit else f"{len(ids)} tokens"
        raise ValueError(f"{name} gives {amount}; allowed: 2 to {limit}, the model's context")
    return ids


def run(args: argparse.Namespace) -> int:
    modes = [AttentionMode(name, args.sparse_count) for name in dict.fromkeys(["float", *(args.attention or MODES)])]
    texts = {name: TextFile(name, args.encoding) for name in dict.fromkeys(args.files)}
    found = pretrained.find(args.model)
    tokens = {name: _first_tokens(name, texts.pop(name), found, args.tokens) for name in list(texts)}
    model = found.load(modes[-1].name, args.sparse_count).model

    rows: list[Row] = []
    for name, ids in tokens.items():
        row: Row = {"text": printable(name), "tokens": len(ids)}
        for mode in modes:
            model.decoder.set_attention(mode.name, mode.sparse_count)
            value = perplexity(model, torch.tensor(ids))
            row[mode.name] = f"{value:.3f} ({value / float(row['float']) - 1:+.2%})" if "float" in row else value
        rows.append(row)
    columns = [Column("text", "Text"), Column("tokens", "Tokens"), Column("float", "float", "{:.3f}")]
    columns += [Column(mode.name, mode.name) for mode in modes[1:]]
    title = f"Perplexity of {printable(args.model)}, with a sparse count of {args.sparse_count}"
    print(Table("perplexity", title, columns, rows).render())
    return 0
