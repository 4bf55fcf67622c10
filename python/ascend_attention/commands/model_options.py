"""What the commands that run a language model share: its options, its tokenizer, and users' text."""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ascend_attention import extras
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT
from ascend_attention.nn.llama import LlamaForCausalLM
from ascend_attention.nn.llama_checkpoint import find_folder

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Loaded(NamedTuple):
    model: LlamaForCausalLM
    tokenizer: Any
    folder: Path


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a Llama's folder, or its name on the hub (default: %(default)s)"
    )


def load(name_or_folder: str, attention: str = "float", sparse_count: int = DEFAULT_SPARSE_COUNT) -> Loaded:
    """The model, and the tokenizer that lies beside it."""
    transformers = extras.require("transformers")
    if not sys.stderr.isatty():
        extras.require("huggingface_hub.utils").disable_progress_bars()
    folder = find_folder(name_or_folder)
    model = LlamaForCausalLM.from_pretrained(folder, attention, sparse_count)
    if not any((folder / name).is_file() for name in ("tokenizer.json", "tokenizer.model", "vocab.json")):
        raise FileNotFoundError(f"{folder} has no tokenizer.json, tokenizer.model or vocab.json")
    try:
        # With a config, it does not read config.json again.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, config=transformers.LlamaConfig(), trust_remote_code=False
        )
    except Exception as error:  # The tokenizers library raises plain Exceptions.
        raise ValueError(f"the tokenizer in {folder} does not load: {error}") from error
    return Loaded(model, tokenizer, folder)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8-sig", help="of the file, such as utf-16 (default: UTF-8)")


def read_text(name: str, encoding: str = "utf-8-sig") -> str:
    """A text file with any line ends, or standard input for "-"."""
    hint = "name its encoding with --encoding, such as utf-16 or cp1252"
    try:
        with open(0 if name == "-" else Path(name).expanduser(), encoding=encoding, closefd=name != "-") as file:
            text = file.read()
    except LookupError:
        raise ValueError(f"--encoding is {encoding!r}; allowed: a text encoding, such as utf-16") from None
    except UnicodeError as error:
        raise ValueError(f"{name} is not text in this encoding ({error}); {hint}") from None
    if "\0" in text:
        raise ValueError(f"{name} holds NUL characters; if it is text, {hint}")
    return text
