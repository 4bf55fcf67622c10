"""A compiled OpDef, and a call of it in the terms of the C interface."""

import ctypes
import math
import os
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ascend_attention.runtime import dtypes, interface
from ascend_attention.runtime.definition import Attribute, AttributeValue, Definition, KernelBinaries, KernelVariant
from ascend_attention.runtime.interface import ABSENT, MAX_RANK, CAttribute, CTensor

TensorSpec = tuple[Sequence[int], torch.dtype]
_LIST_FORMATS = {"int": "q", "float": "f", "bool": "?"}


class Library:
    """A compiled library of OpDefs with their host code."""

    def __init__(self, path: Path) -> None:
        self.handle = ctypes.c_void_p()
        interface.library().op_runtime_open(os.fsencode(path), self.handle)
        interface.library().op_runtime_describe_library(self.handle)
        described = interface.last_description()
        self.tiling_structs: dict[str, list[str]] = described["tiling_structs"]
        self.tiling_struct_of: dict[str, str] = described["tiling_struct_of"]
        self.definitions = {
            name: Definition.parse(name, each)
            for name, each in described["operators"].items()
            if each["inputs"] or each["outputs"]
        }


@dataclass(slots=True)
class Call:
    """Everything is in the OpDef's order."""

    tensors: list[Any]
    """The inputs and then the outputs. None is an absent input, or an output that is yet to be allocated."""
    attributes: Sequence[AttributeValue]


class CCall(NamedTuple):
    """The first arguments of the C functions. They fill in the outputs' shapes and dtypes."""

    library: ctypes.c_void_p
    type: bytes
    tensors: "ctypes.Array[CTensor]"
    attributes: "ctypes.Array[CAttribute]"

    def spec(self, slot: int) -> TensorSpec:
        tensor = self.tensors[slot]
        return tuple(tensor.shape[: tensor.rank]), dtypes.with_code(tensor.dtype)

    def allocate_outputs(self, call: Call, first_output: int, device: torch.device) -> list[torch.Tensor]:
        """All outputs, with new tensors for those that the call leaves open."""
        outputs = call.tensors[first_output:]
        for slot, tensor in enumerate(outputs, start=first_output):
            if tensor is None:
                shape, dtype = self.spec(slot)
                outputs[slot - first_output] = tensor = torch.empty(shape, dtype=dtype, device=device)
                self.tensors[slot].data = tensor.data_ptr()
        return outputs


class TensorList(list[torch.Tensor]):
    """A dynamic input or output."""

    is_cpu = True
    packed: "ctypes.Array[CTensor]"  # Lives as long as the call.

    def numel(self) -> int:
        return sum(each.numel() for each in self)


def _pack_tensor(name: str, tensor: torch.Tensor | TensorSpec | TensorList | None) -> CTensor:
    if tensor is None:
        return CTensor(rank=ABSENT)
    if isinstance(tensor, TensorList):
        tensor.packed = (CTensor * len(tensor))(*(_pack_tensor(name, each) for each in tensor))
        return CTensor(ctypes.addressof(tensor.packed), tensor.packed[0].dtype, 1, (len(tensor),))
    shape, dtype = (tensor.shape, tensor.dtype) if isinstance(tensor, torch.Tensor) else tensor
    code = dtypes.code_of(name, dtype)
    if len(shape) > MAX_RANK:
        raise ValueError(f"{name} has {len(shape)} axes; allowed: at most {MAX_RANK}")
    if not isinstance(tensor, torch.Tensor):
        return CTensor(None, code, len(shape), tuple(shape))
    outer_stride = math.prod(shape[1:]) if tensor.is_contiguous() else tensor.stride(0)
    return CTensor(tensor.data_ptr(), code, len(shape), tuple(shape), outer_stride)


def _pack_list(attribute: Attribute, values: object) -> CAttribute:
    if not isinstance(values, list | tuple):
        raise TypeError(f"{attribute.name} is {values!r}; allowed: a {attribute.kind}")
    kind = attribute.kind.removeprefix("list[").removesuffix("]")
    items = [_pack_attribute(Attribute(f"{attribute.name}[{i}]", kind, None), each) for i, each in enumerate(values)]
    numbers = [item.real if kind == "float" else item.integer for item in items]
    return CAttribute(integer=len(items), text=struct.pack(f"{len(items)}{_LIST_FORMATS[kind]}", *numbers))


def _pack_attribute(attribute: Attribute, value: object) -> CAttribute:
    if attribute.kind.startswith("list"):
        return _pack_list(attribute, value)
    if attribute.kind == "str":
        return CAttribute(text=interface.c_string(attribute.name, value))
    if attribute.kind == "float" and isinstance(value, int | float):
        return CAttribute(real=value)
    if not isinstance(value, int):
        raise TypeError(f"{attribute.name} is {value!r}; allowed: a value of type {attribute.kind}")
    if not -(2**63) <= value < 2**63:
        raise ValueError(f"{attribute.name} is {value}; allowed: a 64-bit integer")
    return CAttribute(integer=value)


class Operator:
    def __init__(
        self,
        library: Library,
        type_name: str,
        find_kernel: Callable[[KernelVariant], KernelBinaries],
        *,
        is_ours: bool,
        auto_sync: bool = False,
    ) -> None:
        self.definition = definition = library.definitions[type_name]
        self.find_kernel = find_kernel
        """The simulator's binary."""
        self.is_ours = is_ours
        """Ours take int64 for int32."""
        self.auto_sync = auto_sync
        self.parameters = [*definition.inputs, *definition.outputs]
        self.input_count = len(definition.inputs)
        self.written = [slot for slot in definition.overwritten if slot is not None]
        self.defaults: dict[str, Any] = {each.name: each.default for each in definition.attributes}
        twin = type_name.removeprefix("Aa")
        self.kernel_name = twin if is_ours and twin in library.definitions else type_name
        """What a simulated launch is called. A twin of one of CANN's types runs that type's kernel."""
        self._library = library

    def pack(self, call: Call) -> CCall:
        """A tensor may be given by its shape and dtype."""
        tensors = [_pack_tensor(each.name, given) for each, given in zip(self.parameters, call.tensors, strict=True)]
        attributes = list(map(_pack_attribute, self.definition.attributes, call.attributes))
        return CCall(
            self._library.handle,
            self.definition.type.encode(),
            (CTensor * len(tensors))(*tensors),
            (CAttribute * len(attributes))(*attributes),
        )

    def infer(self, inputs: Sequence[TensorSpec | None], attributes: Mapping[str, AttributeValue]) -> list[TensorSpec]:
        """The outputs' shapes and dtypes. As in graph mode, -1 is an unknown size and [-2] an unknown rank.

        The last inputs and any attributes may be left out.
        """
        tensors = [*inputs, *[None] * (len(self.parameters) - len(inputs))]
        packed = self.pack(Call(tensors, [attributes.get(*each) for each in self.defaults.items()]))
        interface.library().op_runtime_infer(*packed)
        return [packed.spec(slot) for slot in range(self.input_count, len(tensors))]

    def check(self, call: Call) -> None:
        """The checks that need neither data nor a chip."""
        interface.library().op_runtime_check(*self.pack(call))
