"""Ordinary variations give the same result, and bad input an error that names it."""

import numpy as np
import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import FP32
from ops.int8_attention.cases import Case
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same, copied_shapes, running_on
from support.variations import each, ordinary_variations

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)

LENGTHS = [(3, 200), (2, 90)]
CASE = Case(LENGTHS, PAGED, key_heads=2, mask=(FP32, "B1SK"), k=40)
PAGES = Case(LENGTHS, PAGED, key_heads=2)
DENSE = Case(LENGTHS, key_heads=2)
CACHES = ["key", "value", "key_scale", "value_scale"]
INTEGERS = ["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table"]
TENSORS = ["query", "query_scale", *CACHES, "attn_mask", *INTEGERS, "sparse_indices"]

VARIATIONS = ordinary_variations(TENSORS, INTEGERS) | {
    "heads before tokens": each(CACHES, lambda tensor: tensor.transpose(1, 2).contiguous().transpose(1, 2)),
    "numpy": lambda x: each(INTEGERS, torch.Tensor.numpy)(x) | {"softmax_scale": np.float32(32**-0.5)},
    "scales that want gradients": each(["query_scale", "key_scale"], torch.Tensor.requires_grad_),
}


def assert_same_results(backend, inputs, change):
    with running_on(backend):
        for actual, expected in zip(aa.int8_attention(**inputs | change), aa.int8_attention(**inputs), strict=True):
            assert_same(actual, expected)


@pytest.mark.parametrize("case", [CASE, PAGES, DENSE], ids=["sparse", "paged", "dense"])
@pytest.mark.parametrize("name", VARIATIONS)
def test_variation(name, case, backend):
    assert_same_results(backend, case.inputs(), VARIATIONS[name](case.inputs()))


def test_a_scale_without_axes_is_a_float(backend):
    inputs = Case(LENGTHS, per_token=(), probs="global").inputs()
    assert_same_results(backend, inputs, each(["query_scale", "key_scale", "value_scale"], torch.tensor)(inputs))


def test_lengths_default_to_the_whole_tensor(backend):
    assert_same_results(backend, Case([(3, 90)] * 2, mask=(FP32, "SK")).inputs(), dict.fromkeys(INTEGERS))


@pytest.mark.parametrize("case", [CASE, PAGES], ids=["sparse", "paged"])
@pytest.mark.parametrize("name", CACHES)
def test_a_strided_page_axis_is_not_copied(name, case, backend):
    inputs = case.inputs()
    cache = inputs[name]
    # Three elements between pages, so that they are not even aligned.
    change = {name: torch.nn.functional.pad(cache.flatten(1), (0, 3))[:, :-3].view(cache.shape)}
    assert_same_results(backend, inputs, change)
    with running_on(backend):
        assert cache.shape not in copied_shapes(lambda: aa.int8_attention(**inputs | change))


def test_one_page_expanded_to_a_whole_cache(backend):
    inputs = PAGES.inputs()
    page = inputs["block_table"][0, 0]
    expanded = each(CACHES, lambda cache: cache[page].expand_as(cache))(inputs)
    assert_same_results(backend, inputs | each(CACHES, torch.Tensor.contiguous)(expanded), expanded)


@pytest.mark.parametrize(
    ("case", "argument", "axis"),
    [
        (Case([(4, 3)], spare_rows=1, causal=True, probs="global", mask=(torch.bfloat16, "BH1K")), "kv", "keys"),
        (Case([(3, 49)], spare_rows=1, probs="global", mask=(torch.bool, "BHS1")), "query", "rows"),
    ],
)
def test_a_length_past_the_mask_is_refused_by_its_name(case, argument, axis, backend):
    inputs = case.inputs() | {f"actual_seq_lengths_{argument}": [4]}
    message = f"attn_mask has 3 {axis}; .* request 0's 4 of actual_seq_lengths_{argument}"
    assert_refused(backend, ValueError, message, lambda: aa.int8_attention(**inputs))


def test_an_expanded_mask_is_not_written_out(backend):
    inputs = Case(LENGTHS, mask=(torch.bool, "B11K")).inputs()
    change = {"attn_mask": inputs["attn_mask"].expand(2, 2, 3, 200)}
    assert_same_results(backend, inputs, change)
    with running_on(backend):
        assert copied_shapes(lambda: aa.int8_attention(**inputs | change)) == []


