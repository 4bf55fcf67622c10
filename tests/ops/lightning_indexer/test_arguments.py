"""Ordinary variations give the same result, and bad input an error that names it."""

import numpy as np
import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import PAGED
from ops.lightning_indexer.cases import Case
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same, copied_shapes, running_on
from support.variations import ordinary_variations, strided

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)

CASE = Case([(3, 200), (2, 90)], 16, PAGED)
DENSE = Case([(3, 200), (2, 90)], 16)
PACKED = Case([(3, 203), (2, 90)], 16, ("TND", "TND"), ratio=4)
INTEGERS = ["actual_seq_lengths_query", "actual_seq_lengths_key", "block_table"]
TENSORS = ["query", "key", "weights", *INTEGERS]


def wide_junk(table):
    return torch.where((table < 0) | (table > 1000), 2**40, table.long())


VARIATIONS = ordinary_variations(TENSORS, INTEGERS) | {
    "numpy": lambda x: {name: x[name].numpy() for name in INTEGERS} | {"sparse_count": np.int64(16)},
    "ragged page lists": lambda x: {
        "block_table": [x["block_table"][0, :13].tolist(), x["block_table"][1, :6].tolist()]
    },
    "wide junk in the table": lambda x: {"block_table": wide_junk(x["block_table"])},
    "the attribute's spelling": lambda x: {"return_value": False, "return_values": True},
    "inputs that want gradients": lambda x: {"query": x["query"].requires_grad_()},
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_variation(name, backend):
    with running_on(backend):
        CASE.check(lambda **inputs: aa.lightning_indexer(**inputs | VARIATIONS[name](inputs)))


def test_lengths_default_to_the_whole_tensor(backend):
    with running_on(backend):
        Case([(3, 90)] * 2, 16).check(lambda **x: aa.lightning_indexer(**x | dict.fromkeys(INTEGERS)))


def test_a_strided_page_axis_is_copied_only_for_the_card(backend):
    inputs = CASE.inputs()
    inputs["key"] = strided(inputs["key"], 0)
    with running_on(backend):
        copies = copied_shapes(lambda: aa.lightning_indexer(**inputs))
    assert copies.count(inputs["key"].shape) == (backend == "ascend910b")


@pytest.mark.parametrize(("batch", "rows", "keys"), [(0, 2, 9), (2, 0, 9), (2, 3, 0), (0, 0, 0)])
def test_zero_sizes(batch, rows, keys, backend):
    query, key = torch.ones(batch, rows, 4, 16).half(), torch.ones(batch, keys, 1, 16).half()
    with running_on(backend):
        indices, values = aa.lightning_indexer(query, key, query[..., 0], sparse_count=5, return_value=True)
    assert_same(indices, torch.full((batch, rows, 1, 5), -1, dtype=torch.int32))
    assert_same(values, torch.full((batch, rows, 1, 5), -torch.inf).half())


def test_rows_without_any_request(backend):
    inputs = CASE.inputs() | dict.fromkeys(INTEGERS, ())
    with running_on(backend):
        indices, _ = aa.lightning_indexer(**inputs | {"block_table": torch.zeros(0, 0, dtype=torch.int32)})
    assert_same(indices, torch.full((5, 1, 16), -1, dtype=torch.int32))


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.bfloat16)


def table_with(value):
    table = CASE.inputs()["block_table"]
    table[1, 5] = value
    return table


