"""The Matmul object and the high-level vector calls, against PyTorch."""

import contextlib
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import ascend_attention as aa

# In the order of high_level_tiling.h.
OPERANDS = ["half", "bf16", "float", "int8", "int8_scaled", "int8_nz", "half_unturnable"]
OPERANDS += ["hf32", "rectified_nz", "columns", "fp8"]
FLOWS = [
    "on_cube",
    "all",
    "tiles",
    "tiles_through_ub",
    "tiles_unasked",
    "all_through_ub",
    "partial_sums",
    "atomic_sums",
    "batch",
    "batch_on_cube",
]
ACTIVATIONS = {
    "Sigmoid": lambda x, _: x.sigmoid(),
    "Tanh": lambda x, _: x.tanh(),
    "Gelu": lambda x, _: F.gelu(x, approximate="tanh"),
    "FasterGelu": lambda x, _: x * (1.702 * x).sigmoid(),
    "Silu": lambda x, _: F.silu(x),
    "SwiGLU": lambda x, other: other * x * (x / 2).sigmoid(),
    "GeGLU": lambda x, other: other * F.gelu(x, approximate="tanh"),
    "ReGlu": lambda x, other: other * x.relu(),
}
REDUCTIONS = {"ReduceSum": lambda x: x.sum(1), "ReduceMax": lambda x: x.amax(0), "ReduceMean": lambda x: x.mean(1)}
ROW_CALLS = [
    *ACTIVATIONS,
    "RmsNorm",
    "LayerNorm",
    "rstd",
    *REDUCTIONS,
    "repeat_row",
    "repeat_column",
    "InitOutput",
    "Sum",
]
SPACES = ["least", "most", "what_is_left", "one_block"]
EPSILON = 0.25

# Of the operands, the bias and the result.
DTYPES = {
    "half": (torch.float16, torch.float32, torch.float32),
    "bf16": (torch.bfloat16, torch.float32, torch.bfloat16),
    "float": (torch.float32, torch.float32, torch.float32),
    "int8": (torch.int8, torch.int32, torch.int32),
}
floats = pytest.mark.parametrize("dtype", [torch.float16, torch.float32])


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    return aa.build_operators(Path(__file__).parent / "high_level", cache=tmp_path_factory.mktemp("high_level"))


@pytest.fixture
def launch(operators, generation):
    def run(inputs, out, options, operator="HighLevel"):
        raw = [tensor.flatten().view(torch.uint8) for tensor in [*inputs, *inputs[:1] * 2][:3]]
        with aa.simulate(generation, auto_sync=False) as simulation:
            operators[operator](*raw, out=out.view(-1).view(torch.uint8), options=list(map(int, options)))
        return simulation.launches[0]

    return run


@pytest.fixture
def multiply(launch):
    """Gives C and the launch. `third` is the bias or the scales."""

    def run(a, b, third, dtype, operands, flow, turns=(0, 0), cores=1, tile=(-1, -1), across=False, **settings):
        out = torch.empty(len(a), b.shape[1], dtype=dtype)
        options = [0, OPERANDS.index(operands), FLOWS.index(flow), *turns, third is not None, cores, across]
        options += [*out.shape, len(b), *tile]
        if operands == "int8_nz":
            b = b.view(len(b), -1, 32).transpose(0, 1)
        inputs = [a.T if turns[0] else a, b.T if turns[1] else b, a if third is None else third]
        return out, launch(inputs, out, options, **settings)

    return run


@pytest.fixture
def on_rows(launch):
    def run(call, inputs, out, rows, columns, space="what_is_left", stride=None):
        sizes = [out.element_size(), rows, columns, stride or columns]
        return launch(inputs, out, [1, ROW_CALLS.index(call), *sizes, SPACES.index(space)])

    return run


def operands_of(integers, m, n, k, dtype=torch.float16, bias_dtype=torch.float32):
    a, b, bias = integers(m, k, dtype=dtype), integers(k, n, dtype=dtype), integers(n, dtype=bias_dtype)
    return a, b, bias, a.double() @ b.double() + bias


