"""The `ascend-attention` command."""

import argparse
import sys
from collections.abc import Sequence

import ascend_attention as aa
from ascend_attention import bench
from ascend_attention.commands import demo, profile

_COMMANDS = {
    "demo": (demo, "run the indexer and int8 attention on the CPU and on the simulator, and check both"),
    "bench": (bench, "measure the CPU kernels beside plain PyTorch"),
    "profile": (profile, "model an operator's time on a chip, and name its bottleneck"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ascend-attention", description=aa.__doc__)
    parser.add_argument("--version", action="version", version=aa.__version__)
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
