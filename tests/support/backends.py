from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import torch

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.bench.mirror import OnCard, require_card
from ascend_attention.samples.record import FP8

ROOT = Path(__file__).resolve().parents[2]
SOCS = ["ascend910b", "ascend910_93", "ascend950"]
LEVELS = aa.cpu.simd_levels()
BACKENDS = [*LEVELS, *SOCS]
FP8_SOC = "ascend950"
FP8_BACKENDS = [*LEVELS, FP8_SOC]
# One of each kind, for tests of what does not depend on the level or the chip.
EACH_KIND = [LEVELS[-1], SOCS[0]]


# The names of the operators that `--device npu` has run.
RUN_ON_THE_CARD = set()


@contextmanager
def _on_the_card():
    with OnCard() as mode:
        yield
    assert mode.calls, "nothing ran on the card"
    RUN_ON_THE_CARD.update(overload._schema.name.partition("::")[2] for overload, _ in mode.calls)


def running_on(backend):
    if backend == "npu":
        return _on_the_card()
    return aa.simulate(backend) if backend in SOCS else aa.cpu.use_simd(backend)


@contextmanager
def running_on_or_refusing_fp8(backend):
    """For a block that needs fp8. A simulated chip without it must refuse it by name."""
    if backend == "npu" and "950" not in require_card().get_device_name():
        pytest.skip("this card has no fp8")
    with running_on(backend), ExitStack() as stack:
        if backend not in [*FP8_BACKENDS, "npu"]:
            stack.enter_context(pytest.raises(TypeError, match=f"float8_e4m3fn; allowed on {backend}"))
        yield


def assert_same(actual, expected):
    """Exact equality. A failure gives the row, the position and both values."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype == FP8:  # A packed row has bytes that would read as NaN.
        actual, expected = actual.view(torch.uint8), expected.view(torch.uint8)
    if not torch.equal(actual, expected):
        at = tuple((actual != expected).nonzero()[0].tolist())
        pytest.fail(f"row {at[:-1]}, position {at[-1]}: got {actual[at].item()}, expected {expected[at].item()}")


def running_on_cores(backend, count):
    """With this many cube cores, or threads."""
    stack = ExitStack()
    stack.enter_context(aa.simulate(backend, figures={"cube_cores": count}) if backend in SOCS else running_on(backend))
    stack.enter_context(use_threads(count))
    return stack


def scratch_bytes(backend, call):
    with running_on(backend) as run, aa.cpu.record_scratch() as scratch:
        call()
    return run.launches[0].workspace_bytes if run else scratch[0]


def copied_shapes(call):
    """The shape of each tensor that PyTorch copies during `call`."""
    with torch.profiler.profile(record_shapes=True) as profile:
        call()
    return [tuple(event.input_shapes[0]) for event in profile.events() if event.name == "aten::copy_"]


def assert_refused(backend, error, message, call):
    with running_on(backend) as run, pytest.raises(error, match=message):
        call()
    assert run is None or run.launches == []


# Ways to get a tensor wrong, with the error that each must raise.
SPOILS = {
    "another axis": (lambda tensor: tensor[None], ValueError),
    "no axes": (lambda tensor: tensor.flatten()[0], ValueError),
    "dtype": (lambda tensor: tensor.double(), TypeError),
    "device": (lambda tensor: tensor.to("meta"), ValueError),
}


def has_one_of_each_kind(item):
    """Whether a test runs on no other backend than one SIMD level and one chip."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return {each for each in parameters if isinstance(each, str) and each in BACKENDS} <= set(EACH_KIND)
