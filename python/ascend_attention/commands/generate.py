"""`ascend-attention generate`: a Llama's greedy answer to a prompt, streamed to standard output."""

import argparse
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any

import ascend_attention as aa
from ascend_attention import extras
from ascend_attention.commands import model_options
from ascend_attention.commands.options import positive
from ascend_attention.commands.text import Text, TextFile
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, MODES, AttentionMode
from ascend_attention.nn.llama import Generated, pretrained
from ascend_attention.nn.llama.config import read_json
from ascend_attention.nn.llama.pretrained import Found, Loaded
from ascend_attention_tools.terminal import printable

_DEFAULT_SOC = "ascend910b"
_LONG_PROMPT = 512
_STAND_IN = "\N{OBJECT REPLACEMENT CHARACTER}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(usage_error=parser.error)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("prompt", nargs="?", help="the text to answer, in quotes")
    source.add_argument("--prompt", dest="named_prompt", metavar="TEXT", help="the same")
    source.add_argument("--file", "--prompt-file", help="a file that holds it, or - for standard input")
    model_options.add_encoding(parser)
    model_options.add_model(parser)
    parser.add_argument(
        "--attention", choices=MODES, default="int8", help="how keys are cached and read (default: %(default)s)"
    )
    parser.add_argument(
        "--sparse-count",
        type=positive,
        default=DEFAULT_SPARSE_COUNT,
        help="keys that a token reads in the sparse modes (default: %(default)s)",
    )
    parser.add_argument(
        "--max-new-tokens", type=positive, default=128, help="the longest answer (default: %(default)s)"
    )
    parser.add_argument("--raw", action="store_true", help="continue the text, without the model's chat template")
    parser.add_argument(
        "--simulate",
        nargs="?",
        const=_DEFAULT_SOC,
        metavar="SOC",
        help="run the AscendC kernels on a simulated chip (default: %(const)s); slow, so keep the prompt short",
    )


def _find_prompt(args: argparse.Namespace) -> None:
    """In `generate --simulate Hello`, argparse takes the prompt for the chip."""
    if args.prompt is args.named_prompt is args.file is None:
        if args.simulate is None or re.fullmatch(r"ascend\d[\w-]*", args.simulate, re.IGNORECASE):
            args.usage_error("give a prompt, or --file")
        args.prompt, args.simulate = args.simulate, _DEFAULT_SOC


def _prompt(args: argparse.Namespace) -> Text:
    if args.file is not None:
        text: Text = TextFile(args.file, args.encoding)
    else:
        try:
            text = Text(os.fsencode(args.named_prompt if args.prompt is None else args.prompt).decode())
        except UnicodeError as error:
            raise ValueError(f"the prompt is not UTF-8: {error}") from None
    while not text.start.strip():
        if not text.read_more():
            raise ValueError("the prompt is empty")
    return text


def _chat(tokenizer: Any, text: str) -> list[int]:
    """The text as a user's turn. If it spells a token such as the end of a turn, that stays text."""
    spells_a_token = any(token in text for token in tokenizer.all_special_tokens)
    turn = {"role": "user", "content": _STAND_IN if spells_a_token else text}
    try:
        chat = tokenizer.apply_chat_template([turn], add_generation_prompt=True, tokenize=False)
    except extras.require("jinja2").TemplateError as error:
        raise ValueError(f"the model's chat template fails: {error}; --raw does without it") from None
    encode: Callable[..., list[int]] = partial(tokenizer.encode, add_special_tokens=False, verbose=False)
    if not spells_a_token:
        return encode(chat)
    before, _, after = chat.partition(_STAND_IN)
    return encode(before) + encode(text, split_special_tokens=True) + encode(after)


def _encode(found: Found, text: Text, raw: bool) -> list[int]:
    def encode(start: str) -> list[int]:
        is_chat = not raw and found.tokenizer.chat_template is not None
        return _chat(found.tokenizer, start.rstrip()) if is_chat else found.tokenizer.encode(start, verbose=False)

    tokens = text.first_tokens(encode, found.context + 1)
    if len(tokens.ids) > (limit := found.context):
        raise ValueError(f"the prompt has {tokens.amount(limit)}; allowed: up to {limit}, the model's context")
    return tokens.ids


def _end_tokens(loaded: Loaded) -> list[object]:
    ends = [loaded.tokenizer.eos_token_id]
    for name in ("config.json", "generation_config.json"):
        if (path := loaded.folder / name).is_file():
            listed = read_json(path).get("eos_token_id")
            ends += listed if isinstance(listed, list) else [listed]
    return ends


def _write_answer(loaded: Loaded, prompt: list[int], steps: Iterator[Generated]) -> list[Generated]:
    """Print each token as soon as its characters are whole, and return the steps taken."""
    ends, taken = _end_tokens(loaded), []
    # A token's text depends on the one before it, as for a leading space.
    ids = prompt[-1:]
    written = len(loaded.tokenizer.decode(ids, skip_special_tokens=True))

    def write(final: bool) -> None:
        nonlocal written
        text = loaded.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        whole = text if final else text.rstrip("\N{REPLACEMENT CHARACTER}")
        shown = printable(whole[written:]).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
        print(shown, end="\n" if final else "", flush=True)
        written = max(written, len(whole))

    try:
        for step in steps:
            taken.append(step)
            if (token := int(step.tokens)) in ends:
                break
            ids.append(token)
            write(final=False)
    finally:
        write(final=True)
    return taken


def _answer(args: argparse.Namespace, text: Text) -> list[str]:
    """Returns the lines of the summary."""
    found = pretrained.find(args.model)
    prompt = _encode(found, text, args.raw)
    loaded = found.load(args.attention, args.sparse_count)
    room = found.context - len(prompt) + 1
    quiet = len(prompt) <= _LONG_PROMPT
    start = time.perf_counter()
    with extras.require("tqdm").tqdm(total=len(prompt), desc="Prompt", unit="token", leave=False, disable=quiet) as bar:
        steps = islice(loaded.model.stream(prompt, progress=bar.update), min(args.max_new_tokens, room))
        first = next(steps)
    prompt_read = time.perf_counter()
    taken = _write_answer(loaded, prompt, chain([first], steps))
    # The first token came with the prompt.
    later, seconds = len(taken) - 1, time.perf_counter() - prompt_read
    lines = [
        f"Prompt: {len(prompt)} tokens, {len(prompt) / (prompt_read - start):.1f} tokens/s",
        f"Answer: {len(taken)} tokens" + (f", {later / seconds:.1f} tokens/s" if later else ""),
        f"Cache: {taken[-1].cache_bytes / 2**20:.2f} MiB for {len(prompt) + later} tokens, {args.attention} attention",
    ]
    return lines + ["The model's context is full."] * (len(taken) == room)


def _launch_summary(simulation: aa.Run) -> list[str]:
    counts = Counter(launch.operator for launch in simulation.launches)
    modelled = sum(launch.time_us for launch in simulation.launches)
    return [
        f"Simulated {simulation.soc}: " + ", ".join(f"{count} x {name}" for name, count in counts.items()),
        f"These kernels take {modelled / 1e3:.2f} ms, modelled. The rates above are the simulator's, not a card's.",
    ]


def run(args: argparse.Namespace) -> int:
    _find_prompt(args)
    try:
        AttentionMode(args.attention, args.sparse_count)
        text = _prompt(args)
        with nullcontext() if args.simulate is None else aa.simulate(args.simulate) as simulation:
            lines = _answer(args, text)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    print("", *lines, *([] if simulation is None else _launch_summary(simulation)), sep="\n", file=sys.stderr)
    return 0
