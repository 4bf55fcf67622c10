"""Converts a torch operator's call into a node of torchair's GE graph. Imported only once torchair is."""

from typing import Any

import torch
import torchair
from torchair.ge import DataType, attr

from ascend_attention._torch import private
from ascend_attention.runtime.definition import Definition
from ascend_attention.runtime.operator import Call
from ascend_attention_tools import packages

_ATTRIBUTES = {"int": attr.Int, "float": attr.Float, "bool": attr.Bool, "str": attr.Str}
_INT32 = torch.iinfo(torch.int32)


def _as_int32(node: Any) -> Any:
    low, high = (torchair.ge.Const(limit, dtype=DataType.DT_INT64) for limit in (_INT32.min, _INT32.max))
    return torchair.ge.Cast(private.ge_minimum(private.ge_maximum(node, low), high), dst_type=DataType.DT_INT32)


class _Arguments:
    """Stands in for a graph's values, so that they can be mapped to the OpDef as eager arguments are."""

    def __init__(self) -> None:
        self._nodes: list[tuple[torch.Tensor, Any]] = []

    def stand_in(self, value: Any) -> Any:
        if not isinstance(value, torchair.ge.Tensor):
            return value
        meta = value.meta
        if not isinstance(meta, torch.Tensor):
            # An attribute is a constant. Reading the symbol makes torch.compile guard on its value.
            return meta.node.pytype(meta)
        dense = meta.new_empty(meta.shape)  # GE's tensors have no strides.
        self._nodes.append((dense, value))
        return dense

    def node_of(self, name: str, tensor: torch.Tensor) -> Any:
        for stand_in, node in self._nodes:
            if stand_in is tensor:
                return node
        raise RuntimeError(f"the input {name} is none of the operator's arguments, so it has no node in the graph")


def _add_node(definition: Definition, call: Call, arguments: _Arguments) -> Any:
    inputs: dict[str, Any] = dict.fromkeys(each.name for each in definition.inputs)
    for parameter, tensor in zip(definition.inputs, call.tensors, strict=False):
        if tensor is not None:
            node = arguments.node_of(parameter.name, tensor)
            is_wide = tensor.dtype is torch.int64 and parameter.takes_only_int32
            inputs[parameter.name] = _as_int32(node) if is_wide else node
    pairs = zip(definition.attributes, call.attributes, strict=True)
    attributes = {each.name: _ATTRIBUTES[each.kind](value) for each, value in pairs}
    # torchair finds an output that is in place by its name.
    names = [each.name for each in definition.outputs]
    outputs = private.ge_op(definition.type, inputs=inputs, outputs=names, attrs=attributes)
    return outputs if len(names) > 1 else [outputs]


def _keep_in_place(definition: Definition) -> None:
    """torchair copies a tensor before an operator writes it, unless its own table lists the operator."""
    if slots := {output: slot for output, slot in enumerate(definition.overwritten) if slot is not None}:
        private.extend_in_place_table(lambda table: lambda node: slots if node.type == definition.type else table(node))


def register(declared: Any) -> None:
    """Takes a `TorchOperator`."""
    definition = declared.operator.definition

    def convert(*positional: Any, **named: Any) -> Any:
        # Or GE would fail obscurely, or run another package's kernel.
        packages.find_package(definition.type, definition.aclnn_name)
        arguments = _Arguments()
        given = declared.by_op_def_name(
            list(map(arguments.stand_in, positional)), {name: arguments.stand_in(each) for name, each in named.items()}
        )
        return declared.results_of(_add_node(definition, declared.call_of(given), arguments))

    _keep_in_place(definition)
    torchair.register_fx_node_ge_converter(declared.overload)(convert)
