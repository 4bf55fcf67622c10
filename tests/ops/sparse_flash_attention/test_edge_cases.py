"""Inputs that have broken similar kernels."""

from functools import partial

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.sparse_bounds import sparse_bounds
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import FP16
from ascend_attention.workloads import sparse_inputs
from ops.sparse_flash_attention.cases import NOT_CAUSAL, Case, mla
from support.backends import EACH_KIND, assert_same, running_on, scratch_bytes

each_mode = pytest.mark.parametrize("make", [partial(mla, group=2, shared=False), Case], ids=["MLA", "grouped"])
each_layout = pytest.mark.parametrize("layouts", [("BSND", "BSND"), ("TND", "TND"), PAGED], ids="-".join)
CACHES = ("key", "value", "key_rope")


def attend(backend, inputs):
    with running_on(backend):
        return aa.sparse_flash_attention(**inputs)


def assert_right(result, inputs):
    assert sparse_bounds(inputs).mismatch(result) is None


def assert_zero(*tensors):
    for tensor in tensors:
        assert_same(tensor, torch.zeros_like(tensor))


@each_mode
def test_a_batch_without_keys_reads_no_cache(make, backend):
    inputs = make([(1, 0)] * 32, PAGED, sinks=True).inputs()
    assert_zero(*attend(backend, inputs | {name: inputs[name][:0] for name in CACHES if name in inputs}))


def test_rows_past_the_last_running_total_are_zero(backend):
    out, maxima, sums = attend(backend, Case([(65, 80)], PAGED, k=90, spare_rows=7, sinks=True).inputs())
    assert sums.shape == (1, 72, 2)
    assert (sums[:, :65] > 0.999).all()
    assert_zero(out[65:], maxima[:, 65:], sums[:, 65:])


def test_more_queries_than_keys(backend):
    inputs = Case([(5, 3)], group=1, k=4).inputs()
    out, maxima, sums = attend(backend, inputs)
    assert_zero(out[0, :2], maxima[0, 0, :2], sums[0, 0, :2])
    assert_same(out[0, 2], inputs["value"][0, 0])


@each_mode
def test_minus_one_is_no_address_and_unselected_rows_may_be_nan(make, backend):
    inputs = make([(2, 40)]).inputs()
    for name in inputs.keys() & CACHES:
        inputs[name][0, 1:] = torch.nan
    picks = torch.tensor([[0, -1, -1, -1], [-1, -1, -1, -1]]).view(1, 2, 1, 4)
    out, maxima, sums = attend(backend, inputs | {"sparse_indices": picks})
    assert_same(out[0, 0], inputs["value"][0, 0].expand(2, -1))
    assert_zero(out[0, 1], maxima[0, 0, 1], sums[0, 0, 1])


