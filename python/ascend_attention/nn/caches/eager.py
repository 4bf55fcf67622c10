"""Keeps `torch.compile` out of the caches' bookkeeping."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ascend_attention._torch import private

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def never_compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `torch.compiler.disable`, which would load the compiler and so add seconds to the package's import."""
    disabled = private.disable_dynamo(function)

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        chosen: Callable[_Arguments, _Result] = disabled if "torch._dynamo" in sys.modules else function
        return chosen(*arguments, **named)

    return call
