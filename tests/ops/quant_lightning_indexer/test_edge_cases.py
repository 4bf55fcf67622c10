"""Inputs that have broken similar kernels."""

from functools import partial

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import FP32
from ops.lightning_indexer.cases import Case, assert_distinct_and_visible
from ops.quant_lightning_indexer.cases import QuantCase
from support.backends import EACH_KIND, assert_same, running_on, running_on_cores, scratch_bytes

SCORED = ("query", "key", "weights", "query_dequant_scale", "key_dequant_scale")


def inputs_of(*arguments, **named):
    return QuantCase(Case(*arguments, **named)).inputs()


def picks(backend, inputs):
    with running_on(backend):
        return aa.quant_lightning_indexer(**inputs)


@pytest.mark.parametrize("zeroed", ["weights", "query_dequant_scale", "key_dequant_scale"])
@pytest.mark.parametrize("others", [[], [(3, 700), (1, 3000)]], ids=["alone", "in a batch"])
def test_ties_go_to_the_lower_position(others, zeroed, backend):
    inputs = inputs_of([*others, (1, 5000)], 2048, PAGED)
    inputs[zeroed].zero_()
    assert picks(backend, inputs)[-1, 0].tolist() == list(range(2048))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("step", [2, 1], ids=["half", "all"])
@pytest.mark.parametrize("name", ["weights", "key_dequant_scale"])
def test_scores_that_are_not_finite_give_distinct_visible_keys(name, step, value, backend):
    inputs = inputs_of([(1, 64)], 16)
    inputs[name].view(-1)[::step] = value
    assert_distinct_and_visible(picks(backend, inputs).flatten(), 16, range(64))


def test_a_row_of_nan_leaves_its_neighbours_alone(backend):
    case = QuantCase(Case([(4, 700)], 30))
    inputs = case.inputs()
    inputs["weights"][0, 1], inputs["query_dequant_scale"][0, 2] = torch.nan, torch.inf
    assert_same(picks(backend, inputs)[0, ::3], case.expected[0, ::3])


def test_a_batch_without_keys_reads_no_cache(backend):
    inputs = inputs_of([(1, 0)] * 32, 64, PAGED)
    inputs |= {name: inputs[name][:0] for name in ("key", "key_dequant_scale")}
    assert_same(picks(backend, inputs), torch.full((32, 1, 64), -1, dtype=torch.int32))


def test_rows_past_the_last_running_total_are_padding(backend):
    indices = picks(backend, inputs_of([(65, 80)], 8, PAGED, spare_rows=7))
    assert (indices >= 0).sum((1, 2)).tolist() == [8] * 65 + [0] * 7


def test_more_queries_than_keys(backend):
    inputs = inputs_of([(5, 3)], 3)
    inputs["weights"].zero_()
    assert picks(backend, inputs).view(5, 3).tolist() == [[-1] * 3, [-1] * 3, [0, -1, -1], [0, 1, -1], [0, 1, 2]]


def test_relu_comes_before_the_sum(backend):
    query, key = torch.eye(2, 16, dtype=torch.int8).view(1, 1, 2, 16), torch.zeros(1, 2, 1, 16, dtype=torch.int8)
    key[0, :, 0, :2] = torch.tensor([[3, -10], [1, 1]])
    tensors = (query, key, torch.ones(1, 1, 2), torch.ones(1, 1, 2), torch.ones(1, 2, 1))
    assert picks(backend, dict(zip(SCORED, tensors, strict=True), sparse_count=1)).item() == 0


@pytest.mark.parametrize("backend", EACH_KIND)
def test_scratch_does_not_grow_with_the_context(backend):
    calls = (inputs_of([(256, keys)], 2048, group=1, width=16, options={"pre_tokens": 3}) for keys in (8192, 131072))
    short, long = (scratch_bytes(backend, partial(aa.quant_lightning_indexer, **inputs)) for inputs in calls)
    assert short == long


def gaussian_rows(others):
    def inputs_with(requests):
        case = Case([(4, 4000), *requests], 700, ("TND", "TND"), group=24, width=64)
        return QuantCase(case, (FP32,) * 3).inputs(gaussian=True)

    inputs, alone = inputs_with(others), inputs_with([])
    # Far larger weights next door must not cost these rows any precision.
    inputs["weights"] *= 1e20
    for name in SCORED:
        inputs[name][: len(alone[name])] = alone[name]
    return aa.quant_lightning_indexer(**inputs)[:4]


@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_row_gets_the_same_picks_whatever_the_batch_and_the_cores(count, backend):
    with running_on(backend):
        expected = gaussian_rows([])
    with running_on_cores(backend, count):
        assert_same(gaussian_rows([(7, 900), (1, 3000)]), expected)


@pytest.mark.parametrize("page", [4, -1, 2**31 - 1, -(2**31)])
@pytest.mark.parametrize("key_heads", [1, 2])
def test_unvalidated_a_page_that_does_not_exist_is_absent(key_heads, page, soc):
    inputs = inputs_of([(1, 256)], 256, PAGED, page_size=128, key_heads=key_heads)
    inputs["block_table"][0, 0] = page
    with aa.simulate(soc, validate=False):
        assert_distinct_and_visible(aa.quant_lightning_indexer(**inputs)[0, -1], 128, range(128, 256))


@pytest.mark.parametrize("layouts", [("BSND", "BSND"), ("TND", "TND"), PAGED], ids="-".join)
@pytest.mark.parametrize("name", ["actual_seq_lengths_query", "actual_seq_lengths_key"])
@pytest.mark.parametrize("lengths", [[257, 257], [-1, 2], [2**31 - 1, 1]], ids=str)
def test_unvalidated_lengths_stay_inside_the_tensors(lengths, name, layouts):
    inputs = inputs_of([(2, 256), (2, 256)], 16, layouts, page_size=128) | {name: lengths}
    if layouts == PAGED:
        inputs["block_table"] = inputs["block_table"][:, :2]
    with aa.simulate(validate=False):
        indices = aa.quant_lightning_indexer(**inputs)
    assert -1 <= indices.min() <= indices.max() < (512 if layouts[1] == "TND" else 256)
