"""The reference against independent arithmetic, and the bounds against results that are slightly wrong."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

import ascend_attention as aa
from ascend_attention.samples.record import BF16, FP16
from ops.sparse_flash_attention.cases import CASES, Case, mla

reference = aa.reference.sparse_flash_attention


@pytest.mark.parametrize("block", [1, 8])
@pytest.mark.parametrize("make", [mla, Case], ids=["MLA", "grouped"])
def test_with_every_key_listed_it_is_causal_attention(make, block):
    inputs = make([(21, 21)], k=24 // block, block=block, dtype=FP16, key_heads=1 if make is mla else 2).inputs()
    query, key, value = (
        torch.cat([inputs[part] for part in (name, f"{name}_rope") if part in inputs], -1).double().transpose(1, 2)
        for name in ("query", "key", "value")
    )
    dense = scaled_dot_product_attention(
        query, key, value, is_causal=True, scale=inputs["scale_value"], enable_gqa=True
    )
    torch.testing.assert_close(reference(**inputs)[0], dense.transpose(1, 2).half())


def test_sinks_and_statistics_worked_by_hand():
    query, key = torch.zeros(1, 1, 4, 16).half(), torch.ones(1, 2, 2, 16).half()
    sinks = torch.tensor([0.0, 1.0, 2.0, 6.0]).log()
    picks = torch.tensor([[0, 1], [-1, 1]]).view(1, 1, 2, 2)
    out, maxima, sums = reference(query, key, key, picks, 1.0, sinks=sinks, return_softmax_lse=True)
    torch.testing.assert_close(out[0, 0, :, 0], torch.tensor([1, 2 / 3, 1 / 3, 1 / 7]).half())
    torch.testing.assert_close(maxima, torch.tensor([1.0, 1, 2, 6]).log().view(1, 2, 1, 2))
    torch.testing.assert_close(sums, torch.tensor([2, 3, 3 / 2, 7 / 6]).view(1, 2, 1, 2))


def test_a_window_worked_by_hand():
    query, value = torch.zeros(1, 3, 1, 16).half(), torch.arange(9.0).half().view(1, 9, 1, 1).expand(1, 9, 1, 16)
    picks = torch.arange(9).expand(1, 3, 1, 9)
    out, _, _ = reference(query, value, value, picks, 1.0, sparse_mode=0, pre_tokens=2, next_tokens=1)
    assert out[0, :, 0, 0].tolist() == [5.5, 6.5, 7]


@pytest.mark.parametrize("name", CASES)
def test_the_reference_is_within_the_bounds(name):
    CASES[name].check(reference)


@pytest.mark.parametrize("spread", [0.3, 3, 30])
@pytest.mark.parametrize("dtype", [BF16, FP16])
def test_the_bounds_allow_narrowed_probabilities(dtype, spread):
    case = Case([(1, 300)], k=400, group=64, dtype=dtype, spread=spread, options={"return_softmax_lse": False})
    inputs = case.inputs()
    query, key, value = inputs["query"][0, 0].float(), inputs["key"][0, :, 0].float(), inputs["value"][0, :, 0].float()
    logits = query @ key.T * inputs["scale_value"]
    weights = (logits - logits.amax(-1, keepdim=True)).exp()
    out = weights.to(dtype).float() @ value / weights.sum(-1, keepdim=True)
    assert case.bounds.mismatch((out.to(dtype)[None, None], torch.empty(0), torch.empty(0))) is None


MISTAKES = {
    "no rope": lambda x: {"key_rope": torch.zeros_like(x["key_rope"])},
    "key for value": lambda x: {"value": x["key"]},
    "no sinks": lambda x: {"sinks": None},
    "a scale 2% off": lambda x: {"scale_value": 1.02 * x["scale_value"]},
    "a few keys lost": lambda x: {"sparse_indices": x["sparse_indices"][..., :-3]},
    "not causal": lambda x: {"sparse_mode": 0},
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_bounds_of_the_output_alone_catch(name):
    case = mla([(6, 200)], k=150, shared=False, sinks=True, options={"return_softmax_lse": False})
    assert "attention_out" in case.bounds.mismatch(reference(**case.inputs() | MISTAKES[name](case.inputs())))


def test_the_bounds_catch_statistics_that_are_slightly_off():
    case = CASES["MLA decode"]
    out, maxima, sums = reference(**case.inputs())
    assert "softmax_max" in case.bounds.mismatch((out, maxima + 1e-3, sums))
    assert "softmax_sum" in case.bounds.mismatch((out, maxima, sums * 1.001))
