"""Runs on the simulated card: converts every sample with torchair, and writes the GE graphs to a JSON file."""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import torch
import torch_npu  # noqa: F401
import torchair
from torchair._ge_concrete_graph.fx2ge_converter import GeConcreteGraph
from torchair.ge._ge_graph import DataType, _ge_proto_dtype_to_ge_dtype

import ascend_attention as aa
from support.operator_samples import LARGE, SAMPLES, SMALL, Caller, assert_runs_as_eager, start_compiling_afresh

DTYPE_NAMES = {getattr(DataType, name): name for name in dir(DataType) if name.startswith("DT_")}
FIELDS = {"i": "int", "f": "float", "b": "bool", "s": "str"}


def describe(node):
    attributes = {}
    for name, value in node.attr.items():
        if (field := value.WhichOneof("value")) in FIELDS and not name.startswith("_"):
            attributes[name] = [FIELDS[field], value.s.decode() if field == "s" else getattr(value, field)]
    sources = [each for each in node.input if not each.endswith(":-1")]
    return {
        "type": node.type,
        "inputs": [[slot.name, source] for slot, source in zip(node.input_desc, sources, strict=False)],
        "outputs": [[each.name, DTYPE_NAMES[_ge_proto_dtype_to_ge_dtype(each.dtype)]] for each in node.output_desc],
        "shape": list(node.output_desc[0].shape.dim) if node.output_desc else None,
        "attributes": attributes,
    }


def convert(model, run, dynamic):
    """The graphs that `run` leads to, after torchair's own passes. Its dump is written before those."""
    graphs, optimize = [], GeConcreteGraph.optimize_graph_without_runtime

    def optimize_and_record(self, *arguments, **named):
        optimize(self, *arguments, **named)
        graphs.append({node.name: describe(node) for node in self.graph.op})

    config = torchair.CompilerConfig()
    backend = torchair.get_npu_backend(compiler_config=config)
    with start_compiling_afresh(), patch.object(GeConcreteGraph, optimize.__name__, optimize_and_record):
        run(torch.compile(model, backend=backend, fullgraph=True, dynamic=dynamic))
    return graphs


def convert_sample(sample, dynamic):
    def run(compiled):
        for size in (SMALL, LARGE) if dynamic else (SMALL,):
            assert_runs_as_eager(sample, size, compiled, "npu")

    return convert(Caller(sample), run, dynamic)


def convert_changing_attributes():
    def pick_and_attend(query, count):
        picks, _ = aa.lightning_indexer(query, query, query[..., 0], sparse_count=count)
        values, scale = aa.quantize(query)
        return aa.int8_attention(values, values, values, scale, scale, scale, sparse_indices=picks)

    def run(compiled):
        for rows, width, count in ((5, 16, 3), (9, 16, 3), (5, 16, 4), (5, 64, 4)):
            compiled(torch.ones(2, rows, 2, width).half().npu(), count)

    return convert(pick_and_attend, run, dynamic=True)


def convert_write_then_read():
    def write_and_quantize(cache, rows):
        return aa.quantize(aa.set_rows(cache, [3, 1], rows))

    return convert(write_and_quantize, lambda run: run(torch.zeros(5, 16).npu(), torch.ones(2, 16).npu()), dynamic=True)


found = {f"{sample} {dynamic}": convert_sample(sample, dynamic) for sample in SAMPLES for dynamic in (False, True)}
found |= {"changing attributes": convert_changing_attributes(), "write, then read": convert_write_then_read()}
Path(sys.argv[1]).write_text(json.dumps(found))
