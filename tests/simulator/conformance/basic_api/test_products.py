import pytest
import torch

import ascend_attention as aa

# The types of the operands and of the result.
MODES = [
    (torch.int8, torch.float16),
    (torch.int8, torch.int8),
    (torch.float16, torch.int8),
    (torch.int8, torch.bfloat16),
]
SCALES_BY = ["scalar", "tensor", "scalar register", "table register"]
OFFSET = -3
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
E1M2 = torch.arange(8) / 4


@pytest.fixture
def quantised(kernel, integers):
    """Gives the kernel's result and the expected one."""

    def run(soc, mode, scales_by, relu):
        operand, result = mode
        a, b = (integers(lines, 64 // operand.itemsize, dtype=operand) for lines in (16, 32))
        scales = torch.arange(21, 53) / 64
        # The hardware drops the low 13 bits of a scale.
        words = scales.view(torch.int32).long() | 0x1FFF | (OFFSET & 0x1FF) << 37 | 1 << 46
        options = MODES.index(mode), SCALES_BY.index(scales_by), relu
        exact = (a.float() @ b.float().T) * (scales[0] if "scalar" in scales_by else scales)
        exact = exact.relu() if relu else exact
        expected = (exact.round() + OFFSET).clamp(-128, 127) if result == torch.int8 else exact
        return kernel(soc, "quantised", [a, b, words], (16, 32), result, *options), expected.to(result)

    return run


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("scales_by", SCALES_BY)
@pytest.mark.parametrize("mode", MODES[:3])
def test_fixpipe_scales_a_product(quantised, generation, mode, scales_by, relu):
    assert torch.equal(*quantised(generation, mode, scales_by, relu))


def test_only_the_950_scales_integers_into_bf16(quantised):
    assert torch.equal(*quantised("ascend950", MODES[3], "tensor", False))
    with pytest.raises(aa.SimulatorError, match="unsupported: this quantPre"):
        quantised("ascend910b", MODES[3], "tensor", False)


def test_fixpipe_strides_over_matrices_in_the_chips_unit_and_can_add(kernel, integers, generation):
    a, b = integers(16, 64, dtype=torch.int8), integers(32, 64, dtype=torch.int8)
    out = kernel(generation, "batched", [a, b], (2, 16, 16), torch.int32)
    assert torch.equal(torch.cat(list(out), 1), 2 * a.int() @ b.int().T)


def test_only_the_910b_multiplies_int4(kernel, integers, pack):
    a, b = integers(16, 128, dtype=torch.int32), integers(32, 128, dtype=torch.int32)
    assert torch.equal(kernel("ascend910b", "nibble_product", [pack(a), pack(b)], (16, 32), torch.int32), a @ b.T)
    with pytest.raises(aa.SimulatorError, match="does not multiply int4b_t"):
        kernel("ascend950", "nibble_product", [pack(a), pack(b)], (16, 32), torch.int32)


@pytest.mark.parametrize("bits", [4, 8])
def test_the_950_scales_each_32_elements_of_a_product(kernel, integers, pack, bits):
    a, b = integers(16, 128, dtype=torch.int64), integers(32, 128, dtype=torch.int64)
    operands = [a.to(torch.float8_e4m3fn), b.to(torch.float8_e5m2)]
    if bits == 4:
        operands = [pack(a), pack(b)]
        a, b = (torch.cat([values, -values])[codes] for codes, values in ((a, E2M1), (b, E1M2)))
    exponents = integers(48, 4, dtype=torch.int64, bound=3)
    blocks = (exponents + 127).to(torch.uint8).view(3, 16, 2, 2).transpose(1, 2)
    scaled = torch.cat([a, b]) * torch.exp2(exponents).repeat_interleave(32, 1)
    out = kernel("ascend950", "scaled_product", [*operands, blocks], (16, 32), torch.float32, bits, 2)
    assert torch.equal(out, scaled[:16] @ scaled[16:].T)
    with pytest.raises(aa.SimulatorError, match="uninitialised: byte 64 of out"):
        kernel("ascend950", "scaled_product", [*operands, blocks], (16, 32), torch.float32, bits, 1)


def test_the_910b_multiplies_by_two_of_every_four_elements(kernel, integers, pack):
    a, kept = integers(16, 128, dtype=torch.int8), integers(32, 32, 2, dtype=torch.int8)
    places = torch.combinations(torch.arange(4))[integers(32, 32, dtype=torch.int64, bound=3)]
    b = torch.zeros(32, 32, 4, dtype=torch.int8).scatter(2, places, kept).flatten(1)
    indices = pack((places - torch.arange(2)).view(32, 2, 32).transpose(0, 1), bits=2)
    out = kernel("ascend910b", "sparse_product", [a, kept, indices], (16, 32), torch.int32)
    assert torch.equal(out, a.int() @ b.int().T)


def test_a_strided_load_reads_no_further_than_its_channels(kernel, integers):
    a, b = integers(16, 16, dtype=torch.float32), integers(16, 24, dtype=torch.float32)
    assert torch.equal(kernel("ascend950", "strided_load", [a, b], (16, 24), torch.float32), a @ b)
