"""The SIMD level of the CPU path, and facts about this CPU."""

import ctypes
import functools
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import torch

from ascend_attention.runtime import environment
from ascend_attention.runtime.interface import native_folder

ARM_LEVELS = ("portable", "neon_dotprod")
X86_LEVELS = ("portable", "avx2", "avx512", "avx512_vnni", "avx512_bf16")
LEVELS: tuple[str, ...] = ARM_LEVELS if platform.machine() == "aarch64" else X86_LEVELS
VARIABLE = "ASCEND_ATTENTION_SIMD"

_read_variable = environment.reader(VARIABLE)
_forced: ContextVar[str | None] = ContextVar("forced_simd", default=None)
_scratch_sizes: ContextVar[list[int] | None] = ContextVar("scratch_sizes", default=None)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(native_folder() / "libascend_attention_ops.so"))
    library.aa_peak_flops.argtypes = [ctypes.c_int, ctypes.c_bool, ctypes.c_int]
    library.aa_peak_flops.restype = ctypes.c_double
    for function in (library.aa_peak_int8_ops, library.aa_peak_int8_score_ops):
        function.argtypes = [ctypes.c_int, ctypes.c_int]
        function.restype = ctypes.c_double
    return library


@functools.cache
def _best_level() -> int:
    return int(_library().aa_best_simd_level())


def simd_levels() -> list[str]:
    """The levels that this CPU has, lowest first."""
    return list(LEVELS[: _best_level() + 1])


def _available(name: str, level: str) -> str:
    if not isinstance(level, str) or level.strip().lower() not in simd_levels():
        raise ValueError(f"{name} is {level!r}; allowed on this CPU: {', '.join(simd_levels())}")
    return level.strip().lower()


def simd_level() -> str:
    """The level in force: that of `use_simd`, else of ASCEND_ATTENTION_SIMD, else the best."""
    if forced := _forced.get():
        return forced
    if named := _read_variable():
        return _available(VARIABLE, os.fsdecode(named))
    return LEVELS[_best_level()]


@contextmanager
def use_simd(level: str) -> Iterator[None]:
    """Run this thread's CPU operators at one of `simd_levels()`."""
    token = _forced.set(_available("level", level))
    try:
        yield
    finally:
        _forced.reset(token)


def peak_flops(dtype: torch.dtype) -> float:
    """The measured multiply-add peak for `dtype`, at the level in force and torch's thread count.

    int8 is that of attention and linears. uint8 is that of the int8 indexer, which makes its keys unsigned.
    """
    level, threads = LEVELS.index(simd_level()), torch.get_num_threads()
    if dtype == torch.uint8:
        return float(_library().aa_peak_int8_score_ops(level, threads))
    if dtype == torch.int8:
        return float(_library().aa_peak_int8_ops(level, threads))
    return float(_library().aa_peak_flops(level, dtype == torch.bfloat16, threads))


def cpu_name() -> str:
    """The model of this CPU, or else its architecture."""
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


@contextmanager
def record_scratch() -> Iterator[list[int]]:
    """Collect the scratch bytes of each CPU call."""
    sizes: list[int] = []
    token = _scratch_sizes.set(sizes)
    try:
        yield sizes
    finally:
        _scratch_sizes.reset(token)


def note_scratch(size: int) -> None:
    """Add a call's scratch bytes to the list of `record_scratch`, if one is open."""
    if (sizes := _scratch_sizes.get()) is not None:
        sizes.append(size)
