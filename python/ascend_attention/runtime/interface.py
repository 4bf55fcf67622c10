"""ctypes bindings of op_runtime/c_api.h."""

import ctypes
import functools
import json
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_uint64, c_void_p
from typing import Any

from ascend_attention_tools.folders import native_folder as native_folder

MAX_RANK = 8
ABSENT = -1


class SimulatorError(RuntimeError):
    """A kernel did something that the card would punish, or that the simulator does not implement."""

    @property
    def kind(self) -> str:
        """The message's first words, such as "race" or "out of range"."""
        return str(self).partition(":")[0]


class CTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("outer_stride", c_int64),
    )


class CAttribute(ctypes.Structure):
    _fields_ = (("integer", c_int64), ("real", c_double), ("text", c_char_p))


def _raise_on_failure(status: Any, *_: object) -> Any:
    if status != 0:
        errors = (ValueError, TypeError, SimulatorError, MemoryError, RuntimeError)
        raise errors[status - 1](library().op_runtime_message().decode(errors="replace"))
    return status


CALL_TYPES = [c_void_p, c_char_p, POINTER(CTensor), POINTER(CAttribute)]  # The library and the type come first.


def declare(native: ctypes.CDLL, **signatures: list[Any]) -> None:
    """Give functions their argument types, and make them raise in place of returning a status."""
    for name, argument_types in signatures.items():
        function = getattr(native, name)
        function.argtypes = argument_types
        function.errcheck = _raise_on_failure


@functools.cache
def library() -> ctypes.CDLL:
    runtime = ctypes.CDLL(str(native_folder() / "libop_runtime.so"))
    declare(
        runtime,
        op_runtime_describe_dtypes=[],
        op_runtime_open=[c_char_p, POINTER(c_void_p)],
        op_runtime_describe_library=[c_void_p],
        op_runtime_infer=CALL_TYPES,
        op_runtime_check=CALL_TYPES,
        op_runtime_plan_on_host=[*CALL_TYPES, c_int32, c_int32, POINTER(c_uint64), POINTER(c_void_p)],
        op_runtime_run_on_host=[c_void_p, c_char_p, c_void_p],
    )
    runtime.op_runtime_message.restype = c_char_p
    runtime.op_runtime_destroy.argtypes = [c_void_p]
    runtime.op_runtime_destroy.restype = None
    return runtime


def last_description() -> Any:
    """The JSON that this thread's last call left."""
    return json.loads(library().op_runtime_message().decode(errors="replace"))


def c_string(name: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{name} is {text!r}; allowed: a str")
    if "\0" in text:
        raise ValueError(f"{name} is {text!r}; allowed: text without NUL characters")
    return text.encode(errors="backslashreplace")
