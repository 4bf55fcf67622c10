"""What Python must see to before a call reaches op_host's checks: Python types and devices."""

import operator
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch

Scale = torch.Tensor | float
Lengths = torch.Tensor | Sequence[int]
PageTable = torch.Tensor | Sequence[Sequence[int]]

INT64_MAX = 2**63 - 1
_INT64_MIN = -(2**63)
OUT_DTYPES = (torch.int8, torch.float16, torch.bfloat16, torch.float32)


def require_tensors(**tensors: object) -> None:
    """All are dense tensors on the first one's device."""
    device = None
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{name} is of type {type(tensor).__name__}; allowed: a tensor")
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise TypeError(f"{name} is a sparse or nested tensor; allowed: a dense one")
        if device is None:
            device = tensor.device
        elif tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}; allowed: {device}, where {next(iter(tensors))} is")


def integer(name: str, value: Any) -> int:
    if type(value) is int and _INT64_MIN <= value <= INT64_MAX:
        return value
    if isinstance(value, bool) or not isinstance(value, int | np.integer | torch.SymInt):
        raise TypeError(f"{name} is {value!r}; allowed: an int")
    # Converting a symbolic int would make torch.compile start again for each of its values.
    number: Any = value if isinstance(value, int | torch.SymInt) else operator.index(value)
    if not _INT64_MIN <= number <= INT64_MAX:
        raise ValueError(f"{name} is {number}; allowed: a 64-bit integer")
    return cast(int, number)


def real(name: str, value: Any) -> float:
    """A tensor without axes counts as a number."""
    if type(value) is float:
        return value
    if isinstance(value, torch.Tensor) and value.dim() == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating | torch.SymFloat):
        raise TypeError(f"{name} is {value!r}; allowed: a float")
    return float(value)


def tensor_or_real(name: str, value: Any) -> tuple[torch.Tensor | None, float]:
    """A scale as the operators take it: a tensor and 1, or None and a number."""
    if type(value) is float:
        return None, value
    if isinstance(value, torch.Tensor) and value.dim() > 0:
        return value, 1.0
    try:
        return None, real(name, value)
    except TypeError as error:
        raise TypeError(f"{error} or a float32 tensor") from None


def out_dtype(name: str, value: object, allowed: Sequence[torch.dtype] = OUT_DTYPES) -> torch.dtype:
    """op_host checks it too, but knows it only by its code."""
    if not isinstance(value, torch.dtype) or value not in allowed:
        raise TypeError(f"{name} is {value!r}; allowed: {', '.join(map(str, allowed))}")
    return value


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}; allowed: a str")
    return value


def flag(name: str, value: object) -> bool:
    if type(value) is bool:
        return value
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} is {value!r}; allowed: True, False")
    return bool(value)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def integer_tensor(name: str, value: Any, query: torch.Tensor, beside_name: str = "query") -> torch.Tensor | None:
    """Lengths or a page table as a tensor beside `query`. Short rows of a table are padded with -1."""
    if value is None:
        return None
    if _is_list(value):
        if len(value) > 0 and all(_is_list(row) for row in value):
            width = max(len(row) for row in value)
            value = [
                [integer(f"an entry of {name}", each) for each in row] + [-1] * (width - len(row)) for row in value
            ]
        else:
            value = [integer(f"an entry of {name}", each) for each in value]
        return torch.tensor(value, dtype=torch.int64, device=query.device)
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} is {value!r}; allowed: a tensor or a list of ints")
    require_tensors(**{beside_name: query, name: value})
    return value


def required_integers(name: str, value: object, **beside: torch.Tensor) -> torch.Tensor:
    """As `integer_tensor`, for an argument that cannot be left out."""
    ((beside_name, other),) = beside.items()
    if (tensor := integer_tensor(name, value, other, beside_name)) is None:
        raise TypeError(f"{name} is None; allowed: a tensor or a list of ints")
    return tensor


def optional_real(name: str, value: object) -> float | None:
    return None if value is None else real(name, value)
