"""Compiles sources against the simulator's headers, with a cache.

A library is named after what the preprocessor makes of its sources, and is compiled from that same text. So the
compiler itself says what a build depends on, and an edit during a build cannot pass for the older source. The name ends
in the library's own checksum.
"""

import copy
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ascend_attention.builder import coverage
from ascend_attention.runtime.interface import native_folder

_OPTIONS = ("-std=c++17", "-O1", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-w")
_LIBRARIES = ("ascendsim", "op_runtime")
_REPORT_LINES = 25


class BuildError(RuntimeError):
    """An operator folder could not be built against the simulator."""


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ascend-attention"


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for command in [named] if named else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    raise BuildError(f"building an operator needs a C++17 compiler, but {named[0] if named else 'c++'} was not found")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def _run(name: str, command: Sequence[str | Path]) -> bytes:
    result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    if result.returncode != 0:
        lines = result.stderr.decode(errors="replace").splitlines()
        errors = [line for line in lines if re.search("error|undefined reference|multiple definition", line)] or lines
        report = "\n".join(errors[:_REPORT_LINES])
        raise BuildError(f"{name} does not compile{coverage.explain(errors)}\n{report}")
    return result.stdout


def _compile(name: str, command: Sequence[str | Path]) -> None:
    try:
        _run(name, command)
    except BuildError as error:
        if not all("changes meaning of" in line for line in str(error).splitlines()[1:]):
            raise
        # CANN's compiler, a clang, lets a member take the name of a type that its class has used.
        _run(name, [*command, "-fpermissive"])


class Compiler:
    """Builds shared libraries."""

    def __init__(self, include_dirs: Sequence[Path], defines: Mapping[str, object], cache: Path) -> None:
        self._cache = cache
        self._command = [*_compiler(), *_OPTIONS]
        self._preprocessor_options = [
            *(f"-I{folder}" for folder in (*include_dirs, native_folder() / "include")),
            *(f"-D{name}={value}" for name, value in defines.items()),
        ]
        runtime = [_digest((native_folder() / f"lib{name}.so").read_bytes()) for name in _LIBRARIES]
        self._tools = (_run("an operator", [*_compiler(), "--version"]), runtime)

    def with_option(self, option: str) -> "Compiler":
        other = copy.copy(self)
        other._command = [*self._command, option]
        return other

    def build(self, name: str, texts: Sequence[bytes]) -> Path:
        """A library of what `preprocess` gave."""
        stem = f"{name}-{_digest(repr((self._command, self._tools, list(map(_digest, texts)))).encode())}"
        for cached in self._cache.glob(f"{stem}-*.so"):
            if cached.stem == f"{stem}-{_digest(cached.read_bytes())}":
                return cached
            cached.unlink(missing_ok=True)
        self._cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            units, output = [Path(scratch, f"{number}.ii") for number in range(len(texts))], Path(scratch, "out.so")
            for unit, text in zip(units, texts, strict=True):
                unit.write_bytes(text)
            # Host code is loaded before the simulator, so it must not name a library that it does not use.
            libraries = [
                f"-L{native_folder()}",
                "-Wl,--as-needed",
                *(f"-l{name}" for name in _LIBRARIES),
                "-Wl,--no-undefined",
            ]
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(lambda unit: _compile(name, [*self._command, "-c", unit, "-o", f"{unit}.o"]), units))
            _run(name, [*self._command, "-shared", *(f"{unit}.o" for unit in units), "-o", output, *libraries])
            # The rename is atomic, so another process never loads half a file.
            return output.replace(self._cache / f"{stem}-{_digest(output.read_bytes())}.so")

    def preprocess(self, name: str, sources: Sequence[Path], flags: Sequence[str], prelude: str = "") -> list[bytes]:
        """`prelude` comes before each source."""
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            (header := Path(scratch, "prelude.h")).write_text(prelude)
            command = [*self._command, "-E", *self._preprocessor_options, f"-include{header}", *flags]
            texts = pool.map(lambda source: _run(name, [*command, source]), sources)
            # The folder's name is new each time.
            return [text.replace(os.fsencode(Path(scratch).name), b"generated") for text in texts]
