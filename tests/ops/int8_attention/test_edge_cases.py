"""Inputs that have broken similar kernels."""

from functools import partial

import pytest
import torch

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import FP32
from ascend_attention.workloads import attention_inputs, scattered_picks
from ops.int8_attention.cases import SHORT, Case
from support.backends import EACH_KIND, assert_same, running_on, running_on_cores, scratch_bytes

each_mode = pytest.mark.parametrize("probs", ["block", "global"])


def attend(backend, inputs):
    with running_on(backend):
        return aa.int8_attention(**inputs)


def assert_right(result, inputs):
    assert attention_bounds(inputs).mismatch(result) is None


def assert_empty(out, lse):
    assert_same(out, torch.zeros_like(out))
    assert_same(lse, torch.full_like(lse, -torch.inf))


@each_mode
def test_a_batch_without_keys_reads_no_cache(probs, backend):
    inputs = Case([(1, 0)] * 32, PAGED, probs=probs, per_token=()).inputs()
    assert_empty(*attend(backend, inputs | {name: inputs[name][:0] for name in ("key", "value")}))


def test_rows_past_the_last_running_total_are_zero(backend):
    out, lse = attend(backend, Case([(65, 80)], PAGED, spare_rows=7).inputs())
    assert len(out) == 72
    assert lse[:65].isfinite().all()
    assert_empty(out[65:], lse[65:])


def test_more_queries_than_keys(backend):
    inputs = Case([(5, 3)], group=1, causal=True).inputs()
    out, lse = attend(backend, inputs)
    assert_empty(out[0, :2], lse[0, :2])
    torch.testing.assert_close(out[0, 2, 0], inputs["value"][0, 0, 0] * inputs["value_scale"][0, 0, 0])


@each_mode
@pytest.mark.parametrize("hide", [False, -torch.inf])
def test_a_mask_may_hide_every_key(hide, probs, backend):
    inputs = Case([(2, 1500)], probs=probs).inputs()
    assert_empty(*attend(backend, inputs | {"attn_mask": torch.full((2, 1500), hide)}))


@each_mode
def test_a_mask_of_the_lowest_float_hides_keys_as_minus_infinity_does(probs, backend):
    inputs = Case([(3, 1500)], probs=probs).inputs()
    mask = torch.zeros(3, 1500)
    mask[0, :1100] = mask[1, 7:] = mask[2, ::2] = -torch.inf
    assert_right(attend(backend, inputs | {"attn_mask": mask.nan_to_num()}), inputs | {"attn_mask": mask})


def test_minus_one_is_no_address_and_unselected_rows_may_be_nan(backend):
    inputs = Case([(2, 40)], group=1).inputs()
    inputs["key_scale"][0, 1:] = inputs["value_scale"][0, 1:] = torch.nan
    picks = torch.tensor([[0, -1, -1, -1], [-1, -1, -1, -1]]).view(1, 2, 1, 4)
    out, lse = attend(backend, inputs | {"sparse_indices": picks})
    torch.testing.assert_close(out[0, 0, 0], inputs["value"][0, 0, 0] * inputs["value_scale"][0, 0, 0])
    assert_empty(out[0, 1], lse[0, 1])


@pytest.mark.parametrize("name", ["key_scale", "value_scale"])
@pytest.mark.parametrize("junk", [torch.nan, torch.inf])
@pytest.mark.parametrize("hidden_by", ["causal", "boolean mask", "additive mask"])
def test_a_key_that_a_row_cannot_see_never_affects_it(hidden_by, junk, name, backend):
    case = Case([(9, 600)], causal=hidden_by == "causal")
    inputs = case.inputs()
    if hidden_by != "causal":
        visible = torch.ones(9, 600).tril(591)
        inputs["attn_mask"] = visible.bool() if hidden_by == "boolean mask" else visible.log()
    clean = attend(backend, inputs)
    inputs[name][0, -1] = junk
    for actual, expected in zip(attend(backend, inputs), clean, strict=True):
        assert_same(actual[0, :-1], expected[0, :-1])


