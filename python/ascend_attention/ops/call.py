"""A torch operator's call in its OpDef's terms, and the way from there to a launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention.ops import arguments
from ascend_attention.runtime.definition import AttributeValue, Definition, Parameter
from ascend_attention.runtime.host_plan import HostPlan
from ascend_attention.runtime.operator import Operator, only_pages_are_strided


class Call(NamedTuple):
    inputs: list[torch.Tensor | None]
    """In the OpDef's order."""
    attributes: dict[str, AttributeValue]
    """Those left out have the OpDef's default."""
    paged: Sequence[str] = ()
    """The inputs whose first axis may be strided."""


def needs_narrowing(parameter: Parameter, tensor: torch.Tensor) -> bool:
    return tensor.dtype == torch.int64 and "int32" in parameter.dtypes and "int64" not in parameter.dtypes


def written_inputs(definition: Definition) -> list[int | None]:
    """For each output, the input that it overwrites."""
    names = [each.name for each in definition.inputs]
    return [names.index(each.name) if each.name in names else None for each in definition.outputs]


def bytes_spanned(tensor: torch.Tensor) -> int:
    """From its first element to the end of its last."""
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def _may_overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """By address, since two storages can hold the same memory, as those made from one NumPy array do."""
    return -bytes_spanned(other) < other.data_ptr() - one.data_ptr() < bytes_spanned(one)


def as_results(outputs: Sequence[Any]) -> Any:
    """What a torch operator returns for so many outputs."""
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None


class Launcher:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self.definition = operator.definition
        self._inputs = operator.definition.inputs
        self._slots = {each.name: slot for slot, each in enumerate(self._inputs)}
        self._attribute_names = {each.name for each in operator.definition.attributes}
        self.overwritten = written_inputs(operator.definition)
        self._written = [slot for slot in self.overwritten if slot is not None]

    def launch(self, call: Call) -> Any:
        inputs, attributes, paged = call
        for parameter, tensor in zip(self._inputs, inputs, strict=True):
            if tensor is not None and tensor.is_cpu and not tensor.data_ptr() and tensor.numel():
                raise ValueError(f"{parameter.name} has elements but no memory; allowed: a storage that is not freed")
        for tensor in inputs:
            if tensor is not None and (not tensor.is_cpu or tensor.dtype == torch.int64):
                self._require_one_device(inputs)
                self._check_before_copying(self.wide_inputs(inputs), call)
                inputs = list(map(self._narrowed, self._inputs, inputs))
                break
        if self._written:
            return self._launch_in_place(Call(inputs, attributes, paged))
        if paged:
            self._add_page_strides(inputs, attributes, paged)
        return as_results(self._operator.launch(inputs, attributes, paged=paged))

    def plan_on_host(self, call: Call, wide: Sequence[int]) -> HostPlan | None:
        """For the `wide` inputs once narrowed. None if the kernel cannot write straight to what is in place."""
        for slot in self._written:
            target = call.inputs[slot]
            if target is not None and not self._is_addressable(self._inputs[slot], target, call.paged):
                return None
        inputs = self._with_stand_ins(call.inputs) if wide else call.inputs
        self._add_page_strides(inputs, call.attributes, call.paged)
        return self._operator.plan_on_host(inputs, call.attributes, self._outputs_in_place(inputs), call.paged)

    def wide_inputs(self, inputs: Sequence[torch.Tensor | None]) -> list[int]:
        """Those that must be narrowed to int32."""
        return [
            slot for slot, each in enumerate(inputs) if each is not None and needs_narrowing(self._inputs[slot], each)
        ]

    def _with_stand_ins(self, inputs: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
        """A tensor without data takes the place of each that has yet to be narrowed."""
        return [
            torch.empty(size=each.shape, dtype=torch.int32, device="meta")
            if each is not None and needs_narrowing(parameter, each)
            else each
            for parameter, each in zip(self._inputs, inputs, strict=True)
        ]

    def _check_before_copying(self, slots: Sequence[int], call: Call) -> None:
        if slots:
            originals = [call.inputs[slot] for slot in slots]
            self._operator.check_before_copying(originals, self._with_stand_ins(call.inputs), call.attributes)

    def _outputs_in_place(self, inputs: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
        return [None if slot is None else inputs[slot] for slot in self.overwritten]

    def _require_one_device(self, inputs: Sequence[torch.Tensor | None]) -> None:
        given = {each.name: tensor for each, tensor in zip(self._inputs, inputs, strict=True) if tensor is not None}
        arguments.require_tensors(**given)
        name, first = next(iter(given.items()))
        if first.device.type not in ("cpu", "npu"):
            raise ValueError(f"{name} is on {first.device}; allowed: cpu, npu")

    @staticmethod
    def _narrowed(parameter: Parameter, tensor: torch.Tensor | None) -> torch.Tensor | None:
        if tensor is None or not needs_narrowing(parameter, tensor):
            return tensor
        return arguments.as_int32(parameter.name, tensor)

    def _add_page_strides(
        self, inputs: Sequence[torch.Tensor | None], attributes: dict[str, AttributeValue], paged: Sequence[str]
    ) -> None:
        for name in paged:
            cache = inputs[self._slots[name]]
            attribute = f"{name}_page_stride"
            if cache is not None and attribute in self._attribute_names and only_pages_are_strided(cache):
                attributes[attribute] = cache.stride(0)

    def _launch_in_place(self, call: Call) -> Any:
        targets = {slot: tensor for slot in self._written if (tensor := call.inputs[slot]) is not None}
        copied = {}
        for slot, tensor in enumerate(call.inputs):
            if slot in targets:
                if not self._is_addressable(self._inputs[slot], targets[slot], call.paged):
                    copied[slot] = targets[slot]
            elif tensor is not None and any(_may_overlap(tensor, each) for each in targets.values()):
                copied[slot] = tensor  # Or the kernel could read what it has just written.
        self._check_before_copying(list(copied), call)
        inputs = list(call.inputs)
        for slot, tensor in copied.items():
            inputs[slot] = tensor.clone(memory_format=torch.contiguous_format)
        self._add_page_strides(inputs, call.attributes, call.paged)
        outputs = self._operator.launch(
            inputs, call.attributes, outputs=self._outputs_in_place(inputs), paged=call.paged
        )
        for slot, target in targets.items():
            if inputs[slot] is not target:
                target.copy_(outputs[self.overwritten.index(slot)])
        torch.autograd.graph.increment_version(targets.values())
        return as_results([each for each, slot in zip(outputs, self.overwritten, strict=True) if slot is None])

    @staticmethod
    def _is_addressable(parameter: Parameter, target: torch.Tensor, paged: Sequence[str]) -> bool:
        """Whether a kernel can write to the tensor itself, and not only to a dense copy."""
        if target.is_contiguous():
            return True
        if any(stride == 0 and size > 1 for size, stride in zip(target.shape, target.stride(), strict=True)):
            raise ValueError(f"{parameter.name} has strides {target.stride()}; allowed: no expanded axis to write to")
        return parameter.name in paged and parameter.ignore_contiguous and only_pages_are_strided(target)
