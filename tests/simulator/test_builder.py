"""Anyone's operator folder, built against the simulator."""

import shutil

import pytest
import torch

import ascend_attention as aa
from support.backends import ROOT, assert_same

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


def with_gain(folder, header):
    edit(folder / KERNEL, "static_cast<T>(", "static_cast<T>(GAIN * ")
    (folder / KERNEL).write_text(f'#include "{header}"\n' + (folder / KERNEL).read_text())


def gain_of(operators):
    with aa.simulate():
        return operators["ScaledRelu"](X)[0]


def test_every_header_that_the_compiler_reads_counts_wherever_it_lies(folder, tmp_path, build_cache, monkeypatch):
    with_gain(folder, "gain.inl")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.setenv("CPATH", str(elsewhere))
    # The last one is new, and hides the other.
    for gain, place in enumerate([elsewhere, elsewhere, folder / "op_kernel"], 2):
        (place / "gain.inl").write_text(f"#define GAIN {gain}\n")
        assert gain_of(aa.build_operators(folder, cache=build_cache)) == gain


def test_an_edit_before_a_kernels_first_call_does_not_pass_for_the_older_source(folder, build_cache):
    with_gain(folder, "gain.h")
    (header := folder / "op_kernel/gain.h").write_text("#define GAIN 5\n")
    operators = aa.build_operators(folder, cache=build_cache)
    header.write_text("#define GAIN 6\n")
    assert gain_of(operators) == 6
    header.write_text("#define GAIN 5\n")
    assert gain_of(aa.build_operators(folder, cache=build_cache)) == 5


def test_a_whole_entry_is_used_again_and_a_damaged_one_is_rebuilt(tmp_path):
    def entries():
        assert gain_of(aa.build_operators(EXAMPLE, cache=tmp_path)) == 1
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in tmp_path.iterdir()}

    built = entries()
    assert len(built) == 2 and entries() == built
    for (file, (_, content)), kept in zip(built.items(), (8192, -1), strict=True):
        file.unlink()  # This process has the old one mapped.
        file.write_bytes(content[:kept])
    assert sorted(len(content) for _, content in entries().values()) == sorted(len(each) for _, each in built.values())


@pytest.mark.parametrize(
    ("name", "first_line"),
    [
        ("LoadImageToLocal", "does not compile. The vendor's API has LoadImageToLocal, which the simulator lacks"),
        ("PhiloxRandom", "The vendor's API has PhiloxRandom (on the 950 only), which"),
        ("LoadImageToLocl", "does not compile\n"),
    ],
)
def test_a_name_that_the_simulator_lacks_is_told_from_a_typo(name, first_line, folder, build_cache):
    edit(folder / KERNEL, "Relu(results", f"{name}(results")
    with aa.simulate(), pytest.raises(aa.BuildError, match=rf"scaled_relu.cpp:\d+.*{name}") as raised:
        aa.build_operators(folder, cache=build_cache)["ScaledRelu"](X)
    assert first_line in str(raised.value)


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


def test_a_chip_may_have_dtypes_of_its_own(folder, build_cache):
    own = """OpAICoreConfig only_fp32;
        only_fp32.Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        only_fp32.Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        AICore().SetTiling(tile).AddConfig("ascend910b", only_fp32)"""
    edit(folder / HOST, 'AICore().SetTiling(tile).AddConfig("ascend910b").AddConfig("ascend910_93")', own)
    operator = aa.build_operators(folder, cache=build_cache)["ScaledRelu"]
    with aa.simulate("ascend950"):
        assert_same(operator(X.half()), X.half())
    with aa.simulate("ascend910b"):
        assert_same(operator(X), X)
        with pytest.raises(TypeError, match="x has dtype float16; allowed on ascend910b: float32"):
            operator(X.half())
    with aa.simulate("ascend910_93"), pytest.raises(ValueError, match="ascend910_93"):
        operator(X)