@pytest.mark.parametrize(
    ("batch", "rows", "keys", "k"), [(0, 2, 9, None), (2, 0, 9, 4), (2, 3, 0, None), (0, 0, 0, None), (2, 3, 9, 0)]
)
def test_zero_sizes(batch, rows, keys, k, backend):
    query, key = torch.ones(batch, rows, 4, 16).char(), torch.ones(batch, keys, 1, 16).char()
    options = {"attn_mask": torch.zeros(batch, 1, rows, keys), "return_lse": True}
    if k is not None:
        options["sparse_indices"] = torch.zeros(batch, rows, 1, k).int()
    with running_on(backend):
        out, lse = aa.int8_attention(query, key, key, 1, torch.ones(batch, keys, 1), 1, **options)
    assert_same(out, torch.zeros(query.shape).half())
    assert_same(lse, torch.full(query.shape[:-1], -torch.inf))


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.int8)


def picks_with(value):
    picks = CASE.inputs()["sparse_indices"].long()
    picks[4, 1, 7] = value
    return picks


NO_LENGTHS = dict.fromkeys(INTEGERS)
REFUSALS = [
    (CASE, {"actual_seq_lengths_query": None}, ValueError, "actual_seq_lengths_query is None; layout TND"),
    (CASE, {"actual_seq_lengths_kv": None}, ValueError, "actual_seq_lengths_kv is None; layout PA_BSND"),
    (CASE, {"actual_seq_lengths_kv": [200]}, ValueError, r"actual_seq_lengths_kv has shape \[1\]"),
    (PAGES, {"actual_seq_lengths_kv": [200, 225]}, ValueError, "actual_seq_lengths_kv is 225 for request 1"),
    (PAGES, {"actual_seq_lengths_kv": [2**32, 9]}, ValueError, "actual_seq_lengths_kv holds 4294967296"),
    (CASE, {"actual_seq_lengths_query": [3, 2]}, ValueError, "is 2 for request 1; .*running totals"),
    (CASE, {"block_table": None}, ValueError, "block_table is None; layout_kv PA_BSND"),
    (CASE, {"block_table": [[22] * 13] * 2}, ValueError, "block_table is 22 for request 0, entry 0"),
    (DENSE, {"block_table": [[0], [0]]}, ValueError, "block_table is given with layout_kv BSND"),
    (CASE, {"layout_query": "BNSD"}, ValueError, "layout_query is 'BNSD'; allowed: BSND, TND"),
    (CASE, {"layout_kv": "BSND"}, ValueError, "layout_kv is 'BSND'; allowed with layout_query TND"),
    (CASE, {"layout_kv": None}, TypeError, "layout_kv is None"),
    (
        CASE,
        {"query": zeros(5, 4, 32).float()},
        TypeError,
        "query has dtype float32; allowed: float16 or int8 or bfloat16",
    ),
    (CASE, {"key_scale": None}, TypeError, "key_scale is None; allowed: a float or a float32 tensor"),
    (
        CASE,
        {"key_channel_scale": torch.ones(2, 1, 32)},
        ValueError,
        r"key_channel_scale has shape .*allowed: \[2, 32\]",
    ),
    (CASE, {"value_channel_scale": torch.ones(32)}, ValueError, r"value_channel_scale has shape \[32\]"),
    (CASE, {"value_channel_scale": torch.ones(2, 32).half()}, TypeError, "value_channel_scale has dtype float16"),
    (CASE, {"key_channel_scale": 0.5}, TypeError, "key_channel_scale is of type float"),
    (
        CASE,
        {"probs": "global", "value_scale": None, "value_channel_scale": torch.ones(2, 32)},
        ValueError,
        "value_channel_scale is given with probs 'global'",
    ),
    (CASE, {"query": zeros(5, 4, 24)}, ValueError, "query has a head width of 24"),
    (CASE, {"query": zeros(5, 4, 0)}, ValueError, "query has a head width of 0"),
    (CASE, {"query": zeros(5, 3, 32)}, ValueError, "query has 3 heads and key has 2"),
    (CASE, {"query": zeros(5, 130, 32)}, ValueError, "query has 130 heads and key has 2"),
    (CASE, {"key": zeros(21, 24, 2, 32)}, ValueError, "key has a page size of 24"),
    (CASE, {"key": zeros(21, 16, 2, 16)}, ValueError, "key has shape .*a head width of 32"),
    (CASE, {"value": zeros(21, 16, 2, 16)}, ValueError, r"value has shape .*allowed: \[21, 16, 2, 32\]"),
    (CASE, {"value": None}, TypeError, "value is of type NoneType"),
    (CASE, {"query_scale": None}, TypeError, "query_scale is None; allowed: a float or a float32 tensor"),
    (CASE, {"key_scale": torch.ones(1)}, ValueError, r"key_scale has shape \[1\]; allowed: \[21, 16, 2\]"),
    (CASE, {"query_scale": torch.ones(5, 4, 1)}, ValueError, r"query_scale has shape \[5, 4, 1\]; allowed: \[5, 4\]"),
    (CASE, {"value_scale": -0.5}, ValueError, "value_scale is -0.5; allowed: finite and not negative"),
    (CASE, {"key_scale": torch.nan}, ValueError, "key_scale is nan"),
    (CASE, {"query_scale": 1e300}, ValueError, "query_scale is inf"),
    (CASE, {"softmax_scale": torch.inf}, ValueError, "softmax_scale is inf"),
    (CASE, {"softmax_scale": "0.1"}, TypeError, "softmax_scale is '0.1'; allowed: a float"),
    (CASE, {"causal": "yes"}, TypeError, "causal is 'yes'"),
    (CASE, {"return_lse": None}, TypeError, "return_lse is None"),
    (CASE, {"probs": "row"}, ValueError, "probs is 'row'; allowed: block, global"),
    (CASE, {"probs": "global"}, ValueError, "value_scale is a tensor with probs 'global'"),
    (CASE, {"out_dtype": torch.int32}, TypeError, "out_dtype is torch.int32; allowed: torch.int8"),
    (CASE, {"out_dtype": "float16"}, TypeError, "out_dtype is 'float16'"),
    (CASE, {"out_dtype": torch.int8}, ValueError, "output_scale is .*not given; an int8 out_dtype needs"),
    (CASE, {"out_dtype": torch.int8, "output_scale": -1}, ValueError, "output_scale is -1"),
    (CASE, {"output_scale": 0}, ValueError, "output_scale is 0; allowed: a positive"),
    (CASE, {"output_scale": 0.5}, ValueError, "output_scale is 0.5; allowed: only with an int8 out_dtype"),
    (CASE, {"attn_mask": [[True]]}, TypeError, "attn_mask is of type list"),
    (CASE, {"attn_mask": torch.ones(3, 200).long()}, TypeError, "attn_mask has dtype int64"),
    (CASE, {"attn_mask": torch.ones(3, 1, 3, 200)}, ValueError, r"attn_mask has shape \[3, 1, 3, 200\]"),
    (CASE, {"attn_mask": torch.ones(2, 3, 200)}, ValueError, r"attn_mask has shape \[2, 3, 200\]"),
    (CASE, {"attn_mask": torch.ones(2, 200)}, ValueError, "attn_mask has 2 rows; .* request 0's 3"),
    (CASE, {"attn_mask": torch.ones(3, 199)}, ValueError, "attn_mask has 199 keys; .* request 0's 200"),
    (DENSE, {"attn_mask": torch.ones(3, 201), **NO_LENGTHS}, ValueError, r"broadcasts to \[2, 4, 3, 200\]"),
    (CASE, {"sparse_indices": picks_with(90)}, ValueError, "sparse_indices holds 90 for request 1; .* its 90 keys"),
    (CASE, {"sparse_indices": picks_with(-2)}, ValueError, "sparse_indices holds -2 for request 1"),
    (CASE, {"sparse_indices": picks_with(2**32)}, ValueError, "sparse_indices holds .* for request 1"),
    (CASE, {"sparse_indices": zeros(5, 4, 9).int()}, ValueError, r"sparse_indices has shape .*allowed: \[5, 2, 9\]"),
    (CASE, {"sparse_indices": (picks_with(0), None)}, TypeError, "sparse_indices is of type tuple"),
]


@pytest.mark.parametrize(("case", "change", "error", "message"), REFUSALS, ids=[row[3] for row in REFUSALS])
def test_refusal(case, change, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.int8_attention(**case.inputs() | change))


# A scale or a mask may have no axes.
SPOILED = [
    (name, how) for name in TENSORS for how in SPOILS if how != "no axes" or not name.endswith(("scale", "mask"))
]


@pytest.mark.parametrize(("name", "how"), SPOILED)
def test_each_tensor_with_a_wrong_rank_dtype_or_device(name, how, backend):
    (spoil, error), inputs = SPOILS[how], CASE.inputs()
    assert_refused(
        backend, error, rf"\b{name} (has|is)", lambda: aa.int8_attention(**inputs | {name: spoil(inputs[name])})
    )
