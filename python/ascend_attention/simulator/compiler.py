"""Compiles sources against the simulator's headers, with a cache."""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ascend_attention.runtime.interface import native_folder

_SOURCE_SUFFIXES = {".cpp", ".cc", ".c", ".h", ".hpp", ".inc", ".asc"}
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


def _fingerprint(folders: Sequence[Path]) -> str:
    digest = hashlib.sha256((native_folder() / "libascendsim.so").read_bytes())
    for folder in folders:
        for file in sorted(folder.rglob("*")):
            if file.suffix in _SOURCE_SUFFIXES and file.is_file():
                digest.update(os.fsencode(file) + b"\0" + file.read_bytes())
    return digest.hexdigest()


class Compiler:
    """Builds shared libraries. A change to any source under `watched` or `include_dirs` builds them anew."""

    def __init__(
        self, watched: Sequence[Path], include_dirs: Sequence[Path], defines: Mapping[str, object], cache: Path
    ) -> None:
        includes = [*include_dirs, native_folder() / "include"]
        self._cache = cache
        self._fingerprint = _fingerprint([*watched, *includes])
        self._command = [
            *_compiler(),
            *("-std=c++17", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing"),
            *(f"-I{folder}" for folder in includes),
            *(f"-D{name}={value}" for name, value in defines.items()),
        ]

    def build(self, name: str, sources: Sequence[Path], flags: Sequence[str] = (), prelude: str = "") -> Path:
        arguments = [*flags, *map(str, sources)]
        key = hashlib.sha256(repr((self._fingerprint, self._command, arguments, prelude)).encode()).hexdigest()[:20]
        built = self._cache / f"{name}-{key}.so"
        if built.exists():
            return built
        self._cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            header, output = Path(scratch, "prelude.h"), Path(scratch, "out.so")
            header.write_text(prelude)
            command = [*self._command, f"-include{header}", *arguments, "-o", str(output)]
            command += [f"-L{native_folder()}", "-lascendsim", "-Wl,--no-undefined"]
            result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if result.returncode != 0:
                lines = result.stderr.splitlines()
                errors = [line for line in lines if "error" in line or "undefined reference" in line] or lines
                report = "\n".join(errors[:_REPORT_LINES])
                raise BuildError(f"{name} does not compile; an unknown name may be one the simulator lacks\n{report}")
            # The rename is atomic, so another process never loads half a file.
            output.replace(built)
        return built