def test_a_position_listed_twice_counts_twice(backend):
    inputs = Case([(1, 40)], spread=0.3).inputs() | {"sparse_indices": torch.tensor([[[[7, 3, 7, -1, 7]]]])}
    assert_right(attend(backend, inputs), inputs)


def test_shards_merge_by_lse(backend):
    case = Case([(2, 640), (3, 100)], PAGED)
    inputs = case.inputs()
    first = attend(backend, inputs | {"actual_seq_lengths_kv": [320, 100]})
    second = attend(backend, inputs | {"actual_seq_lengths_kv": [320, 0], "block_table": inputs["block_table"][:, 20:]})
    lse = first.lse.logaddexp(second.lse)
    out = sum(shard.out * (shard.lse - lse).exp()[..., None] for shard in (first, second))
    assert case.bounds.mismatch((out, lse)) is None


@pytest.mark.parametrize(("probs", "expected"), [("block", 25.0), ("global", 0.0)])
def test_equal_logits_keep_their_mass_only_in_blocks(probs, expected, backend):
    key = torch.full((1, 256, 1, 16), 50, dtype=torch.int8)
    with running_on(backend):
        out = aa.int8_attention(key[:, :1], key, key, 0.01, 0.01, 0.5, probs=probs, out_dtype=FP32)
    torch.testing.assert_close(out, torch.full_like(out, expected))


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(("a", "b"), [(-128, -128), (-128, 127), (127, -128), (127, 127)])
def test_the_ends_of_int8_multiply_exactly(a, b, rows, backend):
    query, key = torch.full((1, rows, 1, 256), a).char(), torch.full((1, 1, 1, 256), b).char()
    options = {"softmax_scale": 2.0**-16, "probs": "global", "out_dtype": FP32, "return_lse": True}
    with running_on(backend):
        out, lse = aa.int8_attention(query, key, key, 1.0, 1.0, 127.0, **options)
    assert_same(out, torch.full_like(out, 127 * b))
    torch.testing.assert_close(lse, torch.full_like(lse, a * b / 256), rtol=3e-7, atol=0)


@each_mode
def test_huge_logits_do_not_overflow(probs, backend):
    inputs = Case(SHORT, probs=probs, spread=3000).inputs()
    assert_right(attend(backend, inputs), inputs)


@pytest.mark.parametrize("name", ["query_scale", "key_scale", "value_scale"])
def test_scales_of_zero_as_quantize_gives_for_zero_rows(name, backend):
    inputs = Case([(3, 1100), (3, 20)]).inputs()
    inputs[name][:, :600] = 0
    assert_right(attend(backend, inputs), inputs)


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_value_scales_far_from_one(factor, backend):
    inputs = Case(SHORT).inputs()
    inputs["value_scale"] *= factor
    assert_right(attend(backend, inputs), inputs)


def test_int8_output_rounds_halves_away_and_saturates(backend):
    value = torch.tensor([1, -1, 3, -3, 5, -5, 127, -128] * 2).char().view(1, 1, 1, 16)
    call = partial(aa.int8_attention, value, value, value, 1.0, 1.0, 1.0, probs="global", out_dtype=torch.int8)
    with running_on(backend):
        # 127 * output_scale is exact in fp32 for these.
        halves, saturated = (call(output_scale=steps / 127).flatten().tolist()[:8] for steps in (256, 1))
        assert halves == [0, 0, 1, -1, 2, -2, 63, -64]
        assert saturated == [127, -127, 127, -128, 127, -128, 127, -128]


@pytest.mark.parametrize("count", [1, 3, 20])
def test_the_same_call_gives_the_same_bits(count, backend):
    case = Case([(1, 5000), (30, 700)], PAGED, causal=True)
    with running_on_cores(backend, count):
        first, second = (aa.int8_attention(**case.inputs()) for _ in range(2))
    assert case.bounds.mismatch(first) is None
    for actual, expected in zip(second, first, strict=True):
        assert_same(actual, expected)


