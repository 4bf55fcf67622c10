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
def by_name() -> dict[str, Dtype]:
    """With those that only an OpDef can name."""
    interface.library().op_runtime_describe_dtypes()
    return {name: Dtype(**row) for name, row in interface.last_description().items()}


@functools.cache
def table() -> dict[torch.dtype, Dtype]:
    rows = {getattr(torch, name, None): row for name, row in by_name().items()}
    return {dtype: row for dtype, row in rows.items() if isinstance(dtype, torch.dtype)}


def code_of(name: str, dtype: torch.dtype) -> int:
    if (row := table().get(dtype)) is None:
        raise TypeError(f"{name} has dtype {dtype}, which no operator takes")
    return row.code


@functools.cache
def with_code(code: int) -> torch.dtype:
    for dtype, row in table().items():
        if row.code == code:
            return dtype
    raise TypeError(f"an output has the dtype with CANN's code {code}, which torch lacks")
