"""The one launcher: calls any OpDef's operator on a card, by its host kernel or on the simulator."""

import ctypes
import functools
import itertools
import math
import os
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascend_attention import cpu
from ascend_attention.runtime import aclnn, interface
from ascend_attention.runtime.definition import Attribute, AttributeValue, Definition, KernelVariant
from ascend_attention.runtime.host_plan import HostPlan, TensorSpec
from ascend_attention.runtime.interface import ABSENT, DTYPE_CODES, DTYPES, MAX_RANK, CAttribute, COptions, CTensor
from ascend_attention.simulator import interruptible
from ascend_attention.simulator.launch import Launch
from ascend_attention.simulator.run import Run, current_run

# CTensor's bytes for each rank. Packing them at once is several times faster than setting its fields.
_TENSOR_LAYOUTS = [struct.Struct(f"Pii{rank}q{8 * (MAX_RANK - rank)}xq") for rank in range(MAX_RANK + 1)]
_NO_TENSOR = bytes(CTensor(rank=ABSENT))
_TENSOR_HEADER = struct.Struct(f"Pii{MAX_RANK}q")
_ADDRESS = struct.Struct("P")
_CPU = torch.device("cpu")
_LARGE_COPY_BYTES = 1 << 24


class Library:
    """A compiled library of OpDefs with their host code."""

    def __init__(self, path: Path) -> None:
        self.handle = ctypes.c_void_p()
        interface.library().ascendsim_open(os.fsencode(path), self.handle)
        interface.library().ascendsim_describe_library(self.handle)
        described = interface.last_description()
        self.tiling_structs: dict[str, list[str]] = described["tiling_structs"]
        self.definitions = {
            name: Definition.parse(name, each) for name, each in described["operators"].items() if each["outputs"]
        }


def _describe(name: str, shape: Sequence[int], dtype: torch.dtype, data: int = 0, outer_stride: int = 0) -> bytes:
    if (code := DTYPE_CODES.get(dtype)) is None:
        raise TypeError(f"{name} has dtype {dtype}, which no operator takes")
    if (rank := len(shape)) > MAX_RANK:
        raise ValueError(f"{name} has {rank} axes; allowed: at most {MAX_RANK}")
    return _TENSOR_LAYOUTS[rank].pack(data, code, rank, *shape, outer_stride)


def _spec_at(tensors: "ctypes.Array[CTensor]", slot: int) -> TensorSpec:
    _, code, rank, *shape = _TENSOR_HEADER.unpack_from(tensors, slot * len(_NO_TENSOR))
    return tuple(shape[:rank]), DTYPES[code]


def _pack_attribute(attribute: Attribute, value: object) -> CAttribute:
    if attribute.kind == "str":
        return CAttribute(text=interface.c_string(attribute.name, value))
    if attribute.kind == "float" and isinstance(value, int | float):
        return CAttribute(real=value)
    if not isinstance(value, int):
        raise TypeError(f"{attribute.name} is {value!r}; allowed: a value of type {attribute.kind}")
    if not -(2**63) <= value < 2**63:
        raise ValueError(f"{attribute.name} is {value}; allowed: a 64-bit integer")
    return CAttribute(integer=value)


@functools.cache
def _host_options(level: str, threads: int) -> COptions:
    return COptions(simd_level=cpu.LEVELS.index(level), threads=threads)


def _device_of(inputs: Sequence[torch.Tensor | None]) -> torch.device:
    for tensor in inputs:
        if tensor is not None and not tensor.is_cpu:
            return tensor.device
    return _CPU


def only_pages_are_strided(tensor: torch.Tensor) -> bool:
    """Whether a cache that is not contiguous can be read in place, given the stride of its first axis."""
    return not tensor.is_contiguous() and tensor[0].is_contiguous()


