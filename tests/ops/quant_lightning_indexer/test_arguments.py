"""Ordinary variations give the same result, and bad input an error that names it."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import FP8
from ops.lightning_indexer.cases import Case
from ops.quant_lightning_indexer.cases import QuantCase
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same, copied_shapes, running_on
from support.variations import ordinary_variations

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)

CASE = QuantCase(Case([(3, 200), (2, 90)], 16, PAGED))
CACHES = ["key", "key_dequant_scale"]
INTEGERS = ["actual_seq_lengths_query", "actual_seq_lengths_key", "block_table"]
TENSORS = ["query", "weights", "query_dequant_scale", *CACHES, *INTEGERS]

VARIATIONS = ordinary_variations(TENSORS, INTEGERS) | {
    "the vendor's modes and dtypes": lambda _: {"query_quant_mode": 0, "key_quant_mode": 0, "key_dtype": torch.int8},
    "weights that want gradients": lambda x: {"weights": x["weights"].requires_grad_()},
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_variation(name, backend):
    with running_on(backend):
        CASE.check(lambda **inputs: aa.quant_lightning_indexer(**inputs | VARIATIONS[name](inputs)))


@pytest.mark.parametrize("key_heads", [1, 3])
def test_keys_and_scales_that_share_their_pages_are_not_copied(key_heads, backend):
    case = QuantCase(Case([(3, 200), (2, 90)], 16, PAGED, key_heads=key_heads))
    inputs = case.inputs()
    parts = [inputs[name].flatten(1).view(torch.int8) for name in CACHES]
    for name, part in zip(CACHES, torch.cat(parts, 1).split([each.shape[1] for each in parts], 1), strict=True):
        inputs[name] = part.view(inputs[name].dtype).view(inputs[name].shape)
    with running_on(backend):
        copies = copied_shapes(lambda: aa.quant_lightning_indexer(**inputs))
        assert_same(aa.quant_lightning_indexer(**inputs), case.expected)
    assert not any(inputs[name].is_contiguous() or inputs[name].shape in copies for name in CACHES)


@pytest.mark.parametrize(("batch", "rows", "keys"), [(0, 2, 9), (2, 0, 9), (2, 3, 0), (0, 0, 0)])
def test_zero_sizes(batch, rows, keys, backend):
    query, key = torch.ones(batch, rows, 4, 16), torch.ones(batch, keys, 1, 16)
    with running_on(backend):
        indices = aa.quant_lightning_indexer(
            query.char(), key.char(), query[..., 0], query[..., 0], key[..., 0], sparse_count=5
        )
    assert_same(indices, torch.full((batch, rows, 1, 5), -1, dtype=torch.int32))


REFUSALS = [
    ({"query_quant_mode": 1}, ValueError, "query_quant_mode is 1; allowed: 0"),
    ({"key_quant_mode": -1}, ValueError, "key_quant_mode is -1; allowed: 0"),
    ({"key_quant_mode": None}, TypeError, "key_quant_mode is None"),
    ({"query_dtype": torch.float16}, ValueError, "query_dtype is torch.float16; allowed: None, torch.int8"),
    ({"key_dtype": 290}, ValueError, "key_dtype is 290, for hifloat8, which is not supported"),
    ({"query_dequant_scale": None}, TypeError, "query_dequant_scale is of type NoneType"),
    ({"key_dequant_scale": 0.5}, TypeError, "key_dequant_scale is of type float"),
    (
        {"query_dequant_scale": torch.ones(5, 1)},
        ValueError,
        r"query_dequant_scale has shape \[5, 1\]; allowed: \[5, 4\]",
    ),
    ({"key_dequant_scale": torch.ones(21, 16)}, ValueError, r"key_dequant_scale has .*allowed: \[21, 16, 1\]"),
    ({"key_dequant_scale": torch.ones(21, 16, 1).bfloat16()}, TypeError, "key_dequant_scale has dtype bfloat16"),
    ({"query": torch.ones(5, 4, 32).half()}, TypeError, "query has dtype float16; allowed.*: int8"),
    ({"key": torch.ones(21, 16, 1, 32).to(FP8)}, TypeError, "key has dtype float8_e4m3fn; allowed.*: int8$"),
    ({"query": torch.ones(5, 4, 32).to(torch.float8_e5m2)}, TypeError, "query has dtype float8_e5m2"),
    ({"query_dtype": FP8}, ValueError, "query_dtype is torch.float8_e4m3fn; allowed: .* as its tensor has"),
    ({"query_dtype": 296}, ValueError, "query_dtype is 296, for MXFP4, which is not supported"),
    ({"key": torch.empty(21, 16, 1, 16, dtype=torch.float4_e2m1fn_x2)}, TypeError, "key has dtype .* for MXFP4"),
    ({"key_dequant_scale": torch.empty(21, 16, 1, dtype=torch.float8_e8m0fnu)}, TypeError, "scale has .* or MXFP8"),
    ({"cmp_ratio": 4, "pre_tokens": 9}, ValueError, "pre_tokens is 9; allowed with cmp_ratio 4"),
    ({"query": torch.ones(5, 4, 24).char()}, ValueError, "query has a head width of 24"),
    ({"actual_seq_lengths_query": None}, ValueError, "actual_seq_lengths_query is None"),
    ({"actual_seq_lengths_key": None}, ValueError, "actual_seq_lengths_key is None"),
    ({"block_table": None}, ValueError, "block_table is None"),
    ({"actual_seq_lengths_key": [200, 225]}, ValueError, "actual_seq_lengths_key is 225 for request 1"),
    ({"block_table": [[21] * 13] * 2}, ValueError, "block_table is 21 for request 0"),
    ({"sparse_count": 8193}, ValueError, "sparse_count is 8193; allowed: 1..8192"),
    ({"sparse_mode": 1}, ValueError, "sparse_mode is 1"),
    ({"layout_key": "BSND"}, ValueError, "layout_key is 'BSND'"),
]


@pytest.mark.parametrize(("change", "error", "message"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusal(change, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.quant_lightning_indexer(**CASE.inputs() | change))


@pytest.mark.parametrize("name", TENSORS)
@pytest.mark.parametrize(("spoil", "error"), SPOILS.values(), ids=SPOILS)
def test_each_tensor_with_a_wrong_rank_dtype_or_device(name, spoil, error, backend):
    inputs = CASE.inputs()
    spoilt = inputs | {name: spoil(inputs[name])}
    assert_refused(backend, error, rf"\b{name} (has|is)", lambda: aa.quant_lightning_indexer(**spoilt))