def normal(*shape, dtype, seed=0):
    return (2 * torch.randn(shape, generator=torch.Generator().manual_seed(seed)) + 0.5).to(dtype)


def assert_near(got, wanted):
    tolerance = 2e-3 if got.dtype == torch.float16 else 1e-5
    torch.testing.assert_close(got.double(), wanted.double(), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("flow", ["on_cube", "all"])
@pytest.mark.parametrize(
    ("operands", "turns"),
    [(name, (turn, turn)) for name in DTYPES for turn in (0, 1)] + [("half", (0, 1)), ("half", (1, 0))],
)
def test_ragged_products_with_a_bias(multiply, integers, operands, turns, flow):
    dtype, bias_dtype, out_dtype = DTYPES[operands]
    a, b, bias, wanted = operands_of(integers, 147, 75, 601, dtype, bias_dtype)
    out, launch = multiply(a, b, bias, out_dtype, operands, flow, turns, cores=3, tile=(32, 64))
    assert torch.equal(out, wanted.to(out_dtype))
    assert launch.estimated == ["IterateAll"]


@pytest.mark.parametrize(
    ("m", "n", "k", "cores"), [(1, 1, 1, 1), (1, 530, 40, 40), (300, 290, 17, 1), (270, 33, 64, 7)]
)
def test_the_host_tiles_any_shape(multiply, integers, m, n, k, cores):
    a, b, bias, wanted = operands_of(integers, m, n, k)
    out, _ = multiply(a, b, None, torch.float32, "half", "all", cores=cores)
    assert torch.equal(out.double(), wanted - bias)


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("flow", "sign"), [("tiles", 1), ("tiles_through_ub", -1), ("tiles_unasked", -1)])
def test_two_vector_cores_take_their_tiles_in_order(multiply, integers, flow, sign, across):
    a, b, bias, wanted = operands_of(integers, 150, 80, 50)
    out, launch = multiply(a, b, bias, torch.float32, "half", flow, cores=2, tile=(32, 32), across=across)
    assert torch.equal(out.double(), sign * wanted)
    assert launch.estimated == ["GetTensorC"]


def test_a_product_from_ub_into_ub(multiply, integers):
    a, b, bias, wanted = operands_of(integers, 40, 48, 59)
    out, launch = multiply(F.pad(a, (0, 5), value=9), b, bias, torch.float32, "half", "all_through_ub", tile=(16, 32))
    assert torch.equal(out.double(), -wanted)
    assert launch.estimated == ["IterateAll", "SetTensorA"]


@pytest.mark.parametrize("flow", ["partial_sums", "atomic_sums"])
def test_the_depth_may_come_in_parts(multiply, integers, flow):
    a, b, bias, wanted = operands_of(integers, 64, 48, 91)
    out, _ = multiply(a, b, bias, torch.float32, "half", flow, cores=2)
    assert torch.equal(out.double(), wanted)


def test_int8_sums_are_scaled_by_column(multiply, integers):
    a, b, powers, with_powers = operands_of(integers, 37, 70, 100, torch.int8)
    scales = 2 ** (powers % 4 - 5)
    out, _ = multiply(a, b, scales.view(torch.int32).long(), torch.float16, "int8_scaled", "all", tile=(32, 32))
    assert torch.equal(out, ((with_powers - powers) * scales).half())


def test_hf32_rounds_the_operands(multiply):
    a, b = torch.full((3, 8), 1 + 2**-14), torch.ones(8, 5)
    results = [
        multiply(a, b, None, torch.float32, operands, "all")[0].unique().item() for operands in ("hf32", "float")
    ]
    assert results == [8, 8 + 2**-11]


def test_a_result_may_be_rectified_and_nz(multiply, integers):
    a, b, bias, wanted = operands_of(integers, 48, 80, 20)
    out, _ = multiply(a, b, bias, torch.float32, "rectified_nz", "all", tile=(32, 32))
    assert torch.equal(out.view(5, 48, 16).transpose(0, 1).flatten(1).double(), wanted.relu())


