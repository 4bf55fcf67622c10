"""Builds any CANN custom-operator folder against the simulator, without editing it."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascend_attention._backends import launch
from ascend_attention.builder.compiler import BuildError, Compiler, default_cache
from ascend_attention.builder.kernel import build_kernel, dtype_macros, sources_in
from ascend_attention.runtime.definition import KernelBinaries, KernelVariant
from ascend_attention.runtime.operator import Call, Library, Operator, TensorList
from ascend_attention.simulator.run import current_run

__all__ = ["BuildError", "CustomOperator", "build_operators"]

_CMAKE_COMMENT = re.compile(r"#.*")
_CMAKE_ARGUMENTS = re.compile(r"\(([^()]*)\)")


def _uses_auto_sync(root: Path, type_name: str, all_types: Collection[str]) -> bool:
    """CANN's default, unless a CMake command switches it off for this operator or names no other."""
    for file in (*root.rglob("CMakeLists.txt"), *root.rglob("*.cmake")):
        for arguments in _CMAKE_ARGUMENTS.findall(_CMAKE_COMMENT.sub("", file.read_text(errors="replace"))):
            named = set(re.findall(r"\w+", arguments)).intersection(all_types)
            if "--cce-auto-sync=off" in arguments and (type_name in named or not named):
                return False
    return True


class CustomOperator:
    """Call it inside `simulate` with the OpDef's inputs, in order or by name, and its attributes by name.

    It returns the output, or a tuple of them. An output may be passed in by name, and must be if the operator has no
    shape inference. An output that has an input's name is written in place. A dynamic input or output is a list. An
    input that is marked IgnoreContiguous keeps the stride of its first axis.
    """

    def __init__(self, library: Library, type_name: str, kernels: Path, compiler: Compiler) -> None:
        self._library = library
        self._kernels = kernels
        self._compiler = compiler
        self._built: dict[str, KernelBinaries] = {}
        auto_sync = _uses_auto_sync(kernels.parent, type_name, library.definitions)
        self._operator = Operator(library, type_name, self._find_kernel, is_ours=False, auto_sync=auto_sync)
        self.definition = self._operator.definition
        self._strided = {each.name for each in self.definition.inputs if each.ignore_contiguous}

    def __repr__(self) -> str:
        names = [each.name for each in self.definition.inputs] + [
            f"{a.name}={a.default!r}" for a in self.definition.attributes
        ]
        return f"{self.definition.type}({', '.join(names)})"

    def __call__(
        self, /, *inputs: torch.Tensor | Sequence[torch.Tensor] | None, **named: Any
    ) -> torch.Tensor | tuple[torch.Tensor, ...]:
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
        lists = {each.name for each in self._operator.parameters if each.dynamic}
        for name, value in named.items():
            if name in lists:
                named[name] = self._as_list(name, value)
            elif name in input_names or name in output_names:
                is_dense_output = name in output_names and name not in self._strided
                self._check_tensor(name, value, must_be_contiguous=is_dense_output)
            elif all(name != attribute.name for attribute in definition.attributes):
                raise TypeError(f"{self!r} has no argument {name}")
        tensors = [named.get(name) for name in (*input_names, *output_names)]
        attributes = [named.get(*each) for each in self._operator.defaults.items()]
        results = launch(self._operator, Call(tensors, attributes), lambda: self._strided)
        return results[0] if len(results) == 1 else tuple(results)

    @classmethod
    def _as_list(cls, name: str, value: object) -> TensorList | None:
        if not isinstance(value, list | tuple | None):
            raise TypeError(f"{name} is a {type(value).__name__}; allowed: a list of tensors")
        if not value:
            return None
        for index, tensor in enumerate(value):
            if tensor is None:
                raise TypeError(f"{name}[{index}] is None; allowed: a tensor")
            cls._check_tensor(f"{name}[{index}]", tensor, must_be_contiguous=True)
            if tensor.dtype != value[0].dtype:
                raise TypeError(f"{name}[{index}] has dtype {tensor.dtype}; allowed: that of {name}[0]")
        return TensorList(value)

    @staticmethod
    def _check_tensor(name: str, value: object, *, must_be_contiguous: bool) -> None:
        if value is None:
            return
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
            raise TypeError(f"{name} is a {type(value).__name__}; allowed: a dense tensor")
        if value.device.type != "cpu":
            raise ValueError(f"{name} is on {value.device}; allowed: cpu")
        if must_be_contiguous and not value.is_contiguous():
            raise ValueError(f"{name} has strides {value.stride()}; allowed for an output or in a list: contiguous")

    def _find_kernel(self, variant: KernelVariant) -> KernelBinaries:
        built = self._built.get(repr(variant))
        if built is None or not all(path.exists() for path in built if path):
            built = build_kernel(self._compiler, self._library, self._kernels, self.definition.type, variant)
        self._built[repr(variant)] = built
        return built


def build_operators(
    folder: str | os.PathLike[str],
    *,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
    host_sources: Sequence[str | os.PathLike[str]] | None = None,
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
    if host_sources is None:
        host_sources = [source for part in parts[:-1] for source in sources_in(part)]
    files = [root / Path(each).expanduser() for each in host_sources]
    if not files:
        raise BuildError(f"{root / 'op_host'} holds no C++ source")
    cache_folder = default_cache() if cache is None else Path(cache).expanduser().resolve()
    compiler = Compiler(includes, defines or {}, cache_folder)
    flags = [f"-I{root / 'op_host'}", f"-I{root / 'op_kernel'}", "-DOP_RUNTIME_ZEROED_TILING", *dtype_macros("C_")]
    library = Library(compiler.build("op_host", compiler.preprocess("op_host", files, flags)))
    if not library.definitions:
        raise BuildError(f"no source under {root} registers an operator with OP_ADD")
    return {name: CustomOperator(library, name, root / "op_kernel", compiler) for name in library.definitions}
