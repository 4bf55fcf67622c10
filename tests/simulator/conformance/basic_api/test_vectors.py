import math

import pytest
import torch

import ascend_attention as aa

SUM, MAX, MIN = range(3)
ENOUGH, ONE_BLOCK, THE_OUTPUT = range(3)


@pytest.fixture
def reduce_all(kernel):
    def run(soc, values, how, by_repeats, scratch=ENOUGH):
        return kernel(soc, "reduce_all", [values], 32, torch.float16, how, by_repeats, scratch)

    return run


@pytest.mark.parametrize("counts", [False, True])
def test_copy_follows_its_mask_and_strides_in_each_repeat(kernel, generation, counts):
    values = torch.arange(100, 356, dtype=torch.int32)
    expected = torch.full((2, 64), 7, dtype=torch.int32)
    expected[:, :20] = values.view(2, 8, 2, 8)[:, :, 0].flatten(1)[:, :20]
    assert torch.equal(kernel(generation, "copy", [values], (2, 64), torch.int32, counts), expected)


def test_casts_to_int4_round_saturate_and_pack(kernel, integers, pack, generation):
    values = integers(256, dtype=torch.float16, bound=24) / 2
    out, rounded = kernel(generation, "nibbles", [values], 640, torch.uint8), values.round().clamp(-8, 7)
    assert torch.equal(out[:128], pack(rounded))
    assert torch.equal(out[128:].view(torch.float16), rounded)


@pytest.mark.parametrize(("count", "by_repeats"), [(16, False), (1008, False), (256, True), (300 * 128, True)])
def test_reductions_of_everything(reduce_all, integers, generation, count, by_repeats):
    values = integers(count, dtype=torch.float16, bound=2) + 0.5
    values[[count - 9, count - 2]], values[count - 5] = 40, -30
    assert reduce_all(generation, values, SUM, by_repeats).tolist() == [values.double().sum().item()] + [7] * 31
    for how, extreme, index in (MAX, 40, count - 9), (MIN, -30, count - 5):
        out = reduce_all(generation, values, how, by_repeats)
        assert (out[0].item(), out.view(torch.uint16)[1].item(), out[2].item()) == (extreme, index, 7)


# In fp16, 2048 + 1 is 2048. So the ones count only if they meet each other first.
@pytest.mark.parametrize(
    ("chip", "by_repeats", "repeats", "ones", "total"),
    [
        ("ascend910b", False, 8, [256, 384], 2048),
        ("ascend910b", True, 8, [256, 384], 2050),
        ("ascend950", False, 8, [256, 384], 2050),
        ("ascend950", False, 8, [1, 129], 2048),
        ("ascend950", False, 4, [1, 129], 2050),
    ],
)
def test_the_order_in_which_repeats_are_summed(reduce_all, chip, by_repeats, repeats, ones, total):
    values = torch.zeros(repeats * 128, dtype=torch.float16)
    values[0], values[ones] = 2048, 1
    assert reduce_all(chip, values, SUM, by_repeats)[0] == total


@pytest.mark.parametrize(
    ("repeats", "scratch", "report"),
    [(9, ONE_BLOCK, "out of range: writes"), (2, THE_OUTPUT, "uninitialised: byte 32")],
)
def test_the_910b_overwrites_the_scratch_of_a_reduction(reduce_all, repeats, scratch, report):
    values = torch.ones(repeats * 128, dtype=torch.float16)
    with pytest.raises(aa.SimulatorError, match=report):
        reduce_all("ascend910b", values, MAX, False, scratch)
    assert reduce_all("ascend910b", values, SUM, False, scratch)[0] == len(values)
    assert reduce_all("ascend950", values, MAX, False, scratch)[0] == 1


@pytest.mark.parametrize(("saturates", "expected"), [(True, 65504), (False, math.inf)])
def test_the_saturation_flag_decides_what_an_overflow_gives(kernel, saturates, expected):
    values = torch.full((16,), 60000, dtype=torch.float16)
    assert kernel("ascend910b", "saturation", [values], 16, torch.float16, saturates).tolist() == [expected] * 16
