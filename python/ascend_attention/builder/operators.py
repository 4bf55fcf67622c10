"""Builds any CANN custom-operator folder against the simulator, without editing it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascend_attention._backends import launch
from ascend_attention.builder.compiler import BuildError, Compiler, default_cache
from ascend_attention.runtime import dtypes
from ascend_attention.runtime.definition import KernelVariant
from ascend_attention.runtime.interface import native_folder
from ascend_attention.runtime.operator import Call, Library, Operator
from ascend_attention.simulator.run import current_run

__all__ = ["BuildError", "CustomOperator", "build_operators"]

_KERNEL_ENTRY = re.compile(r"__global__[^;{(]*\bvoid\s+(\w+)\s*\(")


def _template_argument(written: str) -> str:
    if not written.startswith("dtype"):
        return written
    return dtypes.table()[dtypes.with_code(int(written.removeprefix("dtype")))].device_type


def _dtype_macros(prefix: str) -> list[str]:
    return [f"-D{prefix}{row.cann_name}={row.code}" for row in dtypes.table().values()]


def _sources(folder: Path) -> Iterator[Path]:
    # op_api holds hand-written aclnn wrappers, whose place the launcher takes.
    for file in sorted(folder.rglob("*")):
        if file.suffix in {".cpp", ".cc"} and "op_api" not in file.relative_to(folder).parts:
            yield file


def _find_entry(folder: Path, type_name: str) -> tuple[Path, str]:
    for file in _sources(folder):
        for entry in _KERNEL_ENTRY.findall(file.read_text(errors="replace")):
            if entry.replace("_", "").lower() == type_name.replace("_", "").lower():
                return file, entry
    raise BuildError(f"no file under {folder} defines a __global__ function with {type_name}'s name in snake_case")


class CustomOperator:
    """Call it inside `simulate` with the OpDef's inputs, in order or by name, and its attributes by name.

    It returns the output, or a tuple of them. An output may be passed in by name, and must be if the operator has no
    shape inference. An output that has an input's name is written in place.
    """

    def __init__(self, library: Library, type_name: str, kernels: Path, compiler: Compiler) -> None:
        self._library = library
        self._kernels = kernels
        self._compiler = compiler
        self._built: dict[str, Path] = {}
        self._operator = Operator(library, type_name, self._find_kernel, is_ours=False)
        self.definition = self._operator.definition

    def __repr__(self) -> str:
        names = [each.name for each in self.definition.inputs] + [
            f"{a.name}={a.default!r}" for a in self.definition.attributes
        ]
        return f"{self.definition.type}({', '.join(names)})"

    def __call__(self, /, *inputs: torch.Tensor | None, **named: Any) -> torch.Tensor | tuple[torch.Tensor, ...]:
        definition = self.definition
        if current_run() is None:
            raise RuntimeError(f"{definition.type} has no CPU kernel: call it inside `with aa.simulate():`")
        input_names = [each.name for each in definition.inputs]
        output_names = [each.name for each in definition.outputs]
        if len(inputs) > len(input_names):
            raise TypeError(f"{self!r} was given {len(inputs)} inputs")
        for name, tensor in zip(input_names, inputs, strict=False):
            if name in named:
                raise TypeError(f"{self!r} was given {name} twice")
            named[name] = tensor
        for name, value in named.items():
            if name in input_names or name in output_names:
                self._check_tensor(name, value, is_output=name in output_names)
            elif all(name != attribute.name for attribute in definition.attributes):
                raise TypeError(f"{self!r} has no argument {name}")
        tensors = [named.get(name) for name in (*input_names, *output_names)]
        results = launch(self._operator, Call(tensors, [named.get(*each) for each in self._operator.defaults.items()]))
        return results[0] if len(results) == 1 else tuple(results)

    @staticmethod
    def _check_tensor(name: str, value: object, *, is_output: bool) -> None:
        if value is None:
            return
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
            raise TypeError(f"{name} is a {type(value).__name__}; allowed: a dense tensor")
        if value.device.type != "cpu":
            raise ValueError(f"{name} is on {value.device}; allowed: cpu")
        if is_output and not value.is_contiguous():
            raise ValueError(f"{name} has strides {value.stride()}; allowed for an output: contiguous")

    def _find_kernel(self, variant: KernelVariant) -> Path:
        if (built := self._built.get(repr(variant))) is None or not built.exists():
            built = self._built[repr(variant)] = self._build_kernel(variant)
        return built

    def _build_kernel(self, variant: KernelVariant) -> Path:
        source, entry = _find_entry(self._kernels, self.definition.type)
        if variant.template_arguments:
            entry += f"<{','.join(map(_template_argument, variant.template_arguments))}>"
        flags = [
            f"-D__NPU_ARCH__={variant.arch}",
            f"-include{source}",
            f"-DASCENDSIM_KERNEL_ENTRY={entry}",
            *_dtype_macros(""),
            *_dtype_macros("C_"),
        ]
        for tensor, dtype in variant.dtypes.items():
            row = dtypes.table()[getattr(torch, dtype)]
            flags += [f"-DDTYPE_{tensor.upper()}={row.device_type}", f"-DORIG_DTYPE_{tensor.upper()}={row.code}"]
        main = native_folder() / "include" / "ascendsim" / "kernel_main.cpp"
        return self._compiler.build(self.definition.type, [main], flags, self._prelude())

    def _prelude(self) -> str:
        """What CANN puts before a kernel: its copies of the host's structs from BEGIN_TILING_DATA_DEF."""
        structs = self._library.tiling_structs
        lines = ['#include "kernel_operator.h"']
        lines += [
            f"struct {name} {{ {''.join(f'{field}; ' for field in fields)}}};" for name, fields in structs.items()
        ]
        if self.definition.tiling_struct:
            lines.append(f"REGISTER_TILING_DEFAULT({self.definition.tiling_struct});")
        return "\n".join(lines)


def build_operators(
    folder: str | os.PathLike[str],
    *,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
    cache: str | os.PathLike[str] | None = None,
) -> dict[str, CustomOperator]:
    """Build a folder that holds op_host/ and op_kernel/ (and perhaps op_def/), and return its operators by type.

    Host code is compiled now, and each kernel when a call first needs it for a chip, dtypes and tiling key. After
    an edit, call this again. The folder's code runs in this process, so build only what you trust.

    Example:
        relu = aa.build_operators("examples/scaled_relu")["ScaledRelu"]
        with aa.simulate("ascend910b"):
            y = relu(x, scale=0.5)
    """
    root = Path(folder).expanduser().resolve()
    includes = [Path(each).expanduser().resolve() for each in include_dirs]
    for needed in (root / "op_host", root / "op_kernel", *includes):
        if not needed.is_dir():
            raise BuildError(f"{needed} is not a folder")
    parts = [root / name for name in ("op_def", "op_host", "op_kernel") if (root / name).is_dir()]
    host_sources = [source for part in parts[:-1] for source in _sources(part)]
    if not host_sources:
        raise BuildError(f"{root / 'op_host'} holds no C++ source")
    cache_folder = default_cache() if cache is None else Path(cache).expanduser().resolve()
    compiler = Compiler(includes, defines or {}, cache_folder)
    flags = [f"-I{root / 'op_host'}", f"-I{root / 'op_kernel'}", *_dtype_macros("C_")]
    library = Library(compiler.build("op_host", host_sources, flags))
    if not library.definitions:
        raise BuildError(f"no source under {root} registers an operator with OP_ADD")
    return {name: CustomOperator(library, name, root / "op_kernel", compiler) for name in library.definitions}
