"""The three ways to get a layer: TinyChatEngine's folder, a state dict, and a float module."""

import re
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import ascend_attention as aa
from ascend_attention.nn import Int8OPTAttention
from support.backends import ROOT, assert_same
from support.opt_layer import FOLDER, load_layer, random_tokens

FILES = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.glob("self_attn/*/*.bin"))
SMOOTHQUANT_NAMES = {
    *(f"{part}_proj.{name}" for part in "qkv" for name in ("weight", "bias", "a", "b")),
    *("out_proj.weight", "out_proj.bias", "out_proj.a", "qk_bmm.a", "pv_bmm.a"),
}


def assert_same_state(actual, expected):
    assert list(actual) == list(expected)
    for name in expected:
        assert_same(actual[name][None], expected[name][None])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "layer 0")


def test_the_folder_above_self_attn_will_do_and_the_int32_bias_is_ignored(folder):
    np.arange(128, dtype="<i4").tofile(folder / "self_attn/q_proj/bias.bin")
    assert_same_state(Int8OPTAttention.from_tinychat(str(folder), 2).state_dict(), load_layer().state_dict())


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named(name, folder):
    path = folder / name
    data = path.read_bytes()
    for damaged in (data[: len(data) // 2], b"", data + b"\0"):
        path.write_bytes(damaged)
        message = re.escape(f"{path} has {len(damaged)} bytes; expected {len(data)} bytes")
        with pytest.raises(ValueError, match=message):
            Int8OPTAttention.from_tinychat(folder, 2)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=re.escape(f"{path} is missing; expected")):
        Int8OPTAttention.from_tinychat(folder, 2)


def test_a_folder_of_empty_files_a_bad_scale_and_no_folder(folder):
    np.float32("nan").tofile(folder / "self_attn/qk_bmm/alpha.bin")
    with pytest.raises(ValueError, match=r"qk_bmm/alpha\.bin holds nan"):
        Int8OPTAttention.from_tinychat(folder, 2)
    for name in FILES:
        (folder / name).write_bytes(b"")
    with pytest.raises(ValueError, match=r"q_proj/bias_int8\.bin has 0 bytes"):
        Int8OPTAttention.from_tinychat(folder, 2)
    with pytest.raises(FileNotFoundError, match="elsewhere is not a folder"):
        Int8OPTAttention.from_tinychat(folder / "elsewhere", 2)


@pytest.mark.parametrize(
    ("heads", "error", "message"),
    [
        (3, ValueError, "num_heads is 3; allowed with embed_dim 128: 1, 2, 4, 8 "),
        (16, ValueError, "num_heads is 16; allowed with embed_dim 128"),
        (0, ValueError, "num_heads is 0; allowed: at least 1"),
        (2.0, TypeError, "num_heads is 2.0"),
    ],
)
def test_a_wrong_head_count(heads, error, message):
    with pytest.raises(error, match=message):
        Int8OPTAttention.from_tinychat(FOLDER, heads)


def test_the_state_dict_has_smoothquants_names_and_loads_in_its_shapes():
    state = load_layer().state_dict()
    assert set(state) == SMOOTHQUANT_NAMES
    stored = {f"self_attn.{name}": each[None] if name.endswith("bias") else each for name, each in state.items()}
    model = torch.nn.ModuleDict({"self_attn": Int8OPTAttention(128, 2)})
    model.load_state_dict(stored)
    assert_same_state(model["self_attn"].state_dict(), state)


@pytest.mark.parametrize("assign", [False, True])
def test_scales_saved_in_fp16_become_fp32(assign):
    state, layer = load_layer().state_dict(), Int8OPTAttention(128, 2)
    halved = {name: each.half() if each.is_floating_point() else each for name, each in state.items()}
    layer.load_state_dict(halved, assign=assign)
    assert_same(layer.out_proj.bias, state["out_proj.bias"].half().float())


def test_a_committed_state_dict_of_version_1_gives_its_recorded_output():
    saved = torch.load(ROOT / "tests/data/int8_opt_attention_v1.pt")
    layer = Int8OPTAttention(32, 2)
    layer.load_state_dict(saved["state_dict"])
    assert_same(layer(layer.quantize_input(saved["hidden_states"]), causal=True).attn_output, saved["attn_output"])
    assert_same_state(layer.state_dict(), saved["state_dict"])
    assert layer.state_dict()._metadata == saved["state_dict"]._metadata


def test_a_newer_version_and_float_weights_are_refused():
    layer = load_layer()
    state = layer.state_dict()
    with pytest.raises(TypeError, match=r"k_proj\.weight has dtype torch\.float32; allowed: torch\.int8"):
        layer.load_state_dict(state | {"k_proj.weight": torch.randn(128, 128)})
    state._metadata["v_proj"]["version"] = 2
    with pytest.raises(ValueError, match="v_proj has version 2; allowed: up to 1"):
        layer.load_state_dict(state)


def test_casting_a_model_leaves_the_layer_exact_and_moving_it_moves_it():
    layer = load_layer()
    assert_same_state(layer.half().to(torch.bfloat16).state_dict(), load_layer().state_dict())
    assert {each.device.type for each in layer.to("meta", torch.float16).buffers()} == {"meta"}
    assert "embed_dim=128, num_heads=2" in repr(layer)
    assert "W8A8B8O8Linear(in_features=128, out_features=128)" in repr(layer)


def test_loading_into_a_layer_that_has_run_takes_effect():
    layer, tokens = Int8OPTAttention(128, 2), random_tokens(1, 3)
    assert not layer(tokens).attn_output.any()
    layer.load_state_dict(load_layer().state_dict())
    assert_same(layer(tokens).attn_output, load_layer()(tokens).attn_output)


class FloatAttention(torch.nn.Module):
    num_heads = 4

    def __init__(self, bias=True):
        super().__init__()
        torch.manual_seed(0)
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (torch.nn.Linear(128, 128, bias) for _ in range(4))

    def forward(self, x):
        parts = (part(x).unflatten(-1, (4, 32)).transpose(1, 2) for part in (self.q_proj, self.k_proj, self.v_proj))
        return self.out_proj(F.scaled_dot_product_attention(*parts, is_causal=True).transpose(1, 2).flatten(2))


def relative_error(actual, expected):
    return (actual - expected).norm() / expected.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("bias", [True, False])
def test_from_float_follows_the_float_module(bias, dtype):
    module = FloatAttention(bias).to(dtype)
    calibration, x = 3 * torch.randn(8, 24, 128), 3 * torch.randn(2, 24, 128)
    layer = Int8OPTAttention.from_float(module, calibration)
    assert relative_error(layer(layer.quantize_input(x), causal=True).attn_output, module.float()(x)) < 0.06


def test_calibration_may_come_in_batches_of_any_length():
    module, calibration = FloatAttention(), torch.randn(3, 10, 128)
    whole = Int8OPTAttention.from_float(module, calibration)
    in_parts = Int8OPTAttention.from_float(module, iter([calibration[0], calibration[1:], calibration[:, :4]]))
    torch.testing.assert_close(in_parts.state_dict(), whole.state_dict())


def test_a_state_dict_without_an_input_scale_drops_the_old_one():
    layer = Int8OPTAttention.from_float(FloatAttention(), torch.randn(4, 128))
    layer.load_state_dict(load_layer().state_dict())
    with pytest.raises(ValueError, match="input_scale is None"):
        layer.quantize_input(torch.zeros(1, 1, 128))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"module": torch.nn.MultiheadAttention(128, 4)}, TypeError, "module has no q_proj of type Linear"),
        ({"calibration": []}, ValueError, "calibration is empty"),
        ({"calibration": None}, TypeError, "calibration holds NoneType"),
        ({"calibration": torch.ones(1, 4, 128).long()}, TypeError, "calibration holds torch.int64"),
        ({"calibration": torch.ones(1, 4, 64)}, ValueError, r"calibration has shape \[1, 4, 64\]"),
        ({"calibration": torch.ones(1, 0, 128)}, ValueError, "not empty"),
        ({"calibration": torch.full((4, 128), torch.nan)}, ValueError, "calibration's input holds nan"),
    ],
)
def test_from_float_refuses(change, error, message):
    with pytest.raises(error, match=message):
        Int8OPTAttention.from_float(**{"module": FloatAttention(), "calibration": torch.ones(4, 128)} | change)


def test_the_linears_from_float_by_themselves():
    module, x = FloatAttention().q_proj, random_tokens(1, 30)
    expected = module(x * 0.001)
    assert relative_error(aa.nn.W8A8BFP32OFP32Linear.from_float(module, 0.001)(x), expected) < 0.01
    assert relative_error(aa.nn.W8A8B8O8Linear.from_float(module, 0.001, 0.002)(x) * 0.002, expected) < 0.02
    with pytest.raises(ValueError, match=r"output_scale is 0\.0; allowed: a positive"):
        aa.nn.W8A8B8O8Linear.from_float(module, 0.001, 0)
