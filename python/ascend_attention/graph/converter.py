"""Converts a torch operator's call into a node of torchair's GE graph. Imported only once torchair is."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
import torchair
from torchair._ge_concrete_graph import ge_apis, graph_pass
from torchair._ge_concrete_graph.compat_ir import ge_op
from torchair.ge import DataType, attr

from ascend_attention.ops.call import Call, as_results, needs_narrowing, written_inputs
from ascend_attention.runtime.definition import Definition
from ascend_attention_tools import packages

_ATTRIBUTES = {"int": attr.Int, "float": attr.Float, "bool": attr.Bool, "str": attr.Str}
_INT32 = torch.iinfo(torch.int32)


def _as_int32(node: Any) -> Any:
    low, high = (torchair.ge.Const(limit, dtype=DataType.DT_INT64) for limit in (_INT32.min, _INT32.max))
    return torchair.ge.Cast(ge_apis.Minimum(ge_apis.Maximum(node, low), high), dst_type=DataType.DT_INT32)


class _Arguments:
    """Stands in for a graph's values, so that an operator's `call` can read them as it does eager arguments."""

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
    for parameter, tensor in zip(definition.inputs, call.inputs, strict=True):
        if tensor is not None:
            node = arguments.node_of(parameter.name, tensor)
            inputs[parameter.name] = _as_int32(node) if needs_narrowing(parameter, tensor) else node
    attributes = {
        each.name: _ATTRIBUTES[each.kind](call.attributes.get(each.name, each.default))
        for each in definition.attributes
    }
    names = [each.name for each in definition.outputs]
    # What torchair's own converters use. `ge.custom_op` is the same after a look-up that needs a running engine.
    outputs = ge_op(definition.type, inputs=inputs, outputs=names, attrs=attributes)
    # torchair finds an output that is in place by its name.
    pairs = zip(outputs if len(names) > 1 else [outputs], written_inputs(definition), strict=True)
    return as_results([output for output, slot in pairs if slot is None])


def _keep_in_place(definition: Definition) -> None:
    """torchair copies a tensor before an operator writes it, and drops that copy only for the types in its own table.

    It has no interface to that table. This adds our type and leaves the others as they are.
    """
    slots = {output: slot for output, slot in enumerate(written_inputs(definition)) if slot is not None}
    table = getattr(graph_pass, "_get_output_to_input_ref_idx", None)
    if not slots or table is None:
        return

    def extended_table(node: Any) -> Any:
        return slots if node.type == definition.type else table(node)

    graph_pass._get_output_to_input_ref_idx = extended_table


def register(overload: Any, definition: Definition, call: Callable[..., Call]) -> None:
    signature = inspect.signature(call)

    def convert(*positional: Any, **named: Any) -> Any:
        packages.find_package(definition.type)  # Or GE would fail obscurely, or run another package's kernel.
        arguments = _Arguments()
        given = {
            name: arguments.stand_in(each) for name, each in signature.bind(*positional, **named).arguments.items()
        }
        return _add_node(definition, call(**given), arguments)

    torchair.register_fx_node_ge_converter(overload)(convert)
    _keep_in_place(definition)
