"""What outside operators ask of CANN's host API and of its build."""

import re
import shutil
from pathlib import Path

import pytest
import torch

import ascend_attention as aa

FACTS = [
    *("element", "gain", "has_bias", "key", "before", "after"),
    *("sizes", "size0", "size1", "size2", "last_scale", "switches"),
    *("bias", "tensors_on_host", "tensors_in_kernel"),
]
HABITS = ["none", "no barrier", "overlapping Brcb", "empty copy", "copy without stride"]
XS = [torch.arange(6.0).view(2, 3), torch.full((5, 1), 11.0), torch.full((1, 4), -7.0)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "host_side", tmp_path_factory.mktemp("host") / "operators")


@pytest.fixture(scope="module")
def operators(folder, build_cache):
    return aa.build_operators(folder, cache=build_cache)


@pytest.fixture
def echo(operators):
    """What the kernel saw, by name."""

    def run(xs=XS, bias=None, **attributes):
        with aa.simulate():
            facts = operators["Echo"](xs, bias, facts=torch.empty(len(FACTS) + 3 * len(xs)), **attributes)
        return dict(zip(FACTS, facts.tolist(), strict=False)) | {"xs": facts[len(FACTS) :].view(-1, 3).tolist()}

    return run


def assert_has(facts, **wanted):
    assert {name: facts[name] for name in wanted} == wanted


def test_nested_tiling_structs_have_the_same_layout_in_the_kernel(echo):
    assert_has(echo(), before=-2, bias=-1, tensors_on_host=3, size0=8, after=-3)


def test_list_attributes_and_their_defaults(echo):
    assert_has(echo(), sizes=2, size0=8, size1=9, last_scale=1.5, switches=0b10)
    given = echo(sizes=(-1, 0, 2**40), scales=[3, 0.25], switches=[True, False, True, True])
    assert_has(given, sizes=3, size0=-1, size1=0, size2=2**40, last_scale=0.25, switches=0b1101)
    assert_has(echo(sizes=[], switches=[]), sizes=0, switches=0)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_dynamic_input_reaches_the_tiling_and_the_kernel(echo, count):
    wanted = [[2, 3, 5], [5, 1, 11], [1, 4, -7]][:count]
    assert_has(echo(XS[:count]), tensors_on_host=count, tensors_in_kernel=count, xs=wanted)


def test_each_tiling_key_gets_its_own_template_arguments(echo):
    # The key holds the dtype's code in 8 bits, the gain's place in its list in 4, and then the bool.
    assert_has(echo(), element=4, gain=4, has_bias=0, key=1 << 8)
    halves = echo([x.half() for x in XS], torch.ones(13), gain=40)
    assert_has(halves, element=2, gain=40, has_bias=1, key=1 | 3 << 8 | 1 << 12, bias=13, xs=echo()["xs"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": [1] * 4}, "4 sizes are too many\nEcho cannot use its lists"),
        ({"scales": []}, "scales has length 0; allowed: at least 1\nEcho cannot use its lists"),
        ({"xs": []}, "first is null"),
        ({"gain": 5}, "GET_TPL_TILING_KEY was given arguments that no ASCENDC_TPL_ARGS_SEL lists"),
    ],
)
def test_the_errors_that_the_host_logs_are_the_whole_message(echo, arguments, message):
    with pytest.raises(ValueError, match=f"^{message}$"):
        echo(**arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"sizes": 3}, TypeError, r"sizes is 3; allowed: a list\[int\]"),
        ({"sizes": [1, 2.5]}, TypeError, r"sizes\[1\] is 2.5"),
        ({"sizes": [2**63]}, ValueError, r"sizes\[0\] is \d+; allowed: a 64-bit integer"),
        ({"xs": XS[0]}, TypeError, "xs is a Tensor; allowed: a list of tensors"),
        ({"xs": [XS[0], None]}, TypeError, r"xs\[1\] is None"),
        ({"xs": [XS[0], XS[1].half()]}, TypeError, r"xs\[1\] has dtype"),
        ({"xs": [XS[0].int()]}, TypeError, "xs has dtype int32"),
        ({"xs": [XS[0].T]}, ValueError, r"xs\[0\] has strides"),
    ],
)
def test_bad_lists(echo, arguments, error, message):
    with pytest.raises(error, match=message):
        echo(**arguments)


def sides(operators, habit="none", cache=None, **settings):
    """Each core's marks, and the second page of the cache."""
    cache = torch.arange(128.0).view(2, 64) if cache is None else cache
    marks = torch.empty(3, 16, dtype=torch.int32)
    with aa.simulate(**settings):
        operators["Sides"](cache, marks=marks, habit=HABITS.index(habit), stride=cache.stride(0))
    return marks, cache[1].tolist()


DOUBLED = list(range(128, 256, 2))


def test_cube_and_vector_cores_are_compiled_with_their_own_macros(operators):
    assert sides(operators)[0][:, 0].tolist() == [1, 2, 2]


def test_a_field_that_the_tiling_leaves_unset_is_zero(operators):
    assert not sides(operators)[0][:, 1:].any()


def test_an_input_that_ignores_contiguity_keeps_its_stride(operators):
    both = torch.arange(256.0).view(2, 2, 64)
    wanted = both.clone()
    wanted[1, 0] *= 2
    sides(operators, cache=both[:, 0])
    assert torch.equal(both, wanted)


def test_an_empty_copy_to_nz_needs_no_stride(operators):
    assert sides(operators, "empty copy")[1] == DOUBLED
    with pytest.raises(aa.SimulatorError, match="dstNzC0Stride is 0"):
        sides(operators, "copy without stride")


def test_an_overlapping_brcb_is_reported_and_can_be_waived(operators):
    with pytest.raises(aa.SimulatorError, match="the source and the destination overlap") as report:
        sides(operators, "overlapping Brcb")
    place = re.search(r"sides\.cpp:\d+", str(report.value))[0]
    page = sides(operators, "overlapping Brcb", waive=[f"parameter at {place}"])[1]
    assert page == [120 + lane // 8 for lane in range(64)]


@pytest.mark.parametrize(
    ("options", "is_on"),
    [
        ("add_ops_compile_options(ALL OPTIONS -g) # (--cce-auto-sync=off)", True),
        ("add_ops_compile_options(OP_NAME Echo OPTIONS --cce-auto-sync=off)", True),
        ("add_ops_compile_options(\n  OP_NAME Sides\n  OPTIONS -g # Why (not)?\n  --cce-auto-sync=off)", False),
        ("add_ops_compile_options(ALL OPTIONS --cce-auto-sync=off)", False),
    ],
)
def test_auto_sync_follows_the_folders_cmake_options(folder, build_cache, operators, options, is_on):
    # The fixture has been built by now, so it does not see this file.
    (folder / "op_host/CMakeLists.txt").write_text(options)
    built = aa.build_operators(folder, cache=build_cache)
    if is_on:
        assert sides(built, "no barrier")[1] == DOUBLED
    else:
        with pytest.raises(aa.SimulatorError, match=r"(?s)race.*Muls.*Muls"):
            sides(built, "no barrier")
        assert sides(built, "no barrier", auto_sync=True)[1] == DOUBLED
