"""Calls an operator's aclnn functions, which CANN generates from its OpDef, on NPU tensors."""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from typing import Any

import torch

from ascend_attention.runtime import dtypes
from ascend_attention.runtime.definition import Definition
from ascend_attention.runtime.interface import CAttribute
from ascend_attention_tools import packages

_ND = 2
_ROW_MAJOR_FORMATS = {0, 1, _ND, 30, 47}  # NCHW, NHWC, ND, NCDHW and NCL differ only in name.
_CORE_KINDS = (0, 1)  # Cube and vector.
_REFUSALS = {161001, 161002, 561002}  # A null parameter, an invalid one, and the tiling's checks.
# An attribute's C type, and the field of CAttribute that holds its value.
_ATTRIBUTES = {
    "int": (c_int64, "integer"),
    "float": (c_double, "real"),
    "bool": (c_bool, "integer"),
    "str": (c_char_p, "text"),
}


def separate_outputs(definition: Definition) -> list[int]:
    """The outputs that have a parameter. One that is named like an input is in place, and has none."""
    return [index for index, slot in enumerate(definition.overwritten) if slot is None]


def parameter_types(definition: Definition) -> list[Any]:
    """Of aclnn<Type>GetWorkspaceSize."""
    return [
        *[c_void_p] * len(definition.inputs),
        *(_ATTRIBUTES[each.kind][0] for each in definition.attributes),
        *[c_void_p] * len(separate_outputs(definition)),
        POINTER(c_uint64),
        POINTER(c_void_p),
    ]


class _Toolkit:
    """The functions of CANN's own that a call needs. torch_npu has loaded the same libraries."""

    def __init__(self) -> None:
        base, sizes = ctypes.CDLL("libnnopbase.so"), POINTER(c_int64)
        self.create_tensor = base.aclCreateTensor
        self.create_tensor.argtypes = [sizes, c_uint64, c_int32, sizes, c_int64, c_int32, sizes, c_uint64, c_void_p]
        self.create_tensor.restype = c_void_p
        self.destroy_tensor = base.aclDestroyTensor
        self.destroy_tensor.argtypes = [c_void_p]
        runtime = ctypes.CDLL("libascendcl.so")
        self.recent_message = runtime.aclGetRecentErrMsg
        self.recent_message.restype = c_char_p
        self.cores_of_stream, self.cores_of_thread = runtime.aclrtGetStreamResLimit, runtime.aclrtGetResInCurrentThread
        self.cores_of_stream.argtypes = [c_void_p, c_int32, POINTER(c_uint32)]
        self.cores_of_thread.argtypes = [c_int32, POINTER(c_uint32)]
        self.use_cores_of_stream = runtime.aclrtUseStreamResInCurrentThread
        self.use_cores_of_stream.argtypes = [c_void_p]
        for function in (self.cores_of_stream, self.cores_of_thread, self.use_cores_of_stream):
            function.errcheck = _raise_on_failure


_toolkit = functools.cache(_Toolkit)


def _raise_on_failure(status: Any, function: Any, _: object) -> Any:
    if status == 0:
        return status
    message = (_toolkit().recent_message() or b"").decode(errors="replace").strip()
    if status in _REFUSALS and message:
        raise ValueError(message)
    raise RuntimeError(f"{function.__name__} failed with status {status}: {message or 'see the CANN log'}")


def _create_tensor(name: str, tensor: torch.Tensor) -> int:
    if (layout := torch.ops.npu.get_npu_format(tensor)) not in _ROW_MAJOR_FORMATS:
        raise ValueError(f"{name} has NPU format {layout}; allowed: ND, as from torch_npu.npu_format_cast({name}, 2)")
    sizes = c_int64 * tensor.dim()
    storage = tensor.untyped_storage()
    handle: int | None = _toolkit().create_tensor(
        sizes(*tensor.shape),
        tensor.dim(),
        dtypes.code_of(name, tensor.dtype),
        sizes(*tensor.stride()),
        tensor.storage_offset(),
        _ND,
        c_int64(storage.nbytes() // tensor.element_size()),
        1,
        storage.data_ptr(),
    )
    if handle is None:
        raise MemoryError(f"aclCreateTensor failed for {name}")
    return handle


def counts_other_cores_than(stream_handle: int) -> bool:
    """Tiling counts the cores of the stream that this thread is bound to, and `set_stream_limit` can change those."""
    toolkit, allowed, counted = _toolkit(), c_uint32(), c_uint32()
    for kind in _CORE_KINDS:
        toolkit.cores_of_stream(stream_handle, kind, allowed)
        toolkit.cores_of_thread(kind, counted)
        if allowed.value != counted.value:
            return True
    return False


def _tile_for_the_cores_of(stream: Any) -> None:
    if counts_other_cores_than(handle := stream.npu_stream):
        # torch_npu remembers which stream it bound last. An operator of its own keeps that memory true.
        torch.zeros(1, device=stream.device)
        _toolkit().use_cores_of_stream(handle)


class Functions:
    """The two steps of one operator, from our package and never from another that has the same name."""

    def __init__(self, definition: Definition) -> None:
        library = ctypes.CDLL(str(packages.find_package(definition.type, definition.aclnn_name) / packages.API_LIBRARY))
        self._plan = library[f"aclnn{definition.aclnn_name}GetWorkspaceSize"]
        self._plan.argtypes = parameter_types(definition)
        self._launch = library[f"aclnn{definition.aclnn_name}"]
        self._launch.argtypes = [c_void_p, c_uint64, c_void_p, c_void_p]
        self._plan.errcheck = self._launch.errcheck = _raise_on_failure
        self._outputs = separate_outputs(definition)
        self._names = [each.name for each in definition.inputs] + [definition.outputs[i].name for i in self._outputs]
        self._fields = [_ATTRIBUTES[each.kind][1] for each in definition.attributes]

    def call(
        self,
        inputs: Sequence[torch.Tensor | None],
        attributes: "ctypes.Array[CAttribute]",
        outputs: Sequence[torch.Tensor],
    ) -> None:
        """Launch on the current stream of the outputs' device, without waiting for the result."""
        npu: Any = torch.get_device_module("npu")
        device = outputs[0].device
        handles: list[int | None] = []
        with npu.device(device):
            stream = npu.current_stream()
            _tile_for_the_cores_of(stream)
            try:
                for name, tensor in zip(self._names, [*inputs, *(outputs[i] for i in self._outputs)], strict=True):
                    handles.append(None if tensor is None else _create_tensor(name, tensor))
                size, executor = c_uint64(), c_void_p()
                values = map(getattr, attributes, self._fields)
                self._plan(*handles[: len(inputs)], *values, *handles[len(inputs) :], size, executor)
                # The allocator hands this block out again only to later work on the same stream.
                workspace = torch.empty(size.value, dtype=torch.uint8, device=device)
                # Reading npu_stream drains torch_npu's task queue, which keeps the launches in order. So it comes last.
                self._launch(workspace.data_ptr(), size, executor, stream.npu_stream)
            finally:
                for handle in filter(None, handles):
                    _toolkit().destroy_tensor(handle)
