"""Inputs that have broken similar kernels."""

from functools import partial

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import PAGED
from ops.lightning_indexer.cases import Case, assert_distinct_and_visible
from support.backends import EACH_KIND, assert_same, running_on, running_on_cores, scratch_bytes


def picks(backend, inputs):
    with running_on(backend):
        return aa.lightning_indexer(**inputs).sparse_indices


@pytest.mark.parametrize("others", [[], [(3, 700), (1, 9000)]], ids=["alone", "in a batch"])
def test_ties_go_to_the_lower_position(others, backend):
    inputs = Case([*others, (1, 5000)], 2048, PAGED).inputs()
    inputs["weights"].zero_()
    assert picks(backend, inputs)[-1, 0].tolist() == list(range(2048))


def test_minus_zero_ties_with_zero(backend):
    inputs = Case([(1, 900)], 500, group=1).inputs()
    inputs["weights"].fill_(-1)
    products = inputs["key"][0, :, 0].float() @ inputs["query"].flatten().float()
    zeros = (products <= 0).nonzero().flatten().tolist()[:500]
    assert picks(backend, inputs).flatten().tolist()[: len(zeros)] == zeros


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("step", [2, 1], ids=["half", "all"])
@pytest.mark.parametrize(("keys", "k"), [(64, 16), (10, 16), (3000, 1500)])
def test_scores_that_are_not_finite_give_distinct_visible_keys(keys, k, step, value, backend):
    inputs = Case([(2, keys)], k).inputs()
    inputs["key"][0, ::step] = value
    for row, visible in zip(picks(backend, inputs)[0, :, 0], (keys - 1, keys), strict=True):
        assert_distinct_and_visible(row, min(k, visible), range(visible))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("k", [700, 2500])
def test_scores_that_are_not_finite_give_the_same_set_in_either_order(k, value, backend):
    inputs = Case([(2, 3000)], k).inputs()
    inputs["key"][0, ::2] = value
    assert_same(picks(backend, inputs | {"ordered": False}), picks(backend, inputs).sort().values)


def test_a_visible_key_with_a_score_of_minus_infinity_beats_padding(backend):
    inputs = Case([(1, 5)], 8, group=1).inputs()
    inputs["query"].fill_(1), inputs["key"].fill_(1), inputs["weights"].fill_(-torch.inf)
    assert_distinct_and_visible(picks(backend, inputs).flatten(), 5, range(5))


def test_a_batch_without_keys_reads_no_cache(backend):
    inputs = Case([(1, 0)] * 32, 64, PAGED).inputs()
    inputs["key"] = inputs["key"][:0]
    assert (picks(backend, inputs) == -1).all()


def test_rows_past_the_last_running_total_are_padding(backend):
    with running_on(backend):
        indices, values = aa.lightning_indexer(**Case([(65, 80)], 8, PAGED, spare_rows=7).inputs())
    assert len(indices) == 72
    assert (indices[:65] >= 0).all()
    assert (indices[65:] == -1).all()
    assert (values[65:] == -torch.inf).all()


def test_more_queries_than_keys(backend):
    inputs = Case([(5, 3)], 3).inputs()
    inputs["weights"].zero_()
    assert picks(backend, inputs)[0, :, 0].tolist() == [[-1] * 3, [-1] * 3, [0, -1, -1], [0, 1, -1], [0, 1, 2]]


def test_relu_comes_before_the_sum(backend):
    query, key = torch.zeros(1, 1, 2, 16), torch.zeros(1, 2, 1, 16)
    query[0, 0, :, :2] = torch.eye(2)
    key[0, :, 0, :2] = torch.tensor([[3, -10], [1, 1]])
    inputs = {"query": query.half(), "key": key.half(), "weights": torch.ones(1, 1, 2), "sparse_count": 1}
    assert picks(backend, inputs).item() == 0