def test_only_the_950_takes_matrices_by_column(multiply, integers, generation):
    a, b, bias, wanted = operands_of(integers, 40, 70, 21)
    by_column = [each.T.reshape(each.shape) for each in (a, b)]
    with contextlib.nullcontext() if generation == "ascend950" else pytest.raises(aa.SimulatorError, match="COLUMN"):
        out, _ = multiply(*by_column, bias, torch.float32, "columns", "all", tile=(32, 32))
        assert torch.equal(out.view(70, 40).T.double(), wanted)


@pytest.mark.parametrize("generation", ["ascend950"])
def test_fp8_operands(multiply, integers):
    a, b, bias, wanted = operands_of(integers, 40, 70, 50, torch.float8_e4m3fn)
    assert torch.equal(multiply(a, b, bias, torch.float32, "fp8", "all")[0].double(), wanted)


def test_weights_may_be_nz(multiply, integers):
    a, b, bias, wanted = operands_of(integers, 20, 160, 608, torch.int8, torch.int32)
    out, _ = multiply(a, b, bias, torch.int32, "int8_nz", "on_cube", cores=2, tile=(32, 64))
    assert torch.equal(out.double(), wanted)


@pytest.mark.parametrize("flow", ["batch", "batch_on_cube"])
def test_a_batch_repeats_its_smaller_operand(launch, integers, flow):
    a, b = integers(4, 21, 40, dtype=torch.float16), integers(2, 50, 40, dtype=torch.float16)
    bias = integers(4, 1, 50, dtype=torch.float32)
    wanted = a.float() @ b.repeat_interleave(2, 0).mT.float() + bias
    if flow == "batch":  # In BSNGD, the batch is the inner axis.
        a, b, wanted = (each.transpose(0, 1).contiguous() for each in (a, b, wanted))
    out = torch.empty_like(wanted)
    result = launch([a, b, bias], out, [0, 0, FLOWS.index(flow), 0, 1, 1, 1, 0, 21, 50, 40, 16, 32])
    assert torch.equal(out, wanted)
    assert result.estimated == ["IterateBatch"]


def test_a_cube_only_kernel_with_a_constant_tile(multiply, integers):
    a, b, bias, wanted = operands_of(integers, 70, 100, 33, bias_dtype=torch.float16)
    out, launch = multiply(a, b, bias, torch.float32, "half", "on_cube", cores=2, operator="CubeOnly")
    assert torch.equal(out.double(), wanted)
    assert [core.split()[0] for core in launch.cores] == ["cube", "cube"]


@pytest.mark.parametrize(
    ("operands", "flow", "settings", "error", "message"),
    [
        (
            "half_unturnable",
            "all",
            {"turns": (0, 1)},
            aa.SimulatorError,
            "needs ISTRANS.*\n.*SetTensorB at .*products.h",
        ),
        ("half", "partial_sums", {"tile": (16, 16)}, aa.SimulatorError, "one tile"),
        ("half", "all", {"tile": (24, 16)}, ValueError, "tiling"),
        ("half", "all", {"tile": (512, 256)}, ValueError, "tiling"),
    ],
)
def test_faulty_products_are_refused(multiply, integers, operands, flow, settings, error, message):
    a, b, bias, _ = operands_of(integers, 32, 32, 32)
    with pytest.raises(error, match=message):
        multiply(a, b, bias, torch.float32, operands, flow, **settings)


@floats
@pytest.mark.parametrize("space", ["least", "what_is_left"])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(on_rows, name, space, dtype):
    x, other = normal(333, dtype=dtype), normal(333, dtype=dtype, seed=1)
    x[:2] = torch.tensor([-200, 200])
    out = torch.empty_like(x)
    launch = on_rows(name, [x, other], out, 1, len(x), space)
    assert_near(out, ACTIVATIONS[name](x.double(), other.double()))
    assert launch.estimated == [name]


