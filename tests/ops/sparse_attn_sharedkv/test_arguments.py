"""Ordinary variations give the same result, and bad input an error that names it."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.sparse_bounds import shared_kv_bounds
from ascend_attention.samples.batches import DENSE
from ops.sparse_attn_sharedkv.cases import Case
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same, copied_shapes, running_on
from support.variations import ordinary_variations

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)

LENGTHS = [(3, 200), (2, 90)]
PICKS, UNPAGED, SLOTS = Case(LENGTHS, ratio=4, k=9), Case(LENGTHS, DENSE, ratio=4), Case(LENGTHS, k=9)
INTEGERS = ["cu_seqlens_q", "seqused_kv", "ori_block_table", "cmp_block_table"]
TENSORS = ["q", "ori_kv", "cmp_kv", "cmp_sparse_indices", "sinks", *INTEGERS]
VARIATIONS = ordinary_variations(TENSORS, INTEGERS) | {
    "what vllm-ascend adds": lambda inputs: (
        {"metadata": torch.zeros(1024, dtype=torch.int32), "kv_quant_mode": 1, "tile_size": 64, "rope_head_dim": 64}
        | dict.fromkeys(("cu_seqlens_ori_kv", "cu_seqlens_cmp_kv"), inputs["cu_seqlens_q"])
    ),
}


def assert_changes_nothing(change, inputs, backend):
    with running_on(backend):
        results = aa.sparse_attn_sharedkv(**inputs | change), aa.sparse_attn_sharedkv(**inputs)
    for actual, expected in zip(*results, strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("variation", VARIATIONS)
def test_variation(variation, backend):
    inputs = PICKS.inputs()
    assert_changes_nothing(VARIATIONS[variation](inputs), inputs, backend)


def test_lengths_default_to_the_whole_tensor(backend):
    assert_changes_nothing({"seqused_q": None, "seqused_kv": None}, Case([(3, 90)] * 2, DENSE, 4).inputs(), backend)


@pytest.mark.parametrize("case", [PICKS, Case(LENGTHS, ratio=4)], ids=["picks", "all entries"])
@pytest.mark.parametrize("name", ["ori_kv", "cmp_kv"])
def test_a_strided_page_axis_is_not_copied(name, case, backend):
    inputs = case.inputs()
    shape = inputs[name].shape
    change = {name: torch.nn.functional.pad(inputs[name].flatten(1), (0, 3))[:, :-3].view(shape)}
    assert_changes_nothing(change, inputs, backend)
    with running_on(backend):
        assert shape not in copied_shapes(lambda: aa.sparse_attn_sharedkv(**inputs | change))


@pytest.mark.parametrize(("batch", "rows", "keys"), [(0, 2, 9), (2, 0, 9), (2, 3, 0)])
def test_zero_sizes(batch, rows, keys, backend):
    q, cache = torch.ones(batch, rows, 6, 16).half(), torch.ones(batch, keys, 1, 16).half()
    with running_on(backend):
        out, lse = aa.sparse_attn_sharedkv(
            q, ori_kv=cache, cmp_kv=cache, cmp_ratio=4, layout_kv="BSND", return_softmax_lse=True
        )
    assert_same(out, torch.zeros_like(q))
    assert_same(lse, torch.full((batch, rows, 6, 1), -torch.inf))


def test_an_empty_list_leaves_the_window(backend):
    inputs = PICKS.inputs()
    window = inputs | dict.fromkeys(("cmp_kv", "cmp_block_table", "cmp_sparse_indices"))
    with running_on(backend):
        result = aa.sparse_attn_sharedkv(**inputs | {"cmp_sparse_indices": inputs["cmp_sparse_indices"][..., :0]})
    assert shared_kv_bounds(window).mismatch(result) is None


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.bfloat16)


def with_one(case, name, value):
    changed = case.inputs()[name]
    changed.flatten(0, -2)[-1, 0] = value
    return {name: changed}


REFUSALS = [
    (PICKS, {"ori_kv": None}, TypeError, "ori_kv is of type NoneType"),
    (PICKS, {"q": zeros(5, 8, 24)}, ValueError, "q has a head width of 24"),
    (PICKS, {"q": zeros(5, 129, 32)}, ValueError, r"q's number of heads is 129; allowed: 1\.\.128"),
    (PICKS, {"ori_kv": zeros(21, 16, 2, 32)}, ValueError, r"ori_kv has shape .*allowed: \[pages, page size, 1, 32\]"),
    (PICKS, {"cmp_kv": zeros(8, 24, 1, 32)}, ValueError, "cmp_kv has a page size of 24"),
    (PICKS, {"cmp_kv": zeros(8, 16, 1, 32).half()}, TypeError, "cmp_kv has dtype float16"),
    (PICKS, {"cmp_kv": None}, ValueError, "cmp_sparse_indices is given; allowed: only with cmp_kv"),
    *((PICKS, {name: None}, ValueError, f"{name} is None; layout_") for name in INTEGERS),
    (PICKS, {"seqused_q": [3, 2]}, ValueError, "seqused_q is given; allowed: only with layout_q BSND"),
    (UNPAGED, {"cu_seqlens_q": [0, 3, 5]}, ValueError, "cu_seqlens_q is given; allowed: only with layout_q TND"),
    (UNPAGED, {"ori_block_table": [[0], [1]]}, ValueError, "ori_block_table is given; .*only with layout_kv PA_ND"),
    (UNPAGED, {"seqused_q": [3, 4]}, ValueError, r"seqused_q is 4 for request 1; allowed: 0\.\.3"),
    (UNPAGED, {"cmp_ratio": 2}, ValueError, "seqused_kv is 200 for request 0; .*what cmp_kv has room for"),
    (PICKS, {"cu_seqlens_q": [1, 3, 5]}, ValueError, "cu_seqlens_q starts with 1; allowed: 0"),
    (PICKS, {"cu_seqlens_q": [0, 3, 2]}, ValueError, r"cu_seqlens_q is 2 for request 1; allowed: 3\.\.5"),
    (PICKS, {"seqused_kv": [225, 90]}, ValueError, "seqused_kv is 225 for request 0; .*what ori_kv has room for"),
    (PICKS, with_one(PICKS, "ori_block_table", 21), ValueError, "ori_block_table is 21 for request 1, entry 0"),
    (PICKS, with_one(PICKS, "cmp_block_table", -1), ValueError, "cmp_block_table is -1 for request 1, entry 0"),
    (PICKS, with_one(PICKS, "cmp_sparse_indices", 22), ValueError, "cmp_sparse_indices holds 22 .* 22 entries"),
    (SLOTS, with_one(SLOTS, "ori_sparse_indices", 336), ValueError, "ori_sparse_indices holds 336 .* 336 slots"),
    (PICKS, {"ori_sparse_indices": zeros(5, 1, 9).int()}, ValueError, "ori_sparse_indices is given; .*without cmp_kv"),
    *((PICKS, {"cmp_ratio": ratio}, ValueError, rf"cmp_ratio is {ratio}; allowed: 1\.\.128") for ratio in (0, 129)),
    *(
        (PICKS, {name: value}, ValueError, f"{name} is {value!r}; allowed")
        for name, value in {
            **{"ori_mask_mode": 3, "cmp_mask_mode": 0, "ori_win_left": -1, "ori_win_right": -1, "layout_q": "BNSD"},
            **{"layout_kv": "TND", "softmax_scale": torch.inf, "kv_quant_mode": 2, "tile_size": 32},
        }.items()
    ),
]
SPOILED = [
    pytest.param(PICKS, {name: spoil(PICKS.inputs()[name])}, error, rf"\b{name} (has|is)", id=f"{name}, {how}")
    for name in TENSORS
    for how, (spoil, error) in SPOILS.items()
]


@pytest.mark.parametrize(
    ("case", "change", "error", "message"), [*(pytest.param(*row, id=row[3]) for row in REFUSALS), *SPOILED]
)
def test_refusal(case, change, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.sparse_attn_sharedkv(**case.inputs() | change))
