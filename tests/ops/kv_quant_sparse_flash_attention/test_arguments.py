"""Ordinary variations give the same result, and bad input an error that names it."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.sparse_attention import unpacked_arguments
from ops.kv_quant_sparse_flash_attention.cases import case
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same, copied_shapes, running_on
from support.variations import ordinary_variations

pytestmark = pytest.mark.parametrize("backend", EACH_KIND)

CASE = case([(3, 200), (2, 90)], group=4, sinks=True)
INTEGERS = ["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table"]
TENSORS = ["query", "key", "sparse_indices", "sinks", *INTEGERS]
VARIATIONS = ordinary_variations(TENSORS, INTEGERS) | {
    "the latents as value": lambda inputs: {"value": inputs["key"][..., :512]},
}


def assert_changes_nothing(change, inputs, backend):
    with running_on(backend):
        results = [aa.kv_quant_sparse_flash_attention(**each) for each in (inputs | change, inputs)]
    for actual, expected in zip(*results, strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("variation", VARIATIONS)
def test_variation(variation, backend):
    inputs = CASE.inputs()
    assert_changes_nothing(VARIATIONS[variation](inputs), inputs, backend)


def test_a_strided_page_axis_is_not_copied(backend):
    inputs = CASE.inputs()
    shape = inputs["key"].shape
    change = {"key": torch.nn.functional.pad(inputs["key"].flatten(1), (0, 3))[:, :-3].view(shape)}
    assert_changes_nothing(change, inputs, backend)
    with running_on(backend):
        assert shape not in copied_shapes(lambda: aa.kv_quant_sparse_flash_attention(**inputs | change))


def test_gives_the_bits_of_attention_on_the_unpacked_cache(backend):
    inputs = CASE.inputs()
    with running_on(backend):
        results = (
            aa.kv_quant_sparse_flash_attention(**inputs),
            aa.sparse_flash_attention(**unpacked_arguments(**inputs)),
        )
    for actual, expected in zip(*results, strict=True):
        assert_same(actual, expected)


def caches(*shape):
    return dict.fromkeys(("key", "value"), torch.zeros(shape, dtype=torch.int8))


FORMAT = {"key_quant_mode": 1, "value_quant_mode": 1, "attention_mode": 0, "quant_scale_repo_mode": 0}
REFUSALS = [
    *(
        ({name: value}, ValueError, f"{name} is {value}; allowed")
        for name, value in (FORMAT | {"tile_size": 64, "rope_head_dim": 0, "sparse_mode": 1}).items()
    ),
    *(({name: torch.ones(4)}, ValueError, f"{name} is given") for name in ("key_dequant_scale", "value_dequant_scale")),
    ({"query": torch.zeros(5, 4, 512).half()}, ValueError, "query has a head width of 512; allowed: 576"),
    ({"query": torch.zeros(5, 129, 576).half()}, ValueError, "query's number of heads is 129"),
    (caches(21, 16, 1, 528), ValueError, "key has shape .*one head of 656 bytes"),
    (caches(21, 16, 2, 656), ValueError, "key has shape .*one head of 656 bytes"),
    ({"value": torch.zeros(21, 16, 1, 64)}, ValueError, "value has shape .*key itself"),
    ({"value": None}, TypeError, "value is of type NoneType"),
    ({"block_table": [[21] * 13] * 2}, ValueError, "block_table is 21 for request 0, entry 0"),
    ({"sparse_indices": torch.full((5, 1, 3), 90)}, ValueError, "sparse_indices holds 90 for request 1"),
]
SPOILED = [
    pytest.param({name: spoil(CASE.inputs()[name])}, error, rf"\b{name} (has|is)", id=f"{name}, {how}")
    for name in TENSORS
    for how, (spoil, error) in SPOILS.items()
]


@pytest.mark.parametrize(
    ("change", "error", "message"), [*(pytest.param(*row, id=row[2]) for row in REFUSALS), *SPOILED]
)
def test_refusal(change, error, message, backend):
    assert_refused(backend, error, message, lambda: aa.kv_quant_sparse_flash_attention(**CASE.inputs() | change))
