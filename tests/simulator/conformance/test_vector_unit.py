import pytest
import torch

import ascend_attention as aa

CALLS = [
    "WholeReduceSum",
    "WholeReduceMax",
    "WholeReduceMin",
    "BlockReduceSum",
    "BlockReduceMax",
    "BlockReduceMin",
    "ReduceRepeat Sum",
    "ReduceDataBlock Max",
    "misaligned",
    "too far",
    "onto the next repeat",
]
VALUE_INDEX, INDEX_VALUE, VALUE, INDEX = range(4)
EACH_DTYPE = pytest.mark.parametrize("dtype", [torch.float16, torch.float32])


@pytest.fixture
def reduce(probe, generation):
    def run(call, x, mask, form=VALUE):
        out = torch.empty(64, dtype=x.dtype)
        probe(generation, "reduce", [x], out, [x.itemsize, CALLS.index(call), mask, form])
        return out

    return run


@EACH_DTYPE
@pytest.mark.parametrize("call", CALLS[:8])
def test_reductions_cover_the_masked_lanes(reduce, integers, generation, call, dtype):
    per_block = 32 // dtype.itemsize
    x = integers(8, 8 * per_block, dtype=dtype)
    mask = 5 * per_block + 3
    function, neutral = {"Sum": (torch.sum, 0), "Max": (torch.amax, -torch.inf), "Min": (torch.amin, torch.inf)}[
        call[-3:]
    ]
    masked = x.clone()
    masked[:, mask:] = neutral
    expected = torch.full((8, 8), 7, dtype=dtype)
    if "Block" in call:
        # The 910B leaves the results of blocks outside the mask as they were.
        written = 8 if generation == "ascend950" else 6
        expected[:, :written] = function(masked.view(8, 8, -1), -1)[:, :written]
    else:
        expected[0] = function(masked, -1)
    assert torch.equal(reduce(call, x, mask), expected.flatten())


@EACH_DTYPE
def test_a_maximum_comes_with_its_first_index(reduce, integers, dtype):
    x = integers(8, 256 // dtype.itemsize, dtype=dtype)
    values, indices = x.max(-1)
    for form, at in ((VALUE_INDEX, 0), (INDEX_VALUE, 1)):
        pairs = reduce("WholeReduceMax", x, x.shape[1], form)[:16].view(8, 2)
        assert torch.equal(pairs[:, at], values)
        assert (
            pairs.view(torch.int16 if dtype == torch.float16 else torch.int32)[:, 1 - at].tolist() == indices.tolist()
        )
    assert reduce("WholeReduceMax", x, x.shape[1], INDEX).view(torch.int32)[:8].tolist() == indices.tolist()


def test_a_sum_is_rounded_at_each_level_of_a_tree(reduce):
    x = torch.zeros(8, 128, dtype=torch.float16)
    x[0, :4] = torch.tensor([2048, 1, 1, 1])
    # The exact sum rounds to 2052, and adding from the left gives 2048.
    assert reduce("WholeReduceSum", x, 128)[0] == 2050


def test_only_masked_lanes_need_to_be_initialised(reduce):
    x = torch.ones(8 * 64 - 8)
    assert reduce("WholeReduceSum", x, 56)[:8].tolist() == [56] * 8
    with pytest.raises(aa.SimulatorError, match="uninitialised: byte 28 of out"):
        reduce("WholeReduceSum", x, 57)


@pytest.mark.parametrize(
    ("call", "mask", "message"),
    [
        ("misaligned", 64, "misaligned"),
        ("too far", 64, "out of range"),
        ("onto the next repeat", 64, "repeat 1 reads what an earlier repeat wrote"),
        ("WholeReduceSum", 65, "the mask is 65"),
    ],
)
def test_faulty_reductions_are_reported(reduce, call, mask, message):
    with pytest.raises(aa.SimulatorError, match=message):
        reduce(call, torch.ones(8, 64), mask)


def test_a_short_cast_by_count_widens_in_place(probe, integers, generation):
    x, out = integers(16, dtype=torch.float16), torch.empty(16)
    probe(generation, "widen_in_place", [x], out)
    assert torch.equal(out, x.float())


@pytest.mark.parametrize(("count", "by_repeats"), [(16, True), (128, False)])
def test_other_casts_may_not_partly_overlap(probe, integers, generation, count, by_repeats):
    with pytest.raises(aa.SimulatorError, match="partly overlap"):
        probe(generation, "widen_in_place", [integers(count, dtype=torch.float16)], torch.empty(count), [by_repeats])


def test_helpers_that_outside_kernels_use(probe, generation):
    out = torch.empty(8, dtype=torch.int32)
    probe(generation, "helpers", [torch.zeros(1)], out, [65536 + 17])
    # CeilDiv takes 16-bit arguments.
    assert out[:4].tolist() == [1, 65536 + 32, 2, 2]


def test_a_failed_assertion_names_its_line(probe):
    with pytest.raises(aa.SimulatorError, match=r"(?s)failed: value != 0.*vector_probes.h:\d+"):
        probe("ascend910b", "helpers", [torch.zeros(1)], torch.empty(8), [0])


@pytest.mark.parametrize(
    ("soc", "call", "lanes"),
    [
        *(("ascend910b", call, lanes) for call, lanes in enumerate([8, 64, 16, 12, 64])),
        *(("ascend950", call, lanes) for call, lanes in enumerate([8, 8, 8, 12])),
    ],
)
def test_the_mask_outlives_a_call(probe, soc, call, lanes):
    out = torch.empty(64)
    probe(soc, "inherit_mask", [out.clone()], out, [call])
    assert out.sum() == lanes