@each_mode
@pytest.mark.parametrize("backend", EACH_KIND)
def test_scratch_does_not_grow_with_rows_times_keys(probs, backend):
    sizes = {}
    for rows, keys in ((256, 8192), (256, 131072), (4096, 131072), (16384, 131072)):
        # The lengths keep the work small; scratch is planned from shapes alone.
        inputs = attention_inputs(requests=1, rows=rows, keys=keys, heads=1, key_heads=1, head_dim=16)
        inputs |= {"value_scale": 1.0, "probs": probs, "actual_seq_lengths_kv": [40], "actual_seq_lengths_query": [2]}
        with use_threads(2):  # More threads take more rows to fill their blocks.
            sizes[rows, keys] = scratch_bytes(backend, partial(aa.int8_attention, **inputs))
    # Blocks grow with the rows up to a fixed size.
    assert sizes[16384, 131072] == sizes[4096, 131072]
    if backend in aa.cpu.LEVELS:  # The CPU may keep a repacked copy of the keys, or a few rows of scores.
        assert sizes[256, 131072] < 256 * 131072 * 4 // 2
    else:
        assert sizes[256, 131072] <= 1.1 * sizes[256, 8192]


def test_the_cost_of_picks_follows_k_and_not_the_context(soc):
    times = []
    for keys in (1024, 65536):
        inputs = attention_inputs(requests=1, rows=2, keys=keys, heads=8, key_heads=1, head_dim=32)
        with aa.simulate(soc) as run:
            aa.int8_attention(**inputs, sparse_indices=scattered_picks((1, 2, 1), keys, 256))
        times.append(run.launches[0].time_us)
    assert times[1] < 1.2 * times[0]


def unvalidated(soc, inputs):
    with aa.simulate(soc, validate=False):
        return aa.int8_attention(**inputs)


@each_mode
@pytest.mark.parametrize("k", [None, 200], ids=["dense", "sparse"])
@pytest.mark.parametrize("page", [12, -1, 2**31 - 1, -(2**31)])
def test_unvalidated_a_page_that_does_not_exist_is_absent(page, k, probs, soc):
    inputs = Case([(2, 1280)], PAGED, page_size=128, probs=probs, k=k).inputs()
    assert len(inputs["key"]) == 12
    absent = torch.tensor([0, 1, 2, 3, 6])
    table = inputs["block_table"].index_fill(1, absent, page)
    visible = ~torch.isin(torch.arange(1280) // 128, absent)
    assert_right(unvalidated(soc, inputs | {"block_table": table}), inputs | {"attn_mask": visible})


@pytest.mark.parametrize("layouts", [("BSND", "BSND"), ("TND", "TND"), PAGED], ids="-".join)
@pytest.mark.parametrize("index", [90, 300, -2, 2**31 - 1, -(2**31)])
def test_unvalidated_an_index_outside_the_request_is_absent(index, layouts, soc):
    inputs = Case([(2, 90), (1, 300)], layouts, k=20, mask=(FP32, "K")).inputs()
    picks = inputs["sparse_indices"]
    hostile = picks.clone()
    hostile.flatten(0, -3)[:2, :, ::3], picks.flatten(0, -3)[:2, :, ::3] = index, -1
    assert_right(unvalidated(soc, inputs | {"sparse_indices": hostile}), inputs)


@pytest.mark.parametrize("extra", [{}, {"k": 20}, {"mask": (FP32, "BHSK")}], ids=["dense", "sparse", "masked"])
@pytest.mark.parametrize("layouts", [("BSND", "BSND"), ("TND", "TND"), PAGED], ids="-".join)
@pytest.mark.parametrize("name", ["actual_seq_lengths_query", "actual_seq_lengths_kv"])
@pytest.mark.parametrize("lengths", [[257, 257], [-1, 2], [2**31 - 1, 1], [2, -(2**31)]], ids=str)
def test_unvalidated_lengths_stay_inside_the_tensors(lengths, name, layouts, extra):
    """The simulator refuses any access outside a tensor, and any output left unwritten."""
    inputs = Case([(2, 256), (2, 256)], layouts, page_size=128, causal=True, **extra).inputs()
    out, lse = unvalidated("ascend910b", inputs | {name: lengths})
    assert out.isfinite().all()
    assert (lse < torch.inf).all()