class Operator:
    def __init__(
        self,
        library: Library,
        type_name: str,
        find_kernel: Callable[[KernelVariant], Path],
        *,
        auto_sync: bool,
    ) -> None:
        self.definition = library.definitions[type_name]
        self._library = library
        self._type = type_name.encode()
        self._find_kernel = find_kernel
        self._auto_sync = auto_sync
        self._parameters = [*self.definition.inputs, *self.definition.outputs]
        self._tensor_array = CTensor * len(self._parameters)
        self._no_outputs = [None] * len(self.definition.outputs)
        self._defaults = {each.name: each.default for each in self.definition.attributes}
        self._reals = [slot for slot, each in enumerate(self.definition.attributes) if each.kind == "float"]
        self._remembered_attributes = functools.lru_cache(maxsize=1024, typed=True)(
            lambda _signs, *values: self._pack_attributes(values)
        )

    def infer(self, inputs: Sequence[TensorSpec | None], attributes: Mapping[str, AttributeValue]) -> list[TensorSpec]:
        """The outputs' shapes and dtypes. As in graph mode, -1 is an unknown size and [-2] an unknown rank."""
        described = [
            _NO_TENSOR if spec is None else _describe(parameter.name, *spec)
            for spec, parameter in zip([*inputs, *self._no_outputs], self._parameters, strict=True)
        ]
        tensors, packed = self._pack(described, attributes)
        interface.library().ascendsim_infer(self._library.handle, self._type, tensors, packed)
        return [_spec_at(tensors, slot) for slot in range(len(inputs), len(tensors))]

    def launch(
        self,
        inputs: Sequence[torch.Tensor | None],
        attributes: Mapping[str, AttributeValue],
        *,
        outputs: Sequence[torch.Tensor | None] | None = None,
        paged: Sequence[str] = (),
    ) -> list[torch.Tensor]:
        """Run the operator where its tensors are: all on the CPU, or all on one NPU.

        The inputs named in `paged` may have any stride on their first axis. They are not copied for the host kernel,
        nor for a card or the simulator if the OpDef declares them IgnoreContiguous.
        """
        device = _device_of(inputs)
        run = current_run() if device is _CPU else None
        if run is None and device is _CPU:
            return self._launch_on_host(inputs, attributes, outputs or self._no_outputs, paged)
        given = [*inputs, *(outputs or self._no_outputs)]
        descriptions, copied = self._describe_call(given, paged, on_host=False)
        self.check_before_copying([given[slot] for slot in copied], given, attributes)
        tensors, packed = self._pack(descriptions, attributes)
        for slot, tensor in enumerate(inputs):
            if tensor is not None and slot in copied:
                given[slot] = dense = tensor.contiguous()
                _ADDRESS.pack_into(tensors, slot * len(_NO_TENSOR), dense.data_ptr())
        if run is None:
            return self._launch_on_card(given, tensors, packed, device)

        executor = self._plan(tensors, packed, run.options(auto_sync=self._auto_sync))
        results = self._allocate_outputs(given, tensors, _CPU)
        # CANN too launches nothing when every output is empty.
        if any(map(torch.Tensor.numel, results)):
            workspace = torch.empty(executor.workspace_bytes, dtype=torch.uint8, device=_CPU)
            run.launches.append(self._simulate(executor.handle, workspace))
        return results

    def plan_on_host(
        self,
        inputs: Sequence[torch.Tensor | None],
        attributes: Mapping[str, AttributeValue],
        outputs: Sequence[torch.Tensor | None],
        paged: Sequence[str],
    ) -> HostPlan:
        """Make the checks that need no data, for the SIMD level and the threads in force. See `launch`."""
        given = [*inputs, *outputs]
        descriptions, copied = self._describe_call(given, paged, on_host=True)
        tensors, packed = self._pack(descriptions, attributes)
        executor = self._plan(tensors, packed, _host_options(cpu.simd_level(), torch.get_num_threads()))
        specs = {slot: _spec_at(tensors, slot) for slot in range(len(inputs), len(given))}
        fresh = {slot: spec for slot, spec in specs.items() if given[slot] is None}
        return HostPlan(executor, fresh, copied, is_empty=all(0 in shape for shape, _ in specs.values()))

    def check_before_copying(
        self,
        originals: Iterable[torch.Tensor | None],
        given: Sequence[torch.Tensor | None],
        attributes: Mapping[str, AttributeValue],
    ) -> None:
        """If a copy of `originals` is large, check the call first, so that a refusal costs no memory.

        `given` are its inputs, and perhaps its outputs.
        """
        if sum(each.nbytes for each in originals if each is not None) > _LARGE_COPY_BYTES:
            described = [
                _NO_TENSOR if each is None else _describe(parameter.name, each.shape, each.dtype, each.data_ptr())
                for each, parameter in itertools.zip_longest(given, self._parameters)
            ]
            self._check_shapes(*self._pack(described, attributes))

    def _check_shapes(self, tensors: "ctypes.Array[CTensor]", packed: "ctypes.Array[CAttribute]") -> None:
        """The checks that need no data. They are the same for every chip."""
        run = current_run()
        self._plan(tensors, packed, Run(run.soc if run else "ascend910b", validate=False).options(auto_sync=False))

    def _describe_call(
        self, given: Sequence[torch.Tensor | None], paged: Sequence[str], *, on_host: bool
    ) -> tuple[list[bytes], list[int]]:
        """Each tensor as the kernel will see it, and the inputs that must be copied for that."""
        descriptions, copied = [_NO_TENSOR] * len(given), []
        for slot, (tensor, parameter) in enumerate(zip(given, self._parameters, strict=True)):
            if tensor is None:
                continue
            shape = tensor.shape
            stride = tensor.stride()[0] if shape else 0
            if slot < len(self.definition.inputs) and not tensor.is_contiguous():
                may_stride = parameter.name in paged and (on_host or parameter.ignore_contiguous)
                if not (may_stride and only_pages_are_strided(tensor)):
                    copied.append(slot)
                    stride = math.prod(shape[1:])
            descriptions[slot] = _describe(parameter.name, shape, tensor.dtype, tensor.data_ptr(), stride)
        return descriptions, copied

    def _launch_on_host(
        self,
        inputs: Sequence[torch.Tensor | None],
        attributes: Mapping[str, AttributeValue],
        outputs: Sequence[torch.Tensor | None],
        paged: Sequence[str],
    ) -> list[torch.Tensor]:
        plan = self.plan_on_host(inputs, attributes, outputs, paged)
        given = [
            each.contiguous() if each is not None and slot in plan.copied else each
            for slot, each in enumerate((*inputs, *outputs))
        ]
        fresh = iter(plan.run([0 if each is None else each.data_ptr() for each in given]))
        return [next(fresh) if each is None else each for each in outputs]

    @functools.cached_property
    def _aclnn(self) -> aclnn.Functions:
        return aclnn.Functions(self.definition)

    def _launch_on_card(
        self,
        given: Sequence[torch.Tensor | None],
        tensors: "ctypes.Array[CTensor]",
        packed: "ctypes.Array[CAttribute]",
        device: torch.device,
    ) -> list[torch.Tensor]:
        """aclnn takes its outputs ready made, so our copy of op_host infers them. It reads no tensor's data."""
        interface.library().ascendsim_infer(self._library.handle, self._type, tensors, packed)
        results = self._allocate_outputs(given, tensors, device)
        if not any(map(torch.Tensor.numel, results)):
            self._check_shapes(tensors, packed)  # CANN would skip the tiling, and the checks with it.
        self._aclnn.call(given[: len(self.definition.inputs)], packed, results)
        return results

    def _plan(
        self, tensors: "ctypes.Array[CTensor]", packed: "ctypes.Array[CAttribute]", options: COptions
    ) -> interface.Executor:
        return interface.Executor(self._library.handle, self._type, tensors, packed, options)

    def _allocate_outputs(
        self, given: Sequence[torch.Tensor | None], tensors: "ctypes.Array[CTensor]", device: torch.device
    ) -> list[torch.Tensor]:
        first = len(self.definition.inputs)
        results = []
        for index in range(first, len(given)):
            if (tensor := given[index]) is None:
                shape, dtype = _spec_at(tensors, index)
                tensor = torch.empty(size=shape, dtype=dtype, device=device)
            _ADDRESS.pack_into(tensors, index * len(_NO_TENSOR), tensor.data_ptr())
            results.append(tensor)
        return results

    def _pack(
        self, descriptions: Sequence[bytes], attributes: Mapping[str, AttributeValue]
    ) -> tuple["ctypes.Array[CTensor]", "ctypes.Array[CAttribute]"]:
        values: list[Any] = list(map(attributes.get, self._defaults, self._defaults.values()))
        try:
            signs = tuple([math.copysign(1, values[slot]) for slot in self._reals])  # As keys, 0.0 and -0.0 are equal.
            packed = self._remembered_attributes(signs, *values)
        except TypeError:  # A value of the wrong type, which this refuses by name.
            packed = self._pack_attributes(values)
        return self._tensor_array.from_buffer_copy(b"".join(descriptions)), packed

    def _pack_attributes(self, values: Sequence[object]) -> "ctypes.Array[CAttribute]":
        return (CAttribute * len(values))(*map(_pack_attribute, self.definition.attributes, values))

    def _simulate(self, executor: ctypes.c_void_p, workspace: torch.Tensor) -> Launch:
        runtime = interface.library()
        runtime.ascendsim_describe_kernel(executor)
        needed = interface.last_description()
        variant = KernelVariant(
            needed["arch"],
            {parameter.name: dtype for parameter, dtype in zip(self._parameters, needed["dtypes"], strict=True)},
            needed["template_arguments"].split(",") if needed["template_arguments"] else [],
        )
        report = interruptible.launch(workspace.data_ptr(), executor, os.fsencode(self._find_kernel(variant)))
        size = ctypes.c_uint64()
        slices = runtime.ascendsim_slices(executor, size)
        return Launch.parse(self.definition.type, workspace.numel(), report, ctypes.string_at(slices, size.value))
