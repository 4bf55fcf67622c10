"""The card's C++ half: its streams, and the launches that it has seen."""

import ctypes
import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int32, c_uint64, c_void_p
from typing import Any

import torch

from ascend_attention._backends.aclnn import counts_other_cores_than
from ascend_attention_tools.folders import card_folder

WaitListener = ctypes.CFUNCTYPE(None)
_Work = ctypes.CFUNCTYPE(c_void_p, c_uint64)


class NotedLaunch(ctypes.Structure):
    _fields_ = (
        ("type", c_char_p),
        ("time_us", c_double),
        ("workspace_bytes", c_uint64),
        ("report", c_char_p),
        ("slices", c_void_p),
        ("slice_bytes", c_uint64),
    )


@functools.cache
def library() -> ctypes.CDLL:
    card = ctypes.CDLL(str(card_folder() / "lib64" / "libascendcl.so"))
    card.aclmdlRICaptureGetInfo.argtypes = [c_void_p, POINTER(c_int32), c_void_p]
    card.aclrtSynchronizeStream.argtypes = [c_void_p]
    card.ascendsim_card_submit.argtypes = [c_void_p, _Work, c_uint64]
    card.ascendsim_card_launch.argtypes = [c_uint64, POINTER(NotedLaunch)]
    card.ascendsim_card_launch.restype = c_bool
    return card


def noted_launches() -> Iterator[NotedLaunch]:
    for index in itertools.count():
        if not library().ascendsim_card_launch(index, launch := NotedLaunch()):
            return
        yield launch


# They hold addresses and no NPU tensors, so keeping them past their graphs costs little.
_captured: dict[int, Callable[[], object]] = {}
_failure = threading.local()


def _replay(key: int) -> int | None:
    try:
        _captured[key]()
    except BaseException as error:
        _failure.message = ctypes.create_string_buffer(f"{type(error).__name__}: {error}".encode(errors="replace"))
        return ctypes.addressof(_failure.message)
    return None


_REPLAY = _Work(_replay)


class CurrentStream:
    """Making one drains torch_npu's task queue, so all earlier work is done."""

    def __init__(self) -> None:
        npu: Any = torch.get_device_module("npu")
        self._handle, is_capturing = npu.current_stream().npu_stream, c_int32()
        library().aclmdlRICaptureGetInfo(self._handle, is_capturing, None)
        self.is_capturing = bool(is_capturing.value)
        if counts_other_cores_than(self._handle):
            # On a card each built-in operator binds the thread to its stream. Here only a few reach that code.
            torch.ops.npu.one_(torch.empty(1, device="npu"))

    def wait(self, cause: str) -> None:
        if self.is_capturing:
            raise RuntimeError(f"{cause} makes the host wait for the device, which a capture forbids")
        library().aclrtSynchronizeStream(self._handle)

    def submit(self, work: Callable[[], object]) -> None:
        """Do it now, or at each replay if the stream is being captured."""
        if self.is_capturing:
            _captured[id(work)] = work
            library().ascendsim_card_submit(self._handle, _REPLAY, id(work))
        else:
            work()
