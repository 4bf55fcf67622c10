"""Stands in for the graph compilers. It checks torchair's GE graph against our OpDefs, and runs the FX graph."""

import copy
import warnings
from types import ModuleType
from typing import Any

import torch

from ascend_attention._torch import private
from ascend_attention.runtime import dtypes, package
from ascend_attention.runtime.definition import Definition

_ATTRIBUTE_KINDS = {"i": "int", "f": "float", "b": "bool", "s": "str"}


def _dtype(node: Any, output: int) -> torch.dtype | None:
    """None for a step within a converter, which the engine would infer."""
    if node.type == "Cast":
        return dtypes.with_code(node.attr["dst_type"].i)
    description = node.output_desc[output]
    is_known = "_meta" in description.attr or node.type in ("Data", "RefData", "Const")
    return dtypes.with_code(private.ge_dtype_of_proto(description.dtype)) if is_known else None


def _check_node(node: Any, definition: Definition, nodes: dict[str, Any]) -> None:
    for described, declared in ((node.input_desc, definition.inputs), (node.output_desc, definition.outputs)):
        if (names := [each.name for each in described]) != (allowed := [each.name for each in declared]):
            raise ValueError(f"it has {', '.join(names)}; allowed: {', '.join(allowed)}")
    kinds, attributes = {each.name: each.kind for each in definition.attributes}, {}
    for name, value in node.attr.items():
        if not name.startswith("_"):  # The others are the engine's own.
            field = value.WhichOneof("value")
            if name not in kinds or _ATTRIBUTE_KINDS.get(field) != kinds[name]:
                raise ValueError(f"its attribute {name} is not declared, or has another type")
            attributes[name] = value.s.decode() if field == "s" else getattr(value, field)
    inputs: list[Any] = []
    for parameter, source in zip(definition.inputs, node.input, strict=False):
        if not source and parameter.required:
            raise ValueError(f"its input {parameter.name} is missing")
        producer, _, output = source.rpartition(":")
        inputs.append(([-2], _dtype(nodes[producer], int(output))) if source else None)
    if any(each is not None and each[1] is None for each in inputs):
        return
    for index, (_, dtype) in enumerate(package.operator(definition.type).infer(inputs, attributes)):
        if (given := _dtype(node, index)) not in (None, dtype):
            raise ValueError(f"its output {definition.outputs[index].name} is {given}; allowed: {dtype}")


def _check(graph: Any) -> None:
    definitions, nodes = package.library().definitions, {node.name: node for node in graph.op}
    for node in graph.op:
        if node.type in definitions:
            try:
                _check_node(node, definitions[node.type], nodes)
            except (ValueError, TypeError) as error:
                raise RuntimeError(f"the graph's node {node.name} does not fit its OpDef: {error}") from None


def _without_strides(module: Any) -> Any:
    """In compiled code a view never fails for its strides. The graph is functional, so a copy is as good."""
    graph = copy.deepcopy(module.graph)
    for node in graph.nodes:
        if str(node.target) in ("aten.view.default", "aten._unsafe_view.default"):
            node.target = torch.ops.aten.reshape.default
    return torch.fx.GraphModule(module, graph)


def stand_in_for_the_engine(converter: ModuleType) -> None:
    graph_class = converter.GeConcreteGraph
    export = graph_class.__call__
    if export.__module__ == __name__:
        return

    def run(self: Any, *inputs: Any) -> Any:
        if self.config.export.export_mode:
            return export(self, *inputs)
        if "simulated" not in vars(self):
            _check(self.graph)
            self.simulated = _without_strides(self.fx_graph)
        return self.simulated(*inputs)

    graph_class.__call__ = run
    graph_class.codegen = lambda *_, **__: None  # Generated code would call the engine. torchair then caches nothing.


def stand_in_for_inductor() -> None:
    """For a card it writes Triton kernels."""
    compile_with_inductor = private.InductorBackend.__call__

    def compile_graph(self: Any, module: Any, inputs: Any, **options: Any) -> Any:
        values = [node.meta.get("example_value") for node in module.graph.nodes]
        if not any(isinstance(each, torch.Tensor) and each.device.type == "npu" for each in values):
            return compile_with_inductor(self, module, inputs, **options)
        warnings.warn("the simulated card has no Triton, so it runs Inductor's graphs call by call", stacklevel=1)
        backend = private.aot_autograd(fw_compiler=lambda graph, _: private.make_boxed_func(_without_strides(graph)))
        return backend(module, inputs)

    private.InductorBackend.__call__ = compile_graph
