"""A Llama from a folder or the hub, with the tokenizer that lies beside it."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from ascend_attention import extras
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT
from ascend_attention.nn.llama import LlamaForCausalLM
from ascend_attention.nn.llama.checkpoint import find_folder
from ascend_attention.nn.llama.config import LlamaConfig

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Loaded(NamedTuple):
    model: LlamaForCausalLM
    tokenizer: Any
    folder: Path


class Found(NamedTuple):
    folder: Path
    tokenizer: Any
    context: int

    def load(self, attention: str, sparse_count: int) -> Loaded:
        return Loaded(
            LlamaForCausalLM.from_pretrained(self.folder, attention, sparse_count), self.tokenizer, self.folder
        )


def find(name_or_folder: str) -> Found:
    """All but the weights, which take longest."""
    transformers = extras.require("transformers")
    if not sys.stderr.isatty():
        extras.require("huggingface_hub.utils").disable_progress_bars()
    folder = find_folder(name_or_folder)
    context = LlamaConfig.of(folder).max_position_embeddings
    if not any((folder / name).is_file() for name in ("tokenizer.json", "tokenizer.model", "vocab.json")):
        raise FileNotFoundError(f"{folder} has no tokenizer.json, tokenizer.model or vocab.json")
    try:
        # With a config, it does not read config.json again.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, config=transformers.LlamaConfig(), trust_remote_code=False
        )
    except Exception as error:  # The tokenizers library raises plain Exceptions.
        raise ValueError(f"the tokenizer in {folder} does not load: {error}") from error
    return Found(folder, tokenizer, context)


def load(name_or_folder: str, attention: str = "float", sparse_count: int = DEFAULT_SPARSE_COUNT) -> Loaded:
    """The model, and the tokenizer that lies beside it."""
    return find(name_or_folder).load(attention, sparse_count)
