"""The dtypes that a cache can hold, and the rows that it takes."""

import torch

_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
QUANTISED = (torch.int8, torch.float8_e4m3fn)


def _one_of(name: str, value: object, allowed: tuple[torch.dtype, ...]) -> torch.dtype:
    if not isinstance(value, torch.dtype) or value not in allowed:
        raise TypeError(f"{name} is {value!r}; allowed: {', '.join(map(str, allowed))}")
    return value


def of_values(name: str, value: object) -> torch.dtype:
    return _one_of(name, value, (*_FLOATS, torch.int8))


def of_pages(name: str, value: object) -> torch.dtype:
    return _one_of(name, value, (*_FLOATS, *QUANTISED))


def of_packed_rows(name: str, value: object, width: int) -> torch.dtype:
    return _one_of(name, value, QUANTISED if width == 576 else (torch.float8_e4m3fn,))


def of_scales(name: str, value: object) -> torch.dtype:
    return _one_of(name, value, (torch.float32, torch.float16))


def of_floats(name: str, value: object) -> torch.dtype:
    return _one_of(name, value, _FLOATS)


def check_floating(name: str, rows: torch.Tensor) -> None:
    of_floats(f"the dtype of {name}", rows.dtype)
