"""Anyone's operator folder, built against the simulator."""

import shutil

import pytest
import torch

import ascend_attention as aa
from backends import ROOT, assert_same

EXAMPLE = ROOT / "examples" / "scaled_relu"
KERNEL, HOST = "op_kernel/scaled_relu.cpp", "op_host/scaled_relu.cpp"


@pytest.fixture(scope="module")
def scaled_relu(build_cache):
    return aa.build_operators(EXAMPLE, cache=build_cache)["ScaledRelu"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / 'my "ops"; $HOME')


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_the_example_matches_torch(dtype, soc, scaled_relu):
    x = torch.randn(777, 1001, generator=torch.Generator().manual_seed(0)).to(dtype).T
    with aa.simulate(soc) as run:
        assert_same(scaled_relu(x, scale=0.25), x.relu() * 0.25)
    assert run.launches[0].bottleneck[0] in ("HBM", "vector core MTE2")


def test_defaults_names_and_given_outputs(scaled_relu):
    x, y = torch.tensor([-1.0, 2.0]), torch.zeros(2)
    with aa.simulate():
        assert scaled_relu(x=x, y=y) is y
    assert y.tolist() == [0, 2]


def test_the_example_leans_on_auto_sync(scaled_relu):
    with aa.simulate(auto_sync=False), pytest.raises(aa.SimulatorError, match=r"(?s)Relu at .*scaled_relu.cpp.*Muls"):
        scaled_relu(torch.ones(8))


X = torch.ones(8)


@pytest.mark.parametrize(
    ("inputs", "named", "error", "message"),
    [
        ([], {}, TypeError, "x is None"),
        ([X, X], {}, TypeError, "was given 2 inputs"),
        ([X], {"x": X}, TypeError, "was given x twice"),
        ([[1.0]], {}, TypeError, "x is a list"),
        ([X.int()], {}, TypeError, "x has dtype int32; allowed: float32 or float16"),
        ([X.to("meta")], {}, ValueError, "x is on meta"),
        ([X], {"y": X.half()}, TypeError, "y has dtype float16; allowed with float32 x: float32"),
        ([X], {"y": torch.ones(16)[::2]}, ValueError, "y has strides"),
        ([X], {"y": torch.ones(4)}, aa.SimulatorError, "out of range: writes bytes 0..32 of y"),
        ([X], {"scale": "2"}, TypeError, "scale is '2'"),
        ([X], {"slope": 2}, TypeError, r"ScaledRelu\(x, scale=1.*\) has no argument slope"),
    ],
)
def test_bad_calls(inputs, named, error, message, scaled_relu):
    with aa.simulate(), pytest.raises(error, match=message):
        scaled_relu(*inputs, **named)


def test_there_is_no_fallback_outside_the_simulator(scaled_relu):
    with pytest.raises(RuntimeError, match="has no CPU kernel"):
        scaled_relu(X)


def test_an_edited_kernel_is_built_again_and_the_folder_left_alone(folder, build_cache):
    files = sorted(folder.rglob("*"))
    for expected in (1, 2):
        with aa.simulate():
            assert aa.build_operators(folder, cache=build_cache)["ScaledRelu"](X)[0] == expected
        edit(folder / KERNEL, "static_cast<T>(", "static_cast<T>(2 * ")
    assert sorted(folder.rglob("*")) == files


def test_an_unknown_api_is_refused_by_name(folder, build_cache):
    edit(folder / KERNEL, "Relu(results", "Conv3D(results")
    with aa.simulate(), pytest.raises(aa.BuildError, match=r"scaled_relu.cpp:\d+.*Conv3D"):
        aa.build_operators(folder, cache=build_cache)["ScaledRelu"](X)


def test_a_chip_without_a_config_is_refused(folder, build_cache):
    edit(folder / HOST, '.AddConfig("ascend950")', "")
    with aa.simulate("ascend950"), pytest.raises(ValueError, match="ScaledRelu has no config for ascend950"):
        aa.build_operators(folder, cache=build_cache)["ScaledRelu"](X)


def test_a_wrong_folder_or_a_missing_compiler_is_named(tmp_path, monkeypatch):
    with pytest.raises(aa.BuildError, match="op_host is not a folder"):
        aa.build_operators(tmp_path)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(aa.BuildError, match="no-such-compiler was not found"):
        aa.build_operators(EXAMPLE, cache=tmp_path)