@pytest.mark.parametrize("junk", [torch.nan, torch.inf])
@pytest.mark.parametrize("block", [1, 16])
def test_a_key_that_a_row_cannot_see_never_affects_it(block, junk, backend):
    inputs = mla([(4, 90)], k=112 // block, block=block, group=2, shared=False).inputs()
    inputs["sparse_indices"][inputs["sparse_indices"] == 0] = -1
    clean = attend(backend, inputs)
    for name in CACHES:
        inputs[name][0, 0] = inputs[name][0, -1] = junk
    spoiled = attend(backend, inputs)
    assert_same(spoiled.attention_out[0, :-1], clean.attention_out[0, :-1])
    assert_same(spoiled.softmax_sum[0, 0, :-1], clean.softmax_sum[0, 0, :-1])


def test_a_row_of_nan_leaves_the_next_rows_alone(backend):
    inputs = Case([(1, 200)] + [(1, 5)] * 60, k=200).inputs()
    clean = attend(backend, inputs).attention_out
    inputs["query"][0] = inputs["key"][0] = inputs["value"][0] = torch.nan
    assert_same(attend(backend, inputs).attention_out[1:], clean[1:])


@pytest.mark.parametrize("place", [0, 1000, 2047])
def test_one_key_among_many_holes(place, backend):
    inputs = Case([(1, 40)], sinks=True).inputs()
    inputs["sparse_indices"] = torch.full((1, 1, 1, 2048), -1).index_fill(3, torch.tensor(place), 7)
    assert_right(attend(backend, inputs), inputs)


def test_a_position_listed_twice_counts_twice(backend):
    inputs = Case([(1, 8)], spread=0.3).inputs() | {"sparse_indices": torch.tensor([[[[7, 3, 7, -1] * 5]]])}
    assert_right(attend(backend, inputs), inputs)


def test_sinks_far_from_the_logits(backend):
    inputs = Case([(2, 90)], group=4).inputs() | {"sinks": torch.tensor([-torch.inf, -1e4, 200, 1e4])}
    assert_right(attend(backend, inputs), inputs)


def test_shards_merge_by_their_statistics(backend):
    inputs = mla([(2, 640), (3, 100)], PAGED, k=90, dtype=FP16, group=4, options=NOT_CAUSAL).inputs()
    picks, table = inputs["sparse_indices"], inputs["block_table"]
    first = {"actual_seq_lengths_kv": [320, 100], "sparse_indices": picks.where(picks < 320, -1)}
    second = {"actual_seq_lengths_kv": [320, 0], "sparse_indices": (picks - 320).clamp(min=-1)}
    shards = [attend(backend, inputs | change) for change in (first, second | {"block_table": table[:, 20:]})]
    lses = torch.cat([shard.softmax_max + shard.softmax_sum.log() for shard in shards])
    merged = sum(shard[0] * share[..., None] for shard, share in zip(shards, lses.softmax(0), strict=True))
    out, maxima, sums = aa.reference.sparse_flash_attention(**inputs)
    torch.testing.assert_close(merged, out.float(), rtol=0, atol=5e-3)
    torch.testing.assert_close(lses.logsumexp(0), (maxima + sums.log())[0], rtol=0, atol=1e-4)


@pytest.mark.parametrize("constant", [25.0, 60000.0])
def test_equal_logits_keep_their_mass(constant, backend):
    value = torch.full((1, 2048, 1, 16), constant, dtype=FP16)
    picks, zeros = torch.arange(2048).view(1, 1, 1, -1), torch.zeros_like(value)
    with running_on(backend):
        assert_same(aa.sparse_flash_attention(zeros[:, :1], zeros, value, picks, 1.0)[0], value[:, :1])


@pytest.mark.parametrize("backend", EACH_KIND)
def test_scratch_does_not_grow_with_rows_or_keys(backend):
    def scratch(rows, keys):
        query, key = torch.zeros(1, rows, 4, 16).half(), torch.zeros(1, keys, 1, 16).half()
        # The length keeps the work small; scratch is planned from shapes alone.
        arguments = query, key, key, torch.zeros(1, rows, 1, 64).int(), 1.0
        return scratch_bytes(backend, partial(aa.sparse_flash_attention, *arguments, actual_seq_lengths_query=[2]))

    assert scratch(256, 8192) == scratch(256, 131072) == scratch(1024, 131072)


def test_the_cost_follows_k_and_not_the_context(soc):
    times = []
    for keys in (1024, 32768):
        with aa.simulate(soc) as run:
            aa.sparse_flash_attention(**sparse_inputs(requests=1, rows=2, keys=keys, heads=16, sparse_count=256))
        times.append(run.launches[0].time_us)
    assert times[1] < 1.2 * times[0]


def unvalidated(soc, inputs):
    with aa.simulate(soc, validate=False):
        return aa.sparse_flash_attention(**inputs)


@each_mode
@pytest.mark.parametrize("page", [7, -1, 2**31 - 1, -(2**31)])
def test_unvalidated_a_page_that_does_not_exist_is_absent(page, make, soc):
    inputs = make([(2, 640)], PAGED, page_size=128, k=100).inputs()
    assert len(inputs["key"]) == 7
    absent, picks = torch.tensor([0, 3]), inputs["sparse_indices"]
    result = unvalidated(soc, inputs | {"block_table": inputs["block_table"].index_fill(1, absent, page)})
    assert_right(result, inputs | {"sparse_indices": picks.masked_fill(torch.isin(picks // 128, absent), -1)})


@each_layout
@pytest.mark.parametrize("block", [1, 16])
@pytest.mark.parametrize("entry", [90, -2, 2**28, 2**31 - 1, -(2**31)])
def test_unvalidated_an_entry_outside_the_request_is_absent(entry, block, layouts, soc):
    inputs = Case([(2, 90), (1, 1500)], layouts, k=8, block=block, options=NOT_CAUSAL).inputs()
    hostile = inputs["sparse_indices"].clone()
    for picks, value in ((hostile, entry), (inputs["sparse_indices"], -1)):
        picks.flatten(0, -3)[:2, :, ::3] = value
    assert_right(unvalidated(soc, inputs | {"sparse_indices": hostile}), inputs)


@each_layout
@pytest.mark.parametrize("name", ["actual_seq_lengths_query", "actual_seq_lengths_kv"])
@pytest.mark.parametrize("lengths", [[257, 257], [-1, 2], [2**31 - 1, 1], [2, -(2**31)]], ids=str)
def test_unvalidated_lengths_stay_inside_the_tensors(lengths, name, layouts, soc):
    """The simulator refuses any access outside a tensor, and any output left unwritten."""
    inputs = Case([(2, 256), (2, 256)], layouts, page_size=128, k=20).inputs()
    inputs["sparse_indices"][..., 0] = 256
    assert all(each.isfinite().all() for each in unvalidated(soc, inputs | {name: lengths}))
