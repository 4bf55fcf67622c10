"""The table of op_runtime/dtypes.h."""

import functools
from typing import NamedTuple

import torch

from ascend_attention.runtime import interface


class Dtype(NamedTuple):
    code: int
    cann_name: str
    device_type: str


@functools.cache
def table() -> dict[torch.dtype, Dtype]:
    interface.library().op_runtime_describe_dtypes()
    return {getattr(torch, name): Dtype(**row) for name, row in interface.last_description().items()}


def code_of(name: str, dtype: torch.dtype) -> int:
    if (row := table().get(dtype)) is None:
        raise TypeError(f"{name} has dtype {dtype}, which no operator takes")
    return row.code


@functools.cache
def with_code(code: int) -> torch.dtype:
    return next(dtype for dtype, row in table().items() if row.code == code)
