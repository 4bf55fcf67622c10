"""Environment variables that are read at each call."""

import ctypes
import functools
import os
from collections.abc import Callable

# `os.environ.get` takes five times as long to miss. PyDLL keeps the GIL, so no thread's `os.environ` writes meanwhile.
_getenv = ctypes.PyDLL(None).getenv
_getenv.restype = ctypes.c_char_p


def reader(name: str) -> Callable[[], bytes | None]:
    """A function that gives the variable's value, or None if it is not set."""
    return functools.partial(_getenv, os.fsencode(name))
