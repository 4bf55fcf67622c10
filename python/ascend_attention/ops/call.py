"""A torch operator's call in its OpDef's terms, and the way from there to a launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention.ops import arguments
from ascend_attention.runtime.definition import AttributeValue, Definition, Parameter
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


def as_results(outputs: Sequence[Any]) -> Any:
    """What a torch operator returns for so many outputs."""
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None


class Launcher:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self._inputs = operator.definition.inputs
        self._slots = {each.name: slot for slot, each in enumerate(self._inputs)}
        self._attribute_names = {each.name for each in operator.definition.attributes}
        self._overwritten = written_inputs(operator.definition)
        self._written = [slot for slot in self._overwritten if slot is not None]

    def launch(self, call: Call) -> Any:
        inputs, attributes, paged = call
        for tensor in inputs:
            if tensor is not None and (not tensor.is_cpu or tensor.dtype == torch.int64):
                self._require_one_device(inputs)
                inputs = list(map(self._narrowed, self._inputs, inputs))
                break
        if self._written:
            return self._launch_in_place(Call(inputs, attributes, paged))
        if paged:
            self._add_page_strides(inputs, attributes, paged)
        return as_results(self._operator.launch(inputs, attributes, paged=paged))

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
        storages = [target.untyped_storage() for target in targets.values()]
        inputs = list(call.inputs)
        for slot, tensor in enumerate(inputs):
            if slot in targets:
                inputs[slot] = self._writable(self._inputs[slot], targets[slot], call.paged)
            elif tensor is not None and tensor.untyped_storage() in storages:
                inputs[slot] = tensor.clone()  # Or the kernel could read what it has just written.
        self._add_page_strides(inputs, call.attributes, call.paged)
        outputs = self._operator.launch(
            inputs,
            call.attributes,
            outputs=[None if slot is None else inputs[slot] for slot in self._overwritten],
            paged=call.paged,
        )
        for slot, target in targets.items():
            if inputs[slot] is not target:
                target.copy_(outputs[self._overwritten.index(slot)])
        torch.autograd.graph.increment_version(targets.values())
        return as_results([each for each, slot in zip(outputs, self._overwritten, strict=True) if slot is None])

    @staticmethod
    def _writable(parameter: Parameter, target: torch.Tensor, paged: Sequence[str]) -> torch.Tensor:
        """The tensor itself if a kernel can address it, or else a dense copy."""
        if target.is_contiguous():
            return target
        if any(stride == 0 and size > 1 for size, stride in zip(target.shape, target.stride(), strict=True)):
            raise ValueError(f"{parameter.name} has strides {target.stride()}; allowed: no expanded axis to write to")
        addressable = parameter.name in paged and parameter.ignore_contiguous and only_pages_are_strided(target)
        return target if addressable else target.contiguous()
