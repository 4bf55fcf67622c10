"""Keeps `torch.compile` out of the caches' bookkeeping."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def never_compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `torch.compiler.disable`, which would load the compiler and so add seconds to the package's import."""
    disabled = torch._disable_dynamo(function)  # type: ignore[attr-defined]

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        return (disabled if "torch._dynamo" in sys.modules else function)(*arguments, **named)

    return call
