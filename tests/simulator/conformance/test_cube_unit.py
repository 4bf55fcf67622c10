import pytest
import torch

import ascend_attention as aa

TURNS = ["by squares", "by fractals", "by grid"]
BIASES = ["none", "argument", "implied", "argument but zeroed"]


@pytest.mark.parametrize("bias_form", BIASES)
@pytest.mark.parametrize(("chip", "turn"), [("ascend910b", TURNS[0]), *(("ascend950", turn) for turn in TURNS)])
def test_int8_product_with_b_transposed_on_its_way_to_l0(probe, integers, chip, turn, bias_form):
    a, b = integers(32, 64, dtype=torch.int8, bound=128), integers(64, 96, dtype=torch.int8, bound=128)
    bias = integers(96, dtype=torch.int32, bound=10**6)
    out = torch.empty(32, 96, dtype=torch.int32)
    probe(chip, "int8_product", [a, b, bias], out, [TURNS.index(turn), BIASES.index(bias_form)])
    assert torch.equal(out, a.int() @ b.int() + (bias if bias_form in ("argument", "implied") else 0))


def test_a_transposing_load_reads_no_further_than_its_channels(probe, integers):
    a, b, out = integers(16, 16, dtype=torch.float32), integers(16, 24, dtype=torch.float32), torch.empty(16, 24)
    probe("ascend910b", "float_product", [a, b], out)
    assert torch.equal(out, a @ b)


def test_the_950_passes_tiles_between_ub_and_the_cube(probe, integers):
    a, b, out = integers(32, 16, dtype=torch.float16), integers(16, 16, dtype=torch.float16), torch.empty(32, 16)
    probe("ascend950", "through_ub", [a, b], out, [2])
    assert torch.equal(out, a.float() @ b.float().T)


def test_a_mode_4_flag_speaks_for_one_vector_core(probe):
    a, b = torch.ones(32, 16, dtype=torch.float16), torch.ones(16, 16, dtype=torch.float16)
    with pytest.raises(aa.SimulatorError, match=r"(?s)race: .* L1.*vector core 1"):
        probe("ascend950", "through_ub", [a, b], torch.empty(32, 16), [1])
