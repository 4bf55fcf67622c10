"""Checks the rules of AscendC device code that a host compiler cannot see. Usage: check_device_code.py FOLDER..."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

_COMMENTS_AND_STRINGS = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_DIRECTIVES = re.compile(r"^[ \t]*#(?:[^\n]*\\\n)*[^\n]*", re.MULTILINE)
_TEMPLATE_HEAD = re.compile(r"template\s*<(?:[^<>]|<[^<>]*>)*>")
_SCOPE = re.compile(r"\s*(?:(?:public|private|protected)\s*:\s*)?(?:(?:namespace|struct|class|union)\b|extern\s*$)")
_ADDRESS_SPACE = r"(?![^;()<>]*__(?:gm|ubuf|cbuf|ca|cb|cc)__)"
_NO_GM = "a pointer to global memory without __gm__"

_SIMULATOR = re.compile(r"simulat|ascendsim|op_runtime|\bsim(?:/|::)|_SIM\b", re.IGNORECASE)
_PATTERNS = [
    (r"\bstd\s*::|\busing\s+namespace\s+std\b", "use of the standard library"),
    (r"#\s*include\s*<(?!(?:cstdint|stdint\.h)>)", "use of the standard library"),
    (r"\b(?:mem(?:cpy|set|move)|malloc|free|(?:exp|log|sqrt|pow|fabs)f?)\s*\(", "use of the standard library"),
    (r"\b(?:new|delete|throw|try)\b(?!\s*;)", "heap allocation or exceptions"),
    (r"\bdouble\b", "use of double"),
    (
        r"(?<![\w.])(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)(?![\w.])",
        "a double literal; add the suffix F",
    ),
    (rf"_cast\s*<{_ADDRESS_SPACE}[^<>;]*\*\s*>", _NO_GM),
    (rf"\({_ADDRESS_SPACE}[\w\s:]+\*\s*\)\s*[\w(]", _NO_GM),
    (r"(?:^|[(,;{])\s*(?:const\s+)?(?:uint8_t|void)\s*\*", _NO_GM),
    (r"(?<![\w\])>])\s*\[[&=\w\s,]*\]\s*(?:\([^()]*\)\s*)?\{", "a lambda without __aicore__"),
]


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Replace matches by spaces, so that offsets and lines stay."""
    return pattern.sub(lambda match: re.sub(r"[^\n]", " ", match.group()), text)


def _function_heads(code: str) -> Iterator[tuple[int, str]]:
    """The offset and text of what precedes each function body."""
    start = depth = 0
    for mark in re.finditer(r"[;{}]", code):
        head = code[start : mark.start()]
        if depth > 0:
            depth += {"{": 1, "}": -1, ";": 0}[mark.group()]
        elif mark.group() == "{" and not _SCOPE.match(head):
            depth = 1
            before_parenthesis = head.partition("(")[0]
            is_initialiser = "=" in before_parenthesis and "operator" not in before_parenthesis
            if "(" in head and not is_initialiser and not head.lstrip().startswith(","):
                yield start + len(before_parenthesis), head
        start = mark.end()


def problems(source: str) -> list[tuple[int, str]]:
    """The line and the broken rule of each problem."""
    found = [(match.start(), "a mention of the simulator") for match in _SIMULATOR.finditer(source)]
    code = _blank(_COMMENTS_AND_STRINGS, source)
    for pattern, rule in _PATTERNS:
        found += [(match.end() - 1, rule) for match in re.finditer(pattern, code, re.MULTILINE)]
    # CANN's wrapper around a mixed kernel calls matmul::clearWorkspace, and includes nothing that declares it.
    if (mixed := code.find("KERNEL_TYPE_MIX_AIC")) >= 0 and '#include "lib/matmul_intf.h"' not in source:
        found.append((mixed, "a mixed kernel without lib/matmul_intf.h"))
    for offset, head in _function_heads(_blank(_TEMPLATE_HEAD, _blank(_DIRECTIVES, code))):
        if not re.search("__aicore__|__simd_vf__|__simd_callee__", head):
            found.append((offset, "a function without __aicore__"))
        if "__global__" in head and any("*" in each and "__gm__" not in each for each in head.split(",")):
            found.append((offset, _NO_GM))
    return sorted({(source.count("\n", 0, offset) + 1, rule) for offset, rule in found})


def main(folders: list[str]) -> int:
    files = [file for folder in folders for file in sorted(Path(folder).rglob("*")) if file.suffix in {".h", ".cpp"}]
    if not files:
        print(f"no device code in {folders}", file=sys.stderr)
        return 2
    reports = [f"{file}:{line}: {rule}" for file in files for line, rule in problems(file.read_text(encoding="utf-8"))]
    print("\n".join(reports) or f"{len(files)} files keep the device-code rules")
    return 1 if reports else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
