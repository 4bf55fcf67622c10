import pytest
import torch

import ascend_attention as aa

ATOMIC_TYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int8, torch.int32]
COMBINES = ["sum", "amax", "amin", "none"]
PADS = ["by argument", "by register", "without value", "without margins", "compact"]
ROWS = torch.arange(1, 16, dtype=torch.int16).view(3, 5)


@pytest.mark.parametrize("dtype", ATOMIC_TYPES)
@pytest.mark.parametrize("how", COMBINES[:3])
def test_atomic_writes_of_several_cores_combine(kernel, integers, generation, dtype, how):
    rows = integers(4, 32, dtype=dtype)
    out = kernel(generation, "atomic", [rows], 32, dtype, ATOMIC_TYPES.index(dtype), COMBINES.index(how), blocks=2)
    assert torch.equal(out, getattr(rows, how)(0).to(dtype))


def test_the_same_writes_race_without_atomic_mode(kernel, generation):
    with pytest.raises(aa.SimulatorError, match=r"race: .* out"):
        kernel(generation, "atomic", [torch.ones(4, 32)], 32, torch.float32, 0, COMBINES.index("none"), blocks=2)


@pytest.mark.parametrize(("how", "value"), [("by argument", -7), ("by register", -9)])
def test_padding_fills_the_margins_and_the_rest_of_the_block(kernel, generation, how, value):
    out = kernel(generation, "padded", [ROWS], (3, 16), torch.int16, PADS.index(how))
    assert torch.equal(out, torch.nn.functional.pad(ROWS, (2, 9), value=value))


def test_margins_without_a_value_are_undefined(kernel, generation):
    with pytest.raises(aa.SimulatorError, match="uninitialised: byte 0 of out"):
        kernel(generation, "padded", [ROWS], (3, 16), torch.int16, PADS.index("without value"))


def test_without_margins_a_row_is_padded_with_its_first_element(kernel, generation):
    out = kernel(generation, "padded", [ROWS], (3, 16), torch.int16, PADS.index("without margins"))
    assert torch.equal(out, torch.cat([ROWS, ROWS[:, :1].expand(3, 11)], 1))


def test_only_the_950_pads_compactly(kernel):
    out = kernel("ascend950", "padded", [ROWS], 16, torch.int16, PADS.index("compact"))
    assert out.tolist() == [*range(1, 16), -7]
    with pytest.raises(aa.SimulatorError, match="only the 950 has PaddingMode::Compact"):
        kernel("ascend910b", "padded", [ROWS], 16, torch.int16, PADS.index("compact"))


def test_the_950_repeats_a_copy_in_two_loops(kernel):
    blocks = torch.arange(48, dtype=torch.int32).view(2, 3, 8)
    assert torch.equal(kernel("ascend950", "loops", [blocks], (3, 2, 8), torch.int32), blocks.transpose(0, 1))


def test_a_group_barrier_orders_one_group_after_another(kernel, generation):
    inputs = [torch.arange(16, dtype=torch.int32), torch.zeros(1024, dtype=torch.uint8)]
    assert torch.equal(kernel(generation, "groups", inputs, 48, torch.int32, True, blocks=2), inputs[0].repeat(3))
    with pytest.raises(aa.SimulatorError, match=r"race: .* out"):
        kernel(generation, "groups", inputs, 48, torch.int32, False, blocks=2)


def test_a_dump_shows_values_by_rows_and_marks_undefined_ones(kernel, generation, capfd):
    kernel(generation, "dump", [torch.arange(16).half() / 2], 16, torch.float16)
    lines = capfd.readouterr().out.splitlines()
    assert lines[0].startswith("DumpTensor: desc=5, addr=28, data_type=half, position=UB, dump_size=4")
    assert lines[1:3] == ["[7, 7.5]", "[undefined, undefined]"]
    assert "position=GM" in lines[3]
    assert lines[4] == "[0.5, 1, 1.5]"
