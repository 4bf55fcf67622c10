"""The oracle itself: it agrees with PyTorch's attention, and its bounds reject wrong results."""

import pytest
import torch
import torch.nn.functional as F

import ascend_attention as aa
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.samples.int8_attention import TENSORS
from ascend_attention.samples.record import FP32
from ascend_attention.workloads import attention_inputs
from ops.int8_attention.cases import CASES, Case


def test_with_blocks_of_one_key_it_is_pytorchs_attention():
    inputs = Case([(7, 90)] * 2, key_heads=2, causal=True, mask=(FP32, "BH1K")).inputs()
    query, key, value = ((inputs[name] * inputs[f"{name}_scale"][..., None]).transpose(1, 2) for name in TENSORS)
    mask = inputs["attn_mask"] + torch.full((7, 90), -torch.inf).triu(84)
    expected = F.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True).transpose(1, 2)
    torch.testing.assert_close(aa.reference.int8_attention(**inputs, block_size=1)[0], expected)


def test_on_a_case_worked_by_hand():
    zeros, value = torch.zeros(1, 3, 1, 1, dtype=torch.int8), torch.tensor([10, 99, -20]).char().view(1, 3, 1, 1)
    arguments = (zeros[:, :1], zeros, value, 1.0, 1.0, 127.0)
    options = {"attn_mask": torch.tensor([1.0, 5.0, 3.0]).log(), "sparse_indices": torch.tensor([[[[2, -1, 0]]]])}
    out, lse = aa.reference.int8_attention(*arguments, **options, probs="global", out_dtype=FP32, return_lse=True)
    assert out.item() == 32 * 10 - 95 * 20
    assert lse.exp().item() == pytest.approx(4)
    out = aa.reference.int8_attention(*arguments, **options, out_dtype=FP32)
    assert out.item() == pytest.approx(127 * (0.25 * 10 - 0.75 * 20), rel=1e-4)


@pytest.mark.parametrize("block_size", [1, 64, 512])
@pytest.mark.parametrize(
    "name", ["TND with PA_BSND", "spread of 0.3", "int8 out", "sparse and masked", "global sparse"]
)
def test_the_bounds_hold_for_any_block_size(name, block_size):
    CASES[name].check(lambda **inputs: aa.reference.int8_attention(**inputs, block_size=block_size))


FAULTS = {
    "no mask": lambda x: {"attn_mask": None},
    "the mask of another head": lambda x: {"attn_mask": x["attn_mask"].roll(1, 1)},
    "not causal": lambda x: {"causal": False},
    "one key short": lambda x: {"actual_seq_lengths_kv": x["actual_seq_lengths_kv"] - 1},
    "softmax_scale off by 5%": lambda x: {"softmax_scale": 1.05 * 32**-0.5},
    "value_scale off by 2%": lambda x: {"value_scale": 1.02 * x["value_scale"]},
    "another head's values": lambda x: {"value": x["value"].flip(2)},
    "the neighbour's key scale": lambda x: {"key_scale": x["key_scale"].roll(1, 1)},
}


@pytest.mark.parametrize("probs", ["block", "global"])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_bounds_on_out_alone_catch(fault, probs):
    case = Case([(12, 600)] * 2, key_heads=2, causal=True, mask=(FP32, "BHSK"), probs=probs)
    inputs = case.inputs()
    out, _ = aa.reference.int8_attention(**inputs | FAULTS[fault](inputs))
    assert "out of row" in case.bounds.mismatch(out)


def test_the_bounds_catch_nan_and_a_wrong_dtype():
    case = CASES["one tile"]
    out, lse = aa.reference.int8_attention(**case.inputs())
    assert "out is torch.float16" in case.bounds.mismatch(out.half())
    lse[0, 3] = torch.nan
    assert "lse of row (0, 3), position 0: got nan" in case.bounds.mismatch((out, lse))


def test_a_long_workload_is_drawn_from_a_pool_of_quantised_gaussians():
    inputs = attention_inputs(requests=2, rows=1, keys=20000, heads=4, key_heads=2, head_dim=16, page_size=128)
    assert inputs["key"].shape == (314, 128, 2, 16)
    assert (inputs["key"] * inputs["key_scale"][..., None]).std() == pytest.approx(1, abs=0.01)
    assert attention_bounds(inputs).mismatch(aa.reference.int8_attention(**inputs)) is None
