"""ctypes bindings of ascendsim/c_api.h."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_uint64, c_void_p

from ascend_attention.runtime.interface import CALL_TYPES, declare, native_folder


class CWaiver(ctypes.Structure):
    _fields_ = (("kind", c_char_p), ("file", c_char_p), ("line", c_int32))


class COptions(ctypes.Structure):
    _fields_ = (
        ("soc", c_char_p),
        ("validate", c_int32),
        ("auto_sync", c_int32),
        ("check_races", c_int32),
        ("check_uninitialised", c_int32),
        ("check_unwritten", c_int32),
        ("figure_count", c_int32),
        ("figure_names", POINTER(c_char_p)),
        ("figure_values", POINTER(c_double)),
        ("max_instructions", c_int64),
        ("every_instruction", c_int32),
        ("waiver_count", c_int32),
        ("waivers", POINTER(CWaiver)),
    )


@functools.cache
def library() -> ctypes.CDLL:
    simulator = ctypes.CDLL(str(native_folder() / "libascendsim.so"))
    declare(
        simulator,
        ascendsim_describe_chip=[POINTER(COptions)],
        ascendsim_plan=[*CALL_TYPES, POINTER(COptions), POINTER(c_uint64), POINTER(c_void_p)],
        ascendsim_launch=[c_void_p, c_void_p, c_char_p, c_char_p],
    )
    simulator.ascendsim_slices.argtypes = [c_void_p, POINTER(c_uint64)]
    simulator.ascendsim_slices.restype = c_void_p
    for function in (simulator.ascendsim_interrupt, simulator.ascendsim_destroy):
        function.argtypes = [c_void_p]
        function.restype = None
    return simulator
