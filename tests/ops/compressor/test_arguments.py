"""What the compressor refuses, and what its kernel does with values that a card's host cannot see."""

import pytest
import torch

import ascend_attention as aa
from ops.compressor.cases import Case
from support.backends import EACH_KIND, SPOILS, assert_refused, assert_same
from support.operator_samples import tensors_of

CASE = Case([(6, 9), (0, 5)], unused=1)
REFUSALS = [
    ({"cmp_ratio": 0}, "cmp_ratio is 0; allowed: 1..128"),
    ({"cmp_ratio": 2**32 + 4}, "cmp_ratio is 4294967300"),
    ({"cmp_ratio": 8}, r"ape has shape \[4, 64\]; allowed: \[8, 64\]"),
    ({"coff": 3}, "coff is 3"),
    ({"coff": 1}, r"wkv has shape \[64, 64\]; allowed: \[32, 64\]"),
    ({"rope_head_dim": 7}, "rope_head_dim is 7; allowed: a multiple of 2 in 2..32"),
    ({"rope_head_dim": 16}, "rope_sin has shape"),
    ({"rotary_mode": 0}, "rotary_mode is 0"),
    ({"cache_mode": 2}, "cache_mode is 2; allowed: 1"),
    ({"norm_eps": -1.0}, "norm_eps is -1"),
    ({"norm_eps": torch.inf}, "norm_eps is inf"),
    ({"norm_weight": torch.ones(12)}, "norm_weight's size is 12; allowed: a multiple of 8"),
    ({"x": torch.ones(16, 60).bfloat16()}, "x's last axis is 60"),
    ({"state_cache": torch.ones(4, 8, 64)}, r"state_cache has shape .* allowed: \[pages, page_size, 128\]"),
    ({"state_cache": torch.ones(4, 0, 128)}, "state_cache's page size is 0"),
    ({"cu_seqlens": None}, "cu_seqlens is None"),
    ({"cu_seqlens": [1, 10, 16]}, "cu_seqlens begins with 1"),
    ({"cu_seqlens": [0, 10, 9]}, "cu_seqlens holds 9 for request 1; allowed: 10..16"),
    ({"cu_seqlens": [0, 10, 17]}, "cu_seqlens holds 17 for request 1"),
    ({"seqused": [11, 5]}, "seqused holds 11 for request 0; allowed: 0..10"),
    ({"start_pos": [6, -1]}, "start_pos holds -1 for request 1"),
    ({"start_pos": [8, 0]}, "start_pos and the length of request 0 add up to 17; allowed: up to 16"),
    ({"state_block_table": None}, "state_block_table is None"),
    ({"state_block_table": [[1, 4], [2, 0]]}, "state_block_table holds 4 for request 0; allowed: 0..3"),
    ({"state_block_table": [[1, 3], [-1, 0]]}, "state_block_table holds -1 for request 1"),
    (dict.fromkeys(["rope_sin", "rope_cos"], torch.ones(2, 8)), "rope_sin has 2 rows; allowed: at least 3"),
]


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(("change", "message"), REFUSALS)
def test_a_refusal_names_its_cause_and_writes_nothing(backend, change, message):
    inputs = CASE.inputs()
    before = inputs["state_cache"].clone()
    assert_refused(backend, ValueError, message, lambda: aa.compressor(**inputs | change))
    assert_same(inputs["state_cache"], before)


@pytest.mark.parametrize("name", tensors_of(CASE.inputs()))
@pytest.mark.parametrize("way", SPOILS)
def test_a_wrong_tensor_is_named(name, way):
    inputs, (spoil, error) = CASE.inputs(), SPOILS[way]
    assert_refused(EACH_KIND[0], error, name, lambda: aa.compressor(**inputs | {name: spoil(inputs[name])}))


def test_pages_that_the_step_does_not_use_may_hold_anything():
    inputs = Case([(30, 3)]).inputs()
    expected = aa.compressor(**inputs)
    inputs["state_block_table"][0, :3] = -7
    assert_same(aa.compressor(**inputs), expected)


@pytest.mark.parametrize(
    ("wild", "tame"),
    [
        ({"state_block_table": [[4, -1], [2**31 - 1, 1]]}, {"state_block_table": [[0, 0], [0, 1]]}),
        ({"seqused": [-5, 2**31 - 1]}, {"seqused": [0, 6]}),
        ({"cu_seqlens": [9, 10, 2**31 - 1], "start_pos": [6, -(2**31)]}, {}),
        ({"start_pos": [2**31 - 1, 0]}, {"start_pos": [8, 0], "state_block_table": [[0, 0, 0], [1, 0, 0]]}),
    ],
)
def test_unvalidated_values_are_clamped_or_absent(soc, wild, tame):
    def outcome(change):
        inputs = CASE.inputs() | {"state_block_table": [[2, 3], [1, 0]]} | change
        inputs["x"].nan_to_num_()
        inputs["state_cache"].nan_to_num_(0, 0)
        with aa.simulate(soc, validate=False):
            return aa.compressor(**inputs), inputs["state_cache"]

    for actual, expected in zip(outcome(wild), outcome(tame), strict=True):
        assert_same(actual, expected)
