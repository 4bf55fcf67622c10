"""The OpDef, its inference, and the torch operator."""

import inspect

import pytest
import torch

import ascend_attention as aa
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.runtime import package
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.record import BF16, FP16, FP32
from ops.lightning_indexer.cases import Case
from support.backends import SOCS

INT64_MAX = 2**63 - 1
DATA = ["bfloat16", "float16", "bfloat16", "float16"]
FORMAT_ND = 2


def test_the_op_def_is_the_vendors():
    definition = package.library().definitions["LightningIndexer"]
    assert [(each.name, each.required, each.dtypes) for each in definition.inputs] == [
        ("query", True, DATA),
        ("key", True, DATA),
        ("weights", True, ["bfloat16", "float16", "float32", "float32"]),
        ("actual_seq_lengths_query", False, ["int32"]),
        ("actual_seq_lengths_key", False, ["int32"]),
        ("block_table", False, ["int32"]),
    ]
    assert [(each.name, each.required, each.dtypes) for each in definition.outputs] == [
        ("sparse_indices", True, ["int32"]),
        ("sparse_values", True, DATA),
    ]
    assert [(each.name, each.default) for each in definition.attributes] == [
        ("layout_query", "BSND"),
        ("layout_key", "BSND"),
        ("sparse_count", 2048),
        ("sparse_mode", 3),
        ("pre_tokens", INT64_MAX),
        ("next_tokens", INT64_MAX),
        ("return_values", False),
    ]
    assert all(each.auto_contiguous for each in definition.inputs)
    assert all(each.formats == [FORMAT_ND] for each in definition.inputs + definition.outputs)
    switched_on = ["DynamicCompileStatic", "DynamicFormat", "DynamicRankSupport", "DynamicShapeSupport"]
    flags = dict.fromkeys(switched_on, True) | {"NeedCheckSupport": False, "PrecisionReduce": False}
    assert definition.configs == dict.fromkeys(SOCS, flags)


@pytest.mark.parametrize(
    ("query", "key", "layouts", "expected"),
    [
        ([2, 3, 8, 128], [2, 99, 2, 128], ("BSND", "BSND"), (2, 3, 2, 7)),
        ([-1, -1, 8, 128], [-1, 128, 1, 128], ("BSND", "PA_BSND"), (-1, -1, 1, 7)),
        ([-1, 8, 128], [-1, -1, 128], ("TND", "TND"), (-1, -1, 7)),
        ([-2], [5, 128, 1, 128], ("TND", "PA_BSND"), (-1, 1, 7)),
        ([4, 1, 8, 128], [-2], ("BSND", "BSND"), (4, 1, -1, 7)),
        ([-2], [-2], ("BSND", "PA_BSND"), (-1, -1, -1, 7)),
    ],
)
@pytest.mark.parametrize("return_values", [False, True])
def test_inference_with_unknown_sizes_and_ranks(query, key, layouts, expected, return_values):
    outputs = OPERATORS["lightning_indexer"].operator.infer(
        [(query, FP16), (key, FP16), ([-2], FP32), None, None, None],
        {"layout_query": layouts[0], "layout_key": layouts[1], "sparse_count": 7, "return_values": return_values},
    )
    assert outputs == [(expected, torch.int32), (expected if return_values else (0,), FP16)]


def test_the_reference_takes_the_same_arguments():
    def defaults(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    assert defaults(aa.reference.lightning_indexer) == defaults(aa.lightning_indexer)


@pytest.mark.parametrize("layouts", LAYOUT_PAIRS, ids="-".join)
@pytest.mark.parametrize("return_value", [False, True])
def test_opcheck(layouts, return_value):
    inputs = Case([(2, 40), (2, 40)], 8, layouts, options={"return_value": return_value}).inputs()
    inputs["key"].nan_to_num_()
    results = torch.library.opcheck(torch.ops.ascend_attention.lightning_indexer.default, (), inputs)
    assert set(results.values()) == {"SUCCESS"}


def test_compiles_as_one_graph():
    compiled = torch.compile(aa.lightning_indexer, fullgraph=True, dynamic=True, backend="aot_eager")
    for keys in (100, 300):
        Case([(3, keys), (2, 50)], 8, PAGED).check(compiled)


def test_meta_tensors_give_shapes_and_refusals():
    query, key = (
        torch.empty(2, 3, 8, 32, dtype=BF16, device="meta"),
        torch.empty(2, 9, 2, 32, dtype=BF16, device="meta"),
    )
    indices, values = aa.lightning_indexer(query, key, query[..., 0], sparse_count=5)
    assert (indices.shape, indices.dtype, values.shape, values.dtype) == ((2, 3, 2, 5), torch.int32, (0,), BF16)
    with pytest.raises(ValueError, match="layout_query is 'SBH'"):
        aa.lightning_indexer(query, key, query[..., 0], layout_query="SBH")