@pytest.mark.parametrize("backend", EACH_KIND)
def test_scratch_does_not_grow_with_the_context(backend):
    sizes = []
    for keys in (8192, 131072):
        # The window keeps the work small; scratch is planned from shapes alone.
        inputs = Case([(256, keys)], 2048, group=1, width=16, options={"pre_tokens": 3}).inputs()
        sizes.append(scratch_bytes(backend, partial(aa.lightning_indexer, **inputs)))
    assert sizes[0] == sizes[1]


def gaussian_row(others):
    inputs = Case([(4, 6000), *others], 700, ("TND", "TND"), group=24, width=64).inputs(gaussian=True)
    alone = Case([(4, 6000)], 700, ("TND", "TND"), group=24, width=64).inputs(gaussian=True)
    for name in ("query", "key", "weights"):
        inputs[name][: len(alone[name])] = alone[name]
    return [output[:4] for output in aa.lightning_indexer(**inputs)]


@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_row_gets_the_same_bits_whatever_the_batch_and_the_cores(count, backend):
    with running_on(backend):
        expected = gaussian_row([])
    with running_on_cores(backend, count):
        for actual, alone in zip(gaussian_row([(7, 900), (1, 3000)]), expected, strict=True):
            assert_same(actual, alone)


def test_one_long_row_keeps_every_core_working(soc):
    with aa.simulate(soc) as run:
        aa.lightning_indexer(**Case([(1, 512 * 2 * 480)], 8, group=1, width=16).inputs())
    launch = run.launches[0]
    # The 950 sums in registers, and the timeline merges those short instructions under any one of their labels.
    steps = [
        index
        for index, label in enumerate(launch.labels)
        if label.name in ("Mmad", "Mul") or label.file.endswith("direct_scorer.h")
    ]
    assert {core for _, _, label, _, core, _ in launch.slices.tolist() if label in steps} == set(
        range(len(launch.cores))
    )


@pytest.mark.parametrize("page", [4, -1, 2**31 - 1, -(2**31)])
def test_unvalidated_a_page_that_does_not_exist_is_absent(page, soc):
    inputs = Case([(1, 256)], 256, PAGED, page_size=128).inputs()
    assert len(inputs["key"]) == 4
    inputs["block_table"][0, 0] = page
    with aa.simulate(soc, validate=False):
        assert_distinct_and_visible(aa.lightning_indexer(**inputs)[0].flatten(), 128, range(128, 256))


@pytest.mark.parametrize("ordered", [True, False])
def test_unvalidated_whole_pieces_of_a_split_row_may_be_absent(ordered, soc):
    inputs = Case([(1, 4096)], 600, PAGED, page_size=512, options={"ordered": ordered}).inputs()
    inputs["block_table"][0, [0, 1, 3, 4, 5, 6, 7]] = -7
    with aa.simulate(soc, validate=False):
        assert_distinct_and_visible(aa.lightning_indexer(**inputs)[0].flatten(), 512, range(1024, 1536))


@pytest.mark.parametrize("layouts", [("BSND", "BSND"), ("TND", "TND"), PAGED], ids="-".join)
@pytest.mark.parametrize("name", ["actual_seq_lengths_query", "actual_seq_lengths_key"])
@pytest.mark.parametrize("lengths", [[257, 257], [-1, 2], [2**31 - 1, 1], [2, -(2**31)]], ids=str)
@pytest.mark.parametrize("options", [{}, {"ordered": False, "return_value": False}], ids=["ordered", "unordered"])
def test_unvalidated_lengths_stay_inside_the_tensors(options, lengths, name, layouts):
    inputs = Case([(2, 256), (2, 256)], 16, layouts, page_size=128, options=options).inputs()
    if "block_table" in inputs:
        inputs["block_table"] = inputs["block_table"][:, :2]
    with aa.simulate(validate=False):
        indices, _ = aa.lightning_indexer(**{**inputs, name: lengths})
    assert indices.min() >= -1
    assert indices.max() < (512 if layouts[1] == "TND" else 256)
