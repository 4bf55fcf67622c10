"""ctypes bindings of ascendsim/c_api.h."""

import ctypes
import functools
import json
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_uint64, c_void_p
from typing import Any

import torch

from ascend_attention_tools.folders import native_folder as native_folder

MAX_RANK = 8
ABSENT = -1

# ge::DataType
DTYPE_CODES = {
    torch.float32: 0,
    torch.float16: 1,
    torch.int8: 2,
    torch.int32: 3,
    torch.uint8: 4,
    torch.int16: 6,
    torch.uint16: 7,
    torch.uint32: 8,
    torch.int64: 9,
    torch.uint64: 10,
    torch.float64: 11,
    torch.bool: 12,
    torch.bfloat16: 27,
}
DTYPES = {code: dtype for dtype, code in DTYPE_CODES.items()}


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


class COptions(ctypes.Structure):
    _fields_ = (
        ("soc", c_char_p),
        ("validate", c_int32),
        ("simd_level", c_int32),
        ("threads", c_int32),
        ("auto_sync", c_int32),
        ("check_races", c_int32),
        ("check_uninitialised", c_int32),
        ("check_unwritten", c_int32),
        ("figure_count", c_int32),
        ("figure_names", POINTER(c_char_p)),
        ("figure_values", POINTER(c_double)),
        ("max_instructions", c_int64),
    )


def _raise_on_failure(status: Any, *_: object) -> Any:
    if status != 0:
        errors = (ValueError, TypeError, SimulatorError, MemoryError, RuntimeError)
        raise errors[status - 1](library().ascendsim_message().decode(errors="replace"))
    return status


@functools.cache
def library() -> ctypes.CDLL:
    """The runtime. Its functions raise in place of returning a status."""
    runtime = ctypes.CDLL(str(native_folder() / "libascendsim.so"))
    call = [c_void_p, c_char_p, POINTER(CTensor), POINTER(CAttribute)]
    signatures: dict[str, list[Any]] = {
        "describe_chip": [POINTER(COptions)],
        "open": [c_char_p, POINTER(c_void_p)],
        "describe_library": [c_void_p],
        "infer": call,
        "get_workspace_size": [*call, POINTER(COptions), POINTER(c_uint64), POINTER(c_void_p)],
        "run_on_host": [c_void_p, c_char_p, c_void_p],
        "describe_kernel": [c_void_p],
        "launch": [c_void_p, c_void_p, c_char_p],
    }
    for name, argument_types in signatures.items():
        function = getattr(runtime, f"ascendsim_{name}")
        function.argtypes = argument_types
        function.errcheck = _raise_on_failure
    runtime.ascendsim_message.restype = c_char_p
    runtime.ascendsim_slices.argtypes = [c_void_p, POINTER(c_uint64)]
    runtime.ascendsim_slices.restype = c_void_p
    for function in (runtime.ascendsim_interrupt, runtime.ascendsim_destroy_executor):
        function.argtypes = [c_void_p]
        function.restype = None
    return runtime


class Executor:
    """A call that has been inferred, checked and tiled. `tensors` gets the outputs' shapes and dtypes."""

    def __init__(
        self,
        operators: c_void_p,
        type_name: bytes,
        tensors: "ctypes.Array[CTensor]",
        attributes: "ctypes.Array[CAttribute]",
        options: COptions,
    ) -> None:
        self.handle = c_void_p()
        self._destroy = library().ascendsim_destroy_executor
        self.tensors, self._options = tensors, options  # The executor points to both.
        size = c_uint64()
        library().ascendsim_get_workspace_size(operators, type_name, tensors, attributes, options, size, self.handle)
        self.workspace_bytes = size.value

    def __del__(self) -> None:
        self._destroy(self.handle)


def last_description() -> Any:
    """The JSON that this thread's last call left."""
    return json.loads(library().ascendsim_message().decode(errors="replace"))


def c_string(name: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{name} is {text!r}; allowed: a str")
    if "\0" in text:
        raise ValueError(f"{name} is {text!r}; allowed: text without NUL characters")
    return text.encode(errors="backslashreplace")
