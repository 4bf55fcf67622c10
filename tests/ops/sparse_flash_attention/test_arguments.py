"""Ordinary variations give the same result, and bad input an error that names it."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import PAGED
from ops.sparse_flash_attention.cases import Case, mla
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same, copied_shapes, running_on
from support.variations import each, ordinary_variations, strided

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)

LENGTHS = [(3, 200), (2, 90)]
MLA = mla(LENGTHS, PAGED, group=4, shared=False, sinks=True)
GROUPED = Case(LENGTHS, key_heads=2, block=4, k=9)
CACHES = ["key", "value", "key_rope"]
INTEGERS = ["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table"]
TENSORS = ["query", "query_rope", *CACHES, "sparse_indices", "sinks", *INTEGERS]

VARIATIONS = ordinary_variations(TENSORS, INTEGERS) | {
    "slices of wider rows": each(["query", *CACHES], lambda tensor: strided(tensor, tensor.dim() - 2)),
}


def assert_changes_nothing(change, inputs, backend):
    with running_on(backend):
        results = aa.sparse_flash_attention(**inputs | change), aa.sparse_flash_attention(**inputs)
    for actual, expected in zip(*results, strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("case", [MLA, GROUPED], ids=["MLA", "grouped"])
@pytest.mark.parametrize("variation", VARIATIONS)
def test_variation(variation, case, backend):
    inputs = case.inputs()
    assert_changes_nothing(VARIATIONS[variation](inputs), inputs, backend)


def test_lengths_default_to_the_whole_tensor(backend):
    assert_changes_nothing(dict.fromkeys(INTEGERS), Case([(3, 90)] * 2).inputs(), backend)


@pytest.mark.parametrize("name", CACHES)
def test_a_strided_page_axis_is_not_copied(name, backend):
    inputs = MLA.inputs()
    shape = inputs[name].shape
    # Three elements between pages, so that they are not even aligned.
    change = {name: torch.nn.functional.pad(inputs[name].flatten(1), (0, 3))[:, :-3].view(shape)}
    assert_changes_nothing(change, inputs, backend)
    with running_on(backend):
        assert shape not in copied_shapes(lambda: aa.sparse_flash_attention(**inputs | change))


def test_value_may_start_where_key_does_with_another_page_stride(backend):
    inputs = MLA.inputs()
    cache = torch.cat([inputs["key"], inputs["value"]]).nan_to_num()
    views = {"key": cache[: len(cache) // 2], "value": cache[::2]}
    assert_changes_nothing(views, inputs | {name: view.clone() for name, view in views.items()}, backend)


@pytest.mark.parametrize(("batch", "rows", "keys", "k"), [(0, 2, 9, 4), (2, 0, 9, 4), (2, 3, 0, 4), (2, 3, 9, 0)])
def test_zero_sizes(batch, rows, keys, k, backend):
    query, key = torch.ones(batch, rows, 6, 16).half(), torch.ones(batch, keys, 2, 16).half()
    picks = torch.full((batch, rows, 2, k), -1)
    with running_on(backend):
        out, maxima, sums = aa.sparse_flash_attention(query, key, key, picks, 1, return_softmax_lse=True)
    assert_same(out, torch.zeros_like(query))
    assert_same(torch.stack([maxima, sums]), torch.zeros(2, batch, 2, rows, 3))


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.bfloat16)


def picks_with(case, value):
    picks = case.inputs()["sparse_indices"].long()
    picks.flatten(0, -3)[4, -1, 7] = value
    return {"sparse_indices": picks}


NO_ROPE = {"query_rope": None, "key_rope": None}
REFUSALS = [
    (MLA, {"attention_mode": 1}, ValueError, r"attention_mode is 1; allowed: 0 \(grouped heads\), 2"),
    (MLA, {"attention_mode": 0}, ValueError, "query_rope is given with attention_mode 0; .*attention_mode 2"),
    (MLA, {"attention_mode": 0, **NO_ROPE}, ValueError, "query has a head width of 512; .* up to 256"),
    (MLA, {"attention_mode": "2"}, TypeError, "attention_mode is '2'"),
    (GROUPED, {"attention_mode": 2}, ValueError, "query has a head width of 32; allowed with attention_mode 2: 512"),
    (GROUPED, {"key_rope": zeros(2, 200, 2, 64)}, ValueError, "key_rope is given with attention_mode 0"),
    (MLA, {"query_rope": None}, ValueError, "query_rope is None; allowed: both rope tensors or neither"),
    (MLA, {"key_rope": None}, ValueError, "key_rope is None; allowed: both rope tensors or neither"),
    (MLA, {"query_rope": zeros(5, 4, 32)}, ValueError, r"query_rope has shape .*allowed: \[5, 4, 64\]"),
    (MLA, {"key_rope": zeros(20, 16, 1, 64)}, ValueError, r"key_rope has shape .*allowed: \[21, 16, 1, 64\]"),
    (MLA, {"key": zeros(21, 16, 2, 512)}, ValueError, "key has shape .*attention_mode 2: one head"),
    (MLA, {"key": zeros(21, 16, 1, 576)}, ValueError, "key has shape .*a head width of 512"),
    (MLA, {"key": zeros(21, 16, 1, 512).half()}, TypeError, "key has dtype float16"),
    (MLA, {"value": zeros(21, 16, 1, 64)}, ValueError, r"value has shape .*allowed: \[21, 16, 1, 512\]"),
    (MLA, {"value": None}, TypeError, "value is of type NoneType"),
    (MLA, {"query": zeros(5, 129, 512), "query_rope": zeros(5, 129, 64)}, ValueError, r"129 heads.* 1\.\.128"),
    (GROUPED, {"query": zeros(2, 3, 3, 32)}, ValueError, "query has 3 heads and key has 2"),
    (GROUPED, {"key": zeros(2, 200, 0, 32)}, ValueError, "query has 4 heads and key has 0"),
    (GROUPED, {"query": zeros(2, 3, 4, 24)}, ValueError, "query has a head width of 24"),
    (MLA, {"actual_seq_lengths_query": None}, ValueError, "actual_seq_lengths_query is None; layout TND"),
    (MLA, {"actual_seq_lengths_kv": None}, ValueError, "actual_seq_lengths_kv is None; layout PA_BSND"),
    (MLA, {"actual_seq_lengths_kv": [200, 225]}, ValueError, "actual_seq_lengths_kv is 225 for request 1"),
    (MLA, {"block_table": None}, ValueError, "block_table is None; layout_kv PA_BSND"),
    (MLA, {"block_table": [[21] * 13] * 2}, ValueError, "block_table is 21 for request 0, entry 0"),
    (MLA, {"layout_kv": "BSND"}, ValueError, "layout_kv is 'BSND'; allowed with layout_query TND"),
    (MLA, {"sparse_mode": 1}, ValueError, "sparse_mode is 1; allowed: 0"),
    (MLA, {"pre_tokens": -1}, ValueError, "pre_tokens is -1"),
    (MLA, {"next_tokens": -1}, ValueError, "next_tokens is -1"),
    *(
        (GROUPED, {"sparse_block_size": size}, ValueError, f"size is {size}; .*power of two")
        for size in (0, -4, 3, 256)
    ),
    (MLA, {"sparse_block_size": 32}, ValueError, "sparse_block_size is 32; .*divides the page size, 16"),
    (MLA, {"scale_value": torch.nan}, ValueError, "scale_value is nan"),
    (MLA, {"scale_value": None}, TypeError, "scale_value is None; allowed: a float"),
    (MLA, {"return_softmax_lse": None}, TypeError, "return_softmax_lse is None"),
    (MLA, {"sinks": torch.zeros(3)}, ValueError, r"sinks has shape \[3\]; allowed: \[4\]"),
    (MLA, {"sinks": [0.0] * 4}, TypeError, "sinks is of type list"),
    (MLA, picks_with(MLA, 90), ValueError, "sparse_indices holds 90 for request 1; .* its 90 keys"),
    (MLA, picks_with(MLA, -2), ValueError, "sparse_indices holds -2 for request 1"),
    (MLA, picks_with(MLA, 2**32), ValueError, "sparse_indices holds"),
    (GROUPED, picks_with(GROUPED, 23), ValueError, "sparse_indices holds 23 for request 1; .* its 23 blocks"),
    (MLA, {"sparse_indices": zeros(5, 4, 9).int()}, ValueError, r"sparse_indices has shape .*allowed: \[5, 1, 9\]"),
    (MLA, {"sparse_indices": None}, TypeError, "sparse_indices is of type NoneType"),
]
SPOILED = [
    pytest.param(MLA, {name: spoil(tensor)}, error, rf"\b{name} (has|is)", id=f"{name}, {how}")
    for name, tensor in MLA.inputs().items()
    if name in TENSORS
    for how, (spoil, error) in SPOILS.items()
]


@pytest.mark.parametrize(
    ("case", "change", "error", "message"), [*(pytest.param(*row, id=row[3]) for row in REFUSALS), *SPOILED]
)
def test_refusal(case, change, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.sparse_flash_attention(**case.inputs() | change))
