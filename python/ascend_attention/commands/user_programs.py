"""Runs a user's script, or one call of a user's operator that the command line describes."""

import argparse
import json
import math
import re
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

import ascend_attention as aa
from ascend_attention.runtime.definition import Definition
from ascend_attention.samples.record import DTYPES

SCRIPT_OPTIONS = ("arguments",)
FOLDER_OPTIONS = ("input", "attribute", "type", "include")

_RANDOM = re.compile(r"(\w+):(\d+(?:x\d+)*)")
_DTYPES = DTYPES | {"int32": torch.int32, "int64": torch.int64}


def _named(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    return name, value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for an operator folder or a script of your own")
    group.add_argument(
        "--input", type=_named, action="append", metavar="NAME=TENSOR", help="such as x=fp16:8x512, or x=saved.pt"
    )
    group.add_argument("--attribute", type=_named, action="append", metavar="NAME=VALUE", help="such as scale=0.5")
    group.add_argument("--type", help="the operator, if the folder has several")
    group.add_argument("--include", type=Path, action="append", metavar="FOLDER", help="more headers")
    group.add_argument("--arguments", nargs=argparse.REMAINDER, help="all that follows goes to the script")


def run_script(script: Path, arguments: Sequence[str]) -> None:
    """As `python script` would."""
    before = sys.argv, sys.path
    sys.argv, sys.path = [str(script), *arguments], [str(script.resolve().parent), *sys.path]
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise RuntimeError(f"{script} exited with {end.code!r}") from end
    except Exception as error:
        traceback.print_exc()
        raise RuntimeError(f"{script} failed") from error
    finally:
        sys.argv, sys.path = before


def _tensor(name: str, text: str) -> Any:
    if not (match := _RANDOM.fullmatch(text)):
        try:
            return torch.load(text, map_location="cpu", weights_only=True)
        except Exception as error:  # Unpickling a file of another kind can raise anything.
            allowed = "DTYPE:SHAPE, such as fp16:8x512, or a file in which torch.save put a tensor"
            raise ValueError(f"--input {name} is {text!r}; allowed: {allowed}") from error
    if match[1] not in _DTYPES:
        raise ValueError(f"--input {name} has the dtype {match[1]}; allowed: {', '.join(_DTYPES)}")
    dtype, shape = _DTYPES[match[1]], [int(size) for size in match[2].split("x")]
    if math.prod(shape) >= 2**40:
        raise ValueError(f"--input {name} has {math.prod(shape)} elements, which do not fit in memory")
    # A wide integer is often an index or a length, for which only zero is always in range.
    if dtype in (torch.int32, torch.int64):
        return torch.zeros(shape, dtype=dtype)
    values = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    return values.to(dtype) if dtype.is_floating_point else values.mul(32).clamp(-127, 127).char().view(dtype)


def _attribute(definition: Definition, name: str, text: str) -> Any:
    if any(each.name == name and each.kind == "str" for each in definition.attributes):
        return text
    try:
        return json.loads(text.lower())
    except ValueError:
        raise ValueError(f"--attribute {name} is {text!r}; allowed: a number, true, false or [a, list]") from None


def call_operator(folder: Path, args: argparse.Namespace) -> None:
    tensors = {name: _tensor(name, text) for name, text in args.input or ()}
    operators = aa.build_operators(folder, include_dirs=args.include or ())
    chosen = next(iter(operators)) if args.type is None and len(operators) == 1 else args.type
    if chosen not in operators:
        raise ValueError(f"--type is {args.type}; allowed for {folder}: {', '.join(operators)}")
    operator = operators[chosen]
    operator(**tensors | {name: _attribute(operator.definition, name, text) for name, text in args.attribute or ()})