REFUSALS = [
    (CASE, {"actual_seq_lengths_query": None}, ValueError, "actual_seq_lengths_query is None; layout TND"),
    (CASE, {"actual_seq_lengths_key": None}, ValueError, "actual_seq_lengths_key is None; layout PA_BSND"),
    (CASE, {"block_table": None}, ValueError, "block_table is None"),
    (DENSE, {"block_table": [[0], [0]]}, ValueError, "block_table is given with layout_key BSND"),
    (CASE, {"layout_query": "BNSD"}, ValueError, "layout_query is 'BNSD'; allowed: BSND, TND"),
    (CASE, {"layout_query": "PA_BSND"}, ValueError, "layout_query is 'PA_BSND'"),
    (CASE, {"layout_query": "%s%n"}, ValueError, "layout_query is '%s%n'"),
    (CASE, {"layout_query": "TND\0"}, ValueError, "layout_query is .*NUL"),
    (CASE, {"layout_key": "BSND"}, ValueError, "layout_key is 'BSND'; allowed with layout_query TND: TND, PA_BSND"),
    (DENSE, {"layout_key": "TND"}, ValueError, "layout_key is 'TND'"),
    (CASE, {"layout_key": 3}, TypeError, "layout_key is 3"),
    (CASE, {"sparse_count": 0}, ValueError, "sparse_count is 0; allowed: 1..8192"),
    (CASE, {"sparse_count": 8193}, ValueError, "sparse_count is 8193; allowed: 1..8192"),
    (CASE, {"sparse_count": 2.0}, TypeError, "sparse_count is 2.0"),
    (CASE, {"sparse_count": True}, TypeError, "sparse_count is True"),
    (CASE, {"sparse_mode": 1}, ValueError, "sparse_mode is 1; allowed: 0 .*, 3"),
    (CASE, {"pre_tokens": -1}, ValueError, "pre_tokens is -1; allowed: 0"),
    (CASE, {"next_tokens": -1}, ValueError, "next_tokens is -1; allowed: 0"),
    (CASE, {"next_tokens": 2**63}, ValueError, "next_tokens is 9223372036854775808"),
    (CASE, {"cmp_ratio": 0}, ValueError, "cmp_ratio is 0; allowed: 1..128"),
    (CASE, {"cmp_ratio": 129}, ValueError, "cmp_ratio is 129; allowed: 1..128"),
    (CASE, {"cmp_ratio": 4.0}, TypeError, "cmp_ratio is 4.0"),
    (PACKED, {"pre_tokens": 9}, ValueError, "pre_tokens is 9; allowed with cmp_ratio 4: .*no window"),
    (PACKED, {"next_tokens": 0, "sparse_mode": 0}, ValueError, "next_tokens is 0; allowed with cmp_ratio 4"),
    (DENSE, {"cmp_ratio": 2, "actual_seq_lengths_key": None}, ValueError, "key is None; cmp_ratio 2 needs it"),
    (PACKED, {"actual_seq_lengths_key": [203, 295]}, ValueError, "295 for request 1; allowed: 203..294 .*in tokens"),
    (CASE, {"cmp_ratio": 4, "actual_seq_lengths_key": [900, 0]}, ValueError, "900 for request 0; allowed: 0..899"),
    (CASE, {"key": zeros(21, 1, 1, 32)}, ValueError, "key has a page size of 1; allowed: 2, 4, 8 or a multiple of 16"),
    (CASE, {"key": zeros(21, 6, 1, 32)}, ValueError, "key has a page size of 6"),
    (CASE, {"return_value": "no"}, TypeError, "return_value is 'no'"),
    (CASE, {"query": None}, TypeError, "query is of type NoneType"),
    (CASE, {"key": [[1.0]]}, TypeError, "key is of type list"),
    (CASE, {"weights": zeros(5, 4).to_sparse()}, TypeError, "weights is a sparse"),
    (
        CASE,
        {"key": zeros(21, 16, 1, 32).half()},
        TypeError,
        "key has dtype float16; allowed with bfloat16 query: bfloat16",
    ),
    (CASE, {"weights": zeros(5, 4).half()}, TypeError, "weights has dtype float16; .* float32 or bfloat16"),
    (CASE, {"weights": zeros(5, 4).to(torch.complex64)}, TypeError, "weights has dtype torch.complex64"),
    (CASE, {"weights": zeros(5, 3)}, ValueError, r"weights has shape \[5, 3\]; allowed: \[5, 4\]"),
    (CASE, {"weights": zeros(*[1] * 9)}, ValueError, "weights has 9 axes"),
    (CASE, {"query": zeros(5, 4, 24)}, ValueError, "query has a head width of 24; allowed: a multiple of 16 up to 256"),
    (CASE, {"query": zeros(5, 4, 272)}, ValueError, "query has a head width of 272"),
    (CASE, {"query": zeros(5, 4, 0)}, ValueError, "query has a head width of 0"),
    (CASE, {"query": zeros(5, 65, 32)}, ValueError, "query has 65 heads and key has 1"),
    (CASE, {"key": zeros(21, 16, 3, 32)}, ValueError, "query has 4 heads and key has 3"),
    (CASE, {"key": zeros(21, 16, 0, 32)}, ValueError, "query has 4 heads and key has 0"),
    (CASE, {"key": zeros(21, 16, 1, 16)}, ValueError, "key has shape .*a head width of 32"),
    (CASE, {"key": zeros(21, 24, 1, 32)}, ValueError, "key has a page size of 24"),
    (CASE, {"key": zeros(21, 1040, 1, 32)}, ValueError, "key has a page size of 1040"),
    (DENSE, {"key": zeros(3, 200, 1, 32)}, ValueError, "key has shape .*a batch of 2"),
    (
        DENSE,
        {"key": zeros(1, 1, 1, 32).expand(2, 2**22 + 1, 1, 32), "actual_seq_lengths_key": None},
        ValueError,
        "key has 4194305 keys for each request; allowed: at most 4194304",
    ),
    (
        CASE,
        {"actual_seq_lengths_key": [2**22 + 1, 0], "block_table": torch.zeros(2, 2**18 + 1, dtype=torch.int32)},
        ValueError,
        "gives request 0 4194305 keys; allowed: at most 4194304",
    ),
    (CASE, {"actual_seq_lengths_key": [200]}, ValueError, r"actual_seq_lengths_key has shape \[1\]; allowed: \[2\]"),
    (
        CASE,
        {"actual_seq_lengths_key": [200, 225]},
        ValueError,
        "actual_seq_lengths_key is 225 for request 1; allowed: 0..224",
    ),
    (CASE, {"actual_seq_lengths_key": [-1, 9]}, ValueError, "actual_seq_lengths_key is -1 for request 0"),
    (CASE, {"actual_seq_lengths_key": [2**32 + 1, 9]}, ValueError, "actual_seq_lengths_key holds 4294967297"),
    (CASE, {"actual_seq_lengths_key": [1.5, 9]}, TypeError, "an entry of actual_seq_lengths_key is 1.5"),
    (CASE, {"actual_seq_lengths_key": 200}, TypeError, "actual_seq_lengths_key is 200"),
    (CASE, {"actual_seq_lengths_query": [3, 2]}, ValueError, "is 2 for request 1; allowed: 3..5 .*running totals"),
    (CASE, {"actual_seq_lengths_query": [3, 6]}, ValueError, "actual_seq_lengths_query is 6 for request 1"),
    (
        DENSE,
        {"actual_seq_lengths_query": [4, 1]},
        ValueError,
        "actual_seq_lengths_query is 4 for request 0; allowed: 0..3",
    ),
    (CASE, {"block_table": [[0] * 13]}, ValueError, r"block_table has shape \[1, 13\]"),
    (
        CASE,
        {"block_table": table_with(21)},
        ValueError,
        "block_table is 21 for request 1, entry 5; allowed: .* 21 pages",
    ),
    (CASE, {"block_table": table_with(-1)}, ValueError, "block_table is -1 for request 1, entry 5"),
    (CASE, {"block_table": table_with(0).long() + 2**32}, ValueError, "block_table is .* for request 0, entry 0"),
]


@pytest.mark.parametrize(("case", "change", "error", "message"), REFUSALS, ids=[row[3] for row in REFUSALS])
def test_refusal(case, change, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.lightning_indexer(**case.inputs() | change))


@pytest.mark.parametrize("name", TENSORS)
@pytest.mark.parametrize(("spoil", "error"), SPOILS.values(), ids=SPOILS)
def test_each_tensor_with_a_wrong_rank_dtype_or_device(name, spoil, error, backend):
    inputs = CASE.inputs()
    inputs[name] = spoil(inputs[name])
    assert_refused(backend, error, rf"\b{name} (has|is)", lambda: aa.lightning_indexer(**inputs))
