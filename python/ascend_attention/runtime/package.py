"""The operators that ship with the package."""

import functools

from ascend_attention.runtime.definition import KernelBinaries, KernelVariant
from ascend_attention.runtime.interface import native_folder
from ascend_attention.runtime.operator import Library, Operator


@functools.cache
def library() -> Library:
    return Library(native_folder() / "libascend_attention_ops.so")


def _find_kernel(variant: KernelVariant) -> KernelBinaries:
    return KernelBinaries(native_folder() / "kernels" / f"{variant.name}.so")


@functools.cache
def operator(type_name: str) -> Operator:
    return Operator(library(), type_name, _find_kernel, is_ours=True)
