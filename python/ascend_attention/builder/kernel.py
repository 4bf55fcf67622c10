"""Builds an operator's kernel as CANN would: for one chip, set of dtypes and tiling key."""

import graphlib
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ascend_attention.builder.compiler import BuildError, Compiler
from ascend_attention.runtime import dtypes
from ascend_attention.runtime.definition import KernelBinaries, KernelVariant
from ascend_attention.runtime.interface import native_folder
from ascend_attention.runtime.operator import Library

_ENTRY = re.compile(r"__global__[^;{(]*\bvoid\s+(\w+)\s*\(")
_CORE_TYPES = {"VEC": 2, "CUBE": 1}
_STRUCT = re.compile(rb"\bstruct\s+(?:alignas\(\d+\)\s+)?(\w+)\s*\{")
_FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "FRACTAL_NZ": 29}
# See ASCENDSIM_CONFIG. And CANN's compiler finds f<T>(x) in the namespace of x, as only C++20 does.
_MENDED_BY_CXX20 = re.compile(r"internal compiler error|not declared in this scope; did you mean .AscendC::")
_SSBUF_CAST = re.compile(rb"reinterpret_cast\s*<\s*__ssbuf__([^>]*)>\s*\((\w+)\)|\(\s*__ssbuf__([^)]*)\)\s*\(?(\d+)\)?")


def sources_in(folder: Path) -> Iterator[Path]:
    # op_api holds hand-written aclnn wrappers, whose place the launcher takes.
    for file in sorted(folder.rglob("*")):
        if file.suffix in {".cpp", ".cc"} and "op_api" not in file.relative_to(folder).parts:
            yield file


def dtype_macros(prefix: str) -> list[str]:
    return [f"-D{prefix}{row.cann_name}={row.code}" for row in dtypes.by_name().values()]


def _find_entry(folder: Path, type_name: str, arch: int) -> tuple[Path, str]:
    """The 950 may have an entry of its own, in a file whose name ends in _apt."""
    for file in sorted(sources_in(folder), key=lambda file: file.stem.endswith("_apt") != (arch == 3510)):
        for entry in _ENTRY.findall(file.read_text(errors="replace")):
            if entry.replace("_", "").lower() == type_name.replace("_", "").lower():
                return file, entry
    raise BuildError(f"no file under {folder} defines a __global__ function with {type_name}'s name in snake_case")


def _template_argument(written: str) -> str:
    if not written.startswith("dtype"):
        return written
    return next(row.device_type for row in dtypes.by_name().values() if written == f"dtype{row.code}")


def _macros(variant: KernelVariant) -> list[str]:
    macros = [f"-D__NPU_ARCH__={variant.arch}", f"-DTILING_KEY_VAR={variant.tiling_key}UL"]
    macros += [*dtype_macros(""), *dtype_macros("C_"), *(f"-DFORMAT_{name}={code}" for name, code in _FORMATS.items())]
    for tensor, dtype in variant.dtypes.items():
        row, name = dtypes.by_name()[dtype], tensor.upper()
        macros += [f"-DDTYPE_{name}={row.device_type}", f"-DORIG_DTYPE_{name}={row.code}", f"-DFORMAT_{name}=FORMAT_ND"]
    return macros


def _prelude(library: Library, type_name: str, tiling_key: int, left_out: Collection[str]) -> str:
    """What CANN puts before a kernel: its copies of those of the host's tiling structs that the kernel lacks."""
    structs = {name: fields for name, fields in library.tiling_structs.items() if name not in left_out}
    nested = {name: structs.keys() & {field.split()[0] for field in fields} for name, fields in structs.items()}
    lines = ['#include "kernel_operator.h"']
    for name in graphlib.TopologicalSorter({name: sorted(inner) for name, inner in nested.items()}).static_order():
        lines.append(f"struct alignas(8) {name} {{ {''.join(f'{field}; ' for field in structs[name])}}};")
    own = library.tiling_struct_of.get(f"{type_name}_{tiling_key}", library.tiling_struct_of.get(type_name))
    if own in structs:
        lines.append(f"REGISTER_TILING_DEFAULT({own});")
    return "\n".join(lines)


def _with_ssbuf_mapped(text: bytes) -> bytes:
    def mapped(cast: re.Match[bytes]) -> bytes:
        return b"static_cast<%b>(::ascendsim::in_scalar_buffer(%b))" % (cast[1] or cast[3], cast[2] or cast[4])

    return _SSBUF_CAST.sub(mapped, text).replace(b"__ssbuf__", b"")


def build_kernel(
    compiler: Compiler, library: Library, folder: Path, type_name: str, variant: KernelVariant
) -> KernelBinaries:
    compiler = compiler.with_option("-fsanitize-coverage=trace-pc")  # The timing model counts basic blocks.
    try:
        return _build(compiler, library, folder, type_name, variant)
    except BuildError as error:
        if not _MENDED_BY_CXX20.search(str(error)):
            raise
    return _build(compiler.with_option("-std=c++20"), library, folder, type_name, variant)


def _build(
    compiler: Compiler, library: Library, folder: Path, type_name: str, variant: KernelVariant
) -> KernelBinaries:
    source, entry = _find_entry(folder, type_name, variant.arch)
    if variant.template_arguments:
        entry += f"<{','.join(map(_template_argument, variant.template_arguments))}>"
    flags = [*_macros(variant), f"-I{folder}", f"-include{source}", f"-DASCENDSIM_KERNEL_ENTRY={entry}"]
    main = native_folder() / "include" / "ascendsim" / "kernel_main.cpp"
    declared = _STRUCT.findall(compiler.preprocess(type_name, [main], flags, '#include "kernel_operator.h"')[0])
    prelude = _prelude(library, type_name, variant.tiling_key, {name.decode() for name in declared})

    def preprocess(*more: str) -> bytes:
        return _with_ssbuf_mapped(compiler.preprocess(type_name, [main], [*flags, *more], prelude)[0])

    def macros_of(core: str) -> list[str]:
        return [f"-D__DAV_{core}__", f"-D__DAV_{'C310' if variant.arch == 3510 else 'C220'}_{core}__"]

    with ThreadPoolExecutor(len(_CORE_TYPES)) as pool:
        on_vector, on_cube = pool.map(lambda core: preprocess(*macros_of(core)), _CORE_TYPES)
        if on_vector == on_cube and b"g_coreType" not in on_vector:
            return KernelBinaries(compiler.build(type_name, [on_vector]))
        texts = [preprocess(*macros_of(core), f"-DASCENDSIM_CORE_TYPE={code}") for core, code in _CORE_TYPES.items()]
        return KernelBinaries(*pool.map(lambda text: compiler.build(type_name, [text]), texts))
