"""Prints docs/reference/simulator_api.md, by asking the compiler for each of the vendor's names on each chip."""

import os
import re
import shlex
import subprocess
import textwrap
from itertools import groupby
from pathlib import Path

from ascend_attention.builder.coverage import VendorName, vendor_names

ROOT = Path(__file__).parents[1]
ARCHES = {"910B": 2201, "950": 3510}
CLASSES = {
    "GlobalTensor": "GlobalTensor<half>",
    "LocalTensor": "LocalTensor<half>",
    "LocalMemAllocator": "LocalMemAllocator<>",
    "Matmul": "Matmul<Operand, Operand, Operand, Operand>",
    "Mutex": "Mutex",
    "NumericLimits": "NumericLimits<half>",
    "TBuf": "TBuf<>",
    "TBufPool": "TBufPool<TPosition::VECCALC>",
    "TPipe": "TPipe",
    "TQue": "TQue<TPosition::VECIN, 1>",
    "TQueBind": "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1>",
}
PRELUDE = """#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace AscendC;
using Operand = MatmulType<TPosition::GM, CubeFormat::ND, half>;
#line 1 "names"
"""
INTRODUCTION = """# The simulator's AscendC API

These are the functions of the vendor's reference, and whether [the simulator](simulator.md) has them. A name holds for
both generations of chips, unless one follows it in brackets. "910B" includes the 910_93.

An implemented name may still lack some of its overloads, dtypes or modes. Such a call fails to compile, or draws the
report `not implemented`. Older names that the vendor still accepts, such as `WholeReduceSum` and `MicroAPI`, are not
listed. `python .ci/api_page.py` generates this page."""


def probe(number: int, name: str) -> str:
    """A line that compiles only if the name exists."""
    scope, _, member = name.rpartition("::")
    if scope in CLASSES:
        return f"struct Probe{number} : {CLASSES[scope]} {{ using {CLASSES[scope]}::{member}; }};"
    return f"namespace probe{number} {{ using ::{name}; }}"


def lacking_on(chip: str) -> set[str]:
    names = [each.name for each in vendor_names()]
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    is_clang = b"clang" in subprocess.check_output([*compiler, "--version"])
    flags = [f"-I{ROOT}/sim/include", f"-I{ROOT}/runtime/include", f"-D__NPU_ARCH__={ARCHES[chip]}", "-std=c++17"]
    command = [*compiler, *flags, "-ferror-limit=0" if is_clang else "-fmax-errors=0", "-fsyntax-only", "-xc++", "-"]
    subprocess.run(command, input=PRELUDE, text=True, check=True)
    source = PRELUDE + "\n".join(probe(number, name) for number, name in enumerate(names))
    errors = subprocess.run(command, input=source, text=True, capture_output=True, check=False).stderr
    return {names[int(line) - 1] for line in re.findall(r"^names:(\d+):\d+: error", errors, re.MULTILINE)}


def paragraph(heading: str, names: list[VendorName]) -> str:
    words = (f"`{name}`" + ("" if len(chips) > 1 else f" ({chips[0]})") for name, _, chips in sorted(names) if chips)
    return textwrap.fill(f"**{heading}:** {', '.join(words) or 'none'}.", 120)


def page() -> str:
    lacking = {chip: lacking_on(chip) for chip in ARCHES}
    parts = [INTRODUCTION]
    for section, group in groupby(vendor_names(), key=lambda each: each.section):
        names = list(group)
        parts.append(f"## {section}")
        for heading, lacks in (("Implemented", False), ("Lacking", True)):
            chips = [[chip for chip in each.chips if (each.name in lacking[chip]) == lacks] for each in names]
            parts.append(paragraph(heading, [each._replace(chips=own) for each, own in zip(names, chips, strict=True)]))
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
