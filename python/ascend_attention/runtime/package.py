"""The operators that ship with the package."""

import functools
from pathlib import Path

from ascend_attention.runtime.definition import KernelVariant
from ascend_attention.runtime.interface import native_folder
from ascend_attention.runtime.operator import Library, Operator


@functools.cache
def library() -> Library:
    return Library(native_folder() / "libascend_attention_ops.so")


@functools.cache
def operator(type_name: str, kernel: str, *dtypes_of: str) -> Operator:
    """`kernel` and `dtypes_of` name the kernel's binaries, as in CMakeLists.txt."""

    def find_kernel(variant: KernelVariant) -> Path:
        name = "-".join([kernel, str(variant.arch), *(variant.dtypes[tensor] for tensor in dtypes_of)])
        return native_folder() / "kernels" / f"{name}.so"

    # Our kernels must not lean on the compiler's auto-sync.
    return Operator(library(), type_name, find_kernel, auto_sync=False)
