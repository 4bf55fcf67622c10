"""The GE graphs that the real torchair makes of every operator, held against the OpDefs."""

import json
from pathlib import Path

import pytest
import torch

from support.backends import ROOT
from support.operator_samples import LARGE, SAMPLES, as_list, reach

GE_DTYPES = {
    torch.float32: "DT_FLOAT",
    torch.float16: "DT_FLOAT16",
    torch.bfloat16: "DT_BF16",
    torch.int8: "DT_INT8",
    torch.uint8: "DT_UINT8",
    torch.int32: "DT_INT32",
}


@pytest.fixture(scope="module")
def graphs(card, tmp_path_factory):
    """The script also runs each compiled call on the simulated card, and compares it with the eager one."""
    folder = tmp_path_factory.mktemp("torchair")
    card.python(Path(__file__).with_name("convert_samples.py"), "graphs.json", cwd=folder)
    return json.loads((folder / "graphs.json").read_text())


@pytest.fixture(params=[(sample, dynamic) for sample in SAMPLES for dynamic in (False, True)], ids=str)
def converted(request, graphs):
    return Converted(graphs, *request.param)


def only_node(graph, node_type):
    (node,) = (each for each in graph.values() if each["type"] == node_type)
    return node


class Converted:
    def __init__(self, graphs, sample, dynamic):
        (self.graph,) = graphs[f"{sample} {dynamic}"]  # A dynamic one has served two sizes.
        self.sample, self.dynamic, self.reached = sample, dynamic, reach(sample)
        self.definition = self.reached.definition
        self.node = only_node(self.graph, self.definition.type)

    def path_to(self, source):
        """The nodes from a graph input to this tensor, along their first inputs."""
        node = self.graph[source.partition(":")[0]]
        return [node] if node["type"] in ("Data", "Const") else [*self.path_to(node["inputs"][0][1]), node]


def test_each_input_has_its_slot_and_its_tensor(converted):
    assert [name for name, _ in converted.node["inputs"]] == [each.name for each in converted.definition.inputs]
    larger = reach(converted.sample, LARGE).inputs
    for (name, source), tensor, large in zip(converted.node["inputs"], converted.reached.inputs, larger, strict=True):
        assert (source == "") == (tensor is None), name
        if tensor is None or tensor.numel() == 0:
            continue
        data, *steps = converted.path_to(source)
        assert data["type"] == "Data"
        for size, small_size, large_size in zip(data["shape"], tensor.shape, large.shape, strict=True):
            assert size in (small_size, -1) if converted.dynamic else size == small_size
            assert size == -1 or not converted.dynamic or small_size == large_size
        parameter = next(each for each in converted.definition.inputs if each.name == name)
        if tensor.dtype == torch.int64 and "int64" not in parameter.dtypes:
            assert [each["type"] for each in steps] == ["Maximum", "Minimum", "Cast"]
            assert steps[-1]["attributes"]["dst_type"] == ["int", 3]
        else:
            assert steps == []


def test_each_attribute_has_its_name_type_and_value(converted):
    given = converted.reached.attributes
    expected = {each.name: [each.kind, given[each.name]] for each in converted.definition.attributes}
    for pair in expected.values():
        if pair[0] == "float":
            pair[1] = torch.tensor(pair[1], dtype=torch.float32).item()
    assert converted.node["attributes"] == expected


def test_outputs_are_named_and_reach_the_graphs_end(converted):
    outputs, slots = converted.node["outputs"], converted.definition.overwritten
    assert [name for name, _ in outputs] == [each.name for each in converted.definition.outputs]
    dtypes = [dtype for (_, dtype), slot in zip(outputs, slots, strict=True) if slot is None]
    assert dtypes == [GE_DTYPES[each.dtype] for each in as_list(converted.reached.results)]
    ends = only_node(converted.graph, "NetOutput")["inputs"]
    assert any(converted.node in converted.path_to(source) for _, source in ends)


def test_nothing_is_copied(converted):
    """So what is in place stays in place. torchair copies only an empty constant that stands for no tensor."""
    for node in converted.graph.values():
        if node["type"] == "TensorMove":
            source = converted.path_to(node["inputs"][0][1])[0]
            assert (source["type"], source["shape"]) == ("Const", [0])
        else:
            assert node["type"] in (
                "Data",
                "NetOutput",
                converted.definition.type,
                "Const",
                "Maximum",
                "Minimum",
                "Cast",
            )


def test_a_reader_gets_the_cache_that_was_written_in_place(graphs):
    (graph,) = graphs["write, then read"]
    (name,) = (name for name, node in graph.items() if node["type"] == "SetRows")
    assert graph[graph[name]["inputs"][0][1].partition(":")[0]]["type"] == "Data"
    assert only_node(graph, "RowQuantize")["inputs"] == [["x", f"{name}:0"]]


def test_an_attribute_that_changes_gives_a_new_graph(graphs):
    found = [
        (
            only_node(graph, "AaLightningIndexer")["attributes"]["sparse_count"][1],
            only_node(graph, "Int8FlashAttention")["attributes"]["softmax_scale"][1],
        )
        for graph in graphs["changing attributes"]
    ]
    assert found == [(3, 0.25), (4, 0.25), (4, 0.125)]


@pytest.fixture(scope="module")
def printed_without_the_package(card, tmp_path_factory):
    script = """
import sys, torch, torch_npu
import ascend_attention as aa
torch.compile(aa.quantize, backend="aot_eager", fullgraph=True)(torch.ones(2, 16))
print([name for name in sys.modules if "torchair." in name or name.endswith("_torch.converter")])
torch.compiler.reset()
x = torch.ones(2, 16, dtype=torch.int8)
for call in (
    lambda: torch.ops.ascend_attention.w8a8_linear(x, x.npu()),
    lambda: torch.compile(aa.quantize, backend="npu", fullgraph=True)(torch.ones(2, 16).npu()),
):
    try:
        call()
    except (ValueError, RuntimeError) as error:
        print(error)
"""
    return card.python("-c", script, flags=["--no-package"], cwd=tmp_path_factory.mktemp("no_package"))


def test_torchair_is_not_loaded_for_those_who_do_not_use_it(printed_without_the_package):
    assert printed_without_the_package.startswith("[]\n")


def test_a_torch_operator_refuses_mixed_devices(printed_without_the_package):
    assert "weight is on npu:0; allowed: cpu, where x is" in printed_without_the_package


def test_the_npu_backend_finds_the_converter_which_asks_for_the_package(printed_without_the_package):
    assert "backend='npu' raised" in printed_without_the_package
    assert "build it with `./build.sh npu`" in printed_without_the_package


def test_the_example(card, tmp_path):
    printed = card.python(ROOT / "examples/graph_npu.py", cwd=tmp_path)
    assert printed.endswith("3 steps match the eager calls\n")
