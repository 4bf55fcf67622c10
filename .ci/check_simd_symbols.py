"""Checks that no function built for a SIMD level can be reached on a CPU that lacks that level.

The linker keeps one copy of a weak function, and any copy will do for it. So an object that is built with a level's
instructions may share a weak function only with objects that are built with all of those instructions.

Usage: check_simd_symbols.py compile_commands.json [folder]. With a folder, only the sources under it need be built.
"""

import json
import shlex
import subprocess
import sys
from itertools import permutations
from pathlib import Path
from typing import NamedTuple


class Object(NamedTuple):
    source: str
    instruction_sets: set[str]
    weak_functions: set[str]
    symbols: set[str]  # Defined or used.
    runs_when_loaded: bool


def read(entry: dict[str, str]) -> Object:
    command = shlex.split(entry["command"])
    path = Path(entry["directory"], command[command.index("-o") + 1])
    listing = subprocess.check_output(["nm", "--demangle", path], text=True)
    symbols = [line[17:].split(" ", 1) for line in listing.splitlines()]
    return Object(
        entry["file"],
        {flag for flag in command if flag.startswith("-m")},
        {name for kind, name in symbols if kind == "W"},
        {name for kind, name in symbols if kind in "WwTU"},
        any(name.startswith("_GLOBAL__sub_I") for _, name in symbols),
    )


def problems(objects: list[Object]) -> list[str]:
    everywhere = set.intersection(*(each.instruction_sets for each in objects))
    found = [
        f"{each.source} has a static initialiser, which runs on every CPU"
        for each in objects
        if each.runs_when_loaded and each.instruction_sets > everywhere
    ]
    for wide, other in permutations(objects, 2):
        if lacking := " ".join(sorted(wide.instruction_sets - other.instruction_sets)):
            shared = sorted(wide.weak_functions & other.symbols)
            found += [
                f"{wide.source} leaks {name} to {other.source}, which is built without {lacking}" for name in shared
            ]
    return found


def main(commands: Path, folder: Path = Path("/")) -> int:
    entries = json.loads(commands.read_text(encoding="utf-8"))
    objects = [
        read(each) for each in entries if folder.resolve() in Path(each["directory"], each["file"]).resolve().parents
    ]
    found = problems(objects)
    print("\n".join(found) or f"no SIMD level leaks a function among {len(objects)} objects")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
