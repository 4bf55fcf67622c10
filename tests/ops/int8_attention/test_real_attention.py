"""What models produce and Gaussian data does not: sinks, outlier channels, and scales that are out of hand."""

import math

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.samples.record import BF16, FP16, FP32
from ops.int8_attention.cases import STATIC, Case
from support.backends import running_on


def attend(backend, inputs):
    with running_on(backend):
        return aa.int8_attention(**inputs)


def with_sinks(share, keys, sinks=(0,), rows=1):
    """The sinks have this share of the attention, and the other keys equal parts of the rest."""
    query, key = torch.zeros(1, rows, 1, 16, dtype=torch.int8), torch.zeros(1, keys, 1, 16, dtype=torch.int8)
    query[..., 0] = key[:, sinks, :, 0] = 1
    logit = math.log(share / len(sinks) / (1 - share) * (keys - len(sinks)))
    scales = {"query_scale": 1.0, "key_scale": 1.0, "value_scale": 1.0, "softmax_scale": logit}
    return {"query": query, "key": key, "value": torch.ones_like(key), **scales, "out_dtype": FP32}


def relative_errors(actual, inputs):
    exact = aa.reference.int8_attention(**inputs | {"return_lse": False}, block_size=1)
    return (actual - exact).norm(dim=-1) / exact.norm(dim=-1)


@pytest.mark.parametrize("sinks", [(0,), (0, 1, 2, 3), (300, 511)], ids=str)
@pytest.mark.parametrize("share", [0.5, 0.9, 0.99, 0.9999])
@pytest.mark.parametrize("keys", [512, 5000])
def test_a_constant_value_comes_out_whatever_the_sinks_hold(keys, share, sinks, backend):
    out = attend(backend, with_sinks(share, keys, sinks))
    torch.testing.assert_close(out, torch.ones_like(out), rtol=1e-3, atol=0)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("sink_value", ["zero", "small by its scale"])
def test_the_other_keys_make_the_result_where_a_sinks_value_is_small(sink_value, share, rows, backend):
    inputs = with_sinks(share, 1500, rows=rows) | {"causal": True}
    values = torch.randn(1, 1500, 1, 16, generator=torch.Generator().manual_seed(0))
    values[:, 0] *= 0 if sink_value == "zero" else 0.01
    inputs["value"], scales = aa.quantize(values)
    inputs["value_scale"] = 1.0 if sink_value == "zero" else scales
    assert relative_errors(attend(backend, inputs), inputs).max() < 0.01


def test_a_huge_value_that_gets_no_attention_costs_the_others_no_precision(backend):
    inputs = Case([(2, 1024)], spread=1).inputs() | {"return_lse": False}
    inputs["query"][:] = inputs["query"][0, 0, 0].clone()
    inputs["key"][0, 7, 0] = -100 * inputs["query"][0, 0, 0].sign()
    inputs["key_scale"][0, 7], inputs["value_scale"][0, 7] = 10, 1e15
    assert relative_errors(attend(backend, inputs), inputs).max() < 0.01


@pytest.mark.parametrize("dtype", [FP16, BF16])
def test_a_channel_that_is_huge_in_the_query_and_in_every_key_leaves_the_others_their_say(dtype, backend):
    inputs = Case([(3, 700)], width=128, **STATIC | {"query_dtype": dtype}).inputs() | {"return_lse": False}
    inputs["query"][..., 5], inputs["key"][..., 5], inputs["key_channel_scale"][:, 5] = 60, 127, 300
    assert relative_errors(attend(backend, inputs), inputs).max() < 0.01


def test_a_channel_scale_may_stand_alone(backend):
    inputs = Case([(3, 70)], key_heads=2, **STATIC).inputs()
    for name in ("key", "value"):
        inputs |= {
            f"{name}_channel_scale": inputs[f"{name}_channel_scale"] * inputs[f"{name}_scale"],
            f"{name}_scale": None,
        }
    assert attention_bounds(inputs).mismatch(attend(backend, inputs)) is None


@pytest.mark.parametrize("factor", [1e-25, 1e25])
@pytest.mark.parametrize("query_dtype", [torch.int8, BF16])
def test_no_scale_is_clamped(query_dtype, factor, backend):
    inputs = Case([(3, 600)], query_dtype=query_dtype).inputs()
    inputs["query" if query_dtype == BF16 else "query_scale"] /= factor
    inputs["key_scale"] *= factor
    inputs["value_scale"] *= factor
    assert attention_bounds(inputs).mismatch(attend(backend, inputs)) is None


UNSOUND = [(name, junk) for name in ("key_scale", "value_scale") for junk in (torch.nan, torch.inf, -torch.inf)]


@pytest.mark.parametrize(("name", "junk"), [*UNSOUND, ("value_scale", -1.0)])
@pytest.mark.parametrize("seen_by", ["all", "causal", "mask", "lowest float"])
def test_a_scale_that_is_no_use_shows_in_just_the_rows_that_see_it(seen_by, name, junk, backend):
    inputs = Case([(9, 1024)], key_heads=2, causal=seen_by == "causal").inputs()
    if seen_by in ("mask", "lowest float"):
        mask = torch.ones(9, 1024).tril(1015).log()
        inputs["attn_mask"] = mask if seen_by == "mask" else mask.nan_to_num()
    inputs[name][0, -3, 1] = junk
    expected = torch.zeros(1, 9, 4, 32, dtype=torch.bool)
    expected[0, 0 if seen_by == "all" else 6 :, 2:] = True
    assert torch.equal(attend(backend, inputs).out.isnan(), expected)


@pytest.mark.parametrize("junk", [torch.nan, torch.inf])
def test_global_probabilities_show_a_key_scale_that_is_no_use(junk, backend):
    inputs = Case([(2, 1100)], probs="global").inputs()
    inputs["key_scale"][0, 600] = junk
    assert attend(backend, inputs).out.isnan().all()


@pytest.mark.parametrize("junk", [torch.nan, torch.inf])
@pytest.mark.parametrize("name", ["query", "query_scale"])
def test_a_query_that_is_not_finite_shows_in_its_own_head_even_if_every_score_is_negative(name, junk, backend):
    inputs = Case([(3, 600)], query_dtype=FP16 if name == "query" else torch.int8).inputs()
    inputs["query"], inputs["key"] = inputs["query"].clamp(min=1), inputs["key"].clamp(max=-1)
    expected = attend(backend, inputs).out
    inputs[name][0, 1, 1], expected[0, 1, 1] = junk, torch.nan
    torch.testing.assert_close(attend(backend, inputs).out, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", ["key_channel_scale", "value_channel_scale"])
def test_a_channel_scale_of_nan_shows_in_its_own_heads(name, backend):
    inputs = Case([(3, 70)], key_heads=2, **STATIC).inputs()
    inputs[name][1, 5] = torch.nan
    assert attend(backend, inputs).out.isnan().any(-1)[0].tolist() == [[False, False, True, True]] * 3
