"""The OpDef's inference, and the torch operator."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.runtime import dtypes
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.int8_attention import INT8_OUT
from ascend_attention.samples.record import BF16, FP32
from ops.int8_attention.cases import Case
from support.backends import SOCS


def test_it_is_defined_for_each_chip_and_cann_copies_no_cache():
    definition = OPERATORS["int8_attention"].operator.definition
    assert set(definition.configs) == set(SOCS)
    in_place = [each.name for each in definition.inputs if each.ignore_contiguous]
    assert in_place == ["key", "value", "key_scale", "value_scale"]
    assert all(each.auto_contiguous != each.ignore_contiguous for each in definition.inputs)


@pytest.mark.parametrize(
    ("query", "layout", "expected"),
    [([2, -1, 8, 64], "BSND", (2, -1, 8, 64)), ([-2], "BSND", (-1,) * 4), ([-2], "TND", (-1,) * 3)],
)
@pytest.mark.parametrize("return_lse", [False, True])
def test_inference_with_unknown_sizes_and_ranks(query, layout, expected, return_lse):
    attributes = {"softmax_scale": 1.0, "layout_query": layout, "layout_kv": layout, "return_lse": return_lse}
    inputs = [(query, torch.int8), *[([-2], torch.int8)] * 2, *[None] * 10]
    outputs = OPERATORS["int8_attention"].operator.infer(inputs, attributes | {"out_dtype": dtypes.table()[BF16].code})
    assert outputs == [(expected, BF16), (expected[:-1] if return_lse else (0,), FP32)]


@pytest.mark.parametrize(
    "case",
    [
        Case([(2, 40)] * 2, options={"return_lse": False, "out_dtype": torch.float16}),
        Case([(2, 40)] * 2, ("TND", "TND"), causal=True, options=INT8_OUT),
        Case([(2, 40), (1, 9)], PAGED, mask=(torch.bool, "SK"), k=8),
        Case([(2, 40)] * 2, per_channel=("key", "value")),
    ],
    ids=["defaults", "int8", "everything", "channels"],
)
def test_opcheck(case):
    inputs = {
        name: each.nan_to_num() if name.endswith("scale") and torch.is_tensor(each) else each
        for name, each in case.inputs().items()
    }
    torch.library.opcheck(torch.ops.ascend_attention.int8_attention.default, (), inputs)


@pytest.mark.parametrize("per_token", [(), ("query", "key", "value")], ids=["floats", "tensors"])
def test_compiles_as_one_graph(per_token):
    compiled = torch.compile(aa.int8_attention, fullgraph=True, dynamic=True, backend="aot_eager")
    for keys, spread in ((100, 3), (300, 2)):
        Case([(3, keys), (2, 50)], PAGED, per_token=per_token, spread=spread).check(compiled)


def test_meta_tensors_give_shapes():
    query = torch.empty(2, 3, 8, 32, dtype=torch.int8, device="meta")
    out, lse = aa.int8_attention(query, query, query, 1.0, 1.0, 1.0, return_lse=True)
    assert (out.shape, out.dtype, lse.shape, lse.dtype) == (query.shape, torch.float16, (2, 3, 8), FP32)
