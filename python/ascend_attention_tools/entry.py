"""The `ascend-attention` command. It imports a command's module only to run it, since most of them need torch."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import metadata
from types import ModuleType

from ascend_attention_tools.terminal import printable

AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"

_COMMANDS = {
    "demo": (
        "ascend_attention.commands.demo",
        "run the indexer and int8 attention on the CPU and on the simulator, and check both",
    ),
    "bench": (
        "ascend_attention.commands.bench",
        "measure the CPU kernels beside plain PyTorch, or a card's beside the vendor's",
    ),
    "profile": (
        "ascend_attention.commands.profile",
        "model an operator or a script on a chip, and show where time goes",
    ),
    "generate": ("ascend_attention.commands.generate", "answer a prompt with a Llama that runs on these operators"),
    "perplexity": ("ascend_attention.commands.perplexity", "measure what int8 and sparse attention cost a Llama"),
    "simulate": ("ascend_attention_tools.simulate", "run a torch_npu script on a simulated card"),
    "doctor": ("ascend_attention_tools.doctor", "report what a card needs, and what is missing"),
}


def _load(module: str) -> ModuleType:
    """Without CANN, an installed torch_npu makes `import torch` fail. A command that wants it imports it itself."""
    before = os.environ.get(AUTOLOAD)
    os.environ[AUTOLOAD] = "0"
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        raise RuntimeError(f"{error}; `ascend-attention doctor` says what is missing") from error
    finally:
        del os.environ[AUTOLOAD]
        os.environ.update({} if before is None else {AUTOLOAD: before})


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    package = metadata("ascend-attention")
    parser = argparse.ArgumentParser(prog="ascend-attention", description=package["Summary"])
    parser.add_argument("--version", action="version", version=package["Version"])
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, (module_name, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = _load(module_name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args, unknown = parser.parse_known_args(argv)
    if "run" not in args:
        parser.error("the command comes first")
    if unknown:  # argparse would show the top level's usage, which lacks the command's options.
        commands.choices[argv[0]].error(printable(f"unrecognized arguments: {' '.join(unknown)}"))
    return args


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        return int(args.run(args))
    except (ValueError, OSError, MemoryError, RuntimeError, ImportError) as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