@floats
@pytest.mark.parametrize("space", ["least", "most"])
@pytest.mark.parametrize(("rows", "columns"), [(16, 20), (32, 100), (16, 300), (272, 16)])
@pytest.mark.parametrize("name", ["RmsNorm", "LayerNorm"])
def test_norms_of_padded_rows(on_rows, name, rows, columns, space, dtype):
    stride = -(-columns // 16) * 16
    x, gamma, beta = (normal(count, stride, dtype=dtype, seed=seed) for seed, count in enumerate([rows, 1, 1]))
    out = torch.empty(rows * (stride + (2 if name == "LayerNorm" else 0)), dtype=dtype)
    launch = on_rows(name, [x, gamma, beta], out, rows, columns, space, stride)
    x, gamma, beta = (each[:, :columns].double() for each in (x, gamma, beta))
    result = out[: rows * stride].view(rows, stride)[:, :columns]
    if name == "RmsNorm":
        assert_near(result, F.rms_norm(x, [columns], gamma[0], EPSILON))
    else:
        assert_near(result, F.layer_norm(x, [columns], gamma[0], beta[0], EPSILON))
        assert_near(out[rows * stride :], torch.cat([x.mean(1), x.var(1, correction=0)]))
    assert launch.estimated == [name]


@floats
def test_layer_norm_can_give_the_reciprocal_deviation(on_rows, dtype):
    x, gamma, beta = (normal(count, 144, dtype=dtype, seed=seed) for seed, count in enumerate([8, 1, 1]))
    out = torch.empty(x.numel() + 64 // x.element_size(), dtype=dtype)
    on_rows("rstd", [x, gamma, beta], out, 8, 144, "least")
    result, mean, rstd = torch.native_layer_norm(x.double(), [144], gamma[0].double(), beta[0].double(), EPSILON)
    assert_near(out[: x.numel()], result.flatten())
    assert_near(out[x.numel() :].view(torch.float32), torch.cat([mean, rstd]).flatten())


@pytest.mark.parametrize(("rows", "columns"), [(300, 24), (5, 200)])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_of_a_matrix(on_rows, integers, name, rows, columns):
    x = integers(rows, columns, dtype=torch.float32, bound=1000)
    out = torch.empty_like(wanted := REDUCTIONS[name](x))
    assert on_rows(name, [x], out, rows, columns).estimated == [name]
    assert_near(out, wanted)


def test_sum_leaves_out_the_padding(on_rows, integers):
    x, out = integers(3, 80, dtype=torch.float32), torch.empty(3)
    on_rows("Sum", [x], out, 3, 75, stride=80)
    assert torch.equal(out, x[:, :75].sum(1))


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.float32])
@pytest.mark.parametrize(
    ("source", "shape"),
    [((1, 96), (260, 96)), ((21, 1), (21, 160)), ((270, 1), (270, 32)), ((9, 1), (9, 5)), ((1, 1), (1, 77))],
)
def test_broadcast(on_rows, integers, source, shape, dtype):
    x, out = integers(*source, dtype=dtype, bound=100), torch.empty(shape, dtype=dtype)
    launch = on_rows("repeat_column" if source[1] == 1 else "repeat_row", [x], out, *shape, "least")
    assert torch.equal(out, x.expand(shape))
    assert launch.estimated == ["Broadcast"]


@floats
def test_init_output_fills_more_than_ub_holds(on_rows, dtype):
    out = torch.zeros(140_001, dtype=dtype)
    assert on_rows("InitOutput", [out[:1].clone()], out, 1, len(out)).estimated == ["InitOutput"]
    assert out.eq(3).all()


def test_too_little_temporary_space_is_reported(on_rows):
    x = normal(4, 64, dtype=torch.float32)
    with pytest.raises(aa.SimulatorError, match=r"temporary space is too small.*\n.*RmsNorm at .*row_calls.h"):
        on_rows("RmsNorm", [x], torch.empty_like(x), 4, 64, "one_block")
