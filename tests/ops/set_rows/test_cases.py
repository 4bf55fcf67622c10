import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.samples.record import BF16, FLOATS, FP16, FP32, INT8
from ascend_attention.samples.set_rows import set_rows_inputs
from ops.set_rows.cases import SET_ROWS_CASES, SetRowsCase
from support.backends import (
    EACH_KIND,
    LEVELS,
    SOCS,
    assert_refused,
    assert_same,
    copied_shapes,
    running_on,
    running_on_cores,
)
from support.variations import offset, strided

QUANTISED = SetRowsCase((4, 16), (2, 32), 20, FP32, INT8, FP16)


@pytest.mark.parametrize("name", SET_ROWS_CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on(backend):
        SET_ROWS_CASES[name].check()


@settings(max_examples=30)
@given(
    st.tuples(st.integers(2, 5), st.integers(1, 40)),
    st.tuples(st.integers(1, 4), st.integers(1, 70) | st.integers(1, 1500)),
    st.integers(0, 150),
    st.sampled_from(FLOATS),
    st.sampled_from([(FP32, None), (FP16, None), (BF16, None), (INT8, FP32), (INT8, FP16)]),
    st.sampled_from([torch.int32, torch.int64]),
    st.sampled_from(SOCS),
    st.sampled_from([1, 3, 20]),
)
def test_random_cases(slots, row, count, source, stored, index, soc, cores):
    for backend in [*LEVELS, soc]:
        with running_on_cores(backend, cores):
            SetRowsCase(slots, row, count, source, *stored, index).check()


@pytest.mark.parametrize(("slots", "changed"), [([0, -1, 3], {0: 1, 3: 3}), ([-1, -1, -1], {}), ([], {})])
def test_slot_minus_one_overwrites_nothing(slots, changed, backend):
    guarded = torch.zeros(10, 5, dtype=FP16)
    with running_on(backend):
        aa.set_rows(guarded[1:9], slots, torch.arange(1.0, len(slots) + 1)[:, None].expand(-1, 5))
    assert guarded.tolist() == [[changed.get(slot, 0)] * 5 for slot in range(-1, 9)]


def test_the_last_of_equal_slots_wins_whole(backend):
    slots = torch.arange(6, 406)
    slots[[0, 200, 398]] = 5
    rows = torch.arange(400.0)[:, None].expand(-1, 576)
    with running_on_cores(backend, 4):
        cache = aa.set_rows(torch.zeros(406, 576, dtype=FP16), slots, rows)
    assert cache[5].tolist() == [398] * 576


def test_two_byte_rows_leave_their_neighbours_alone(backend):
    scales = torch.full((2, 16, 1), 7.0, dtype=FP16)
    with running_on(backend):
        aa.set_rows(scales, [[17], [3]], torch.tensor([[1.0], [2.0]]))
    assert scales.flatten().tolist() == [{17: 1, 3: 2}.get(slot, 7) for slot in range(32)]


@pytest.mark.parametrize("target", FLOATS, ids=str)
@pytest.mark.parametrize("source", FLOATS, ids=str)
def test_conversion_at_the_ends_of_the_range(source, target, backend):
    special = [0.0, -0.0, torch.inf, -torch.inf, torch.nan, 65519, 65520, 3.4e38, 1e-7, 1e-40, 1 + 2**-8, 1 + 2**-11]
    rows = torch.tensor([special * 3]).to(source)
    with running_on(backend):
        written = aa.set_rows(torch.ones(1, 36, dtype=target), [0], rows)
    torch.testing.assert_close(written, rows.to(target), rtol=0, atol=0, equal_nan=True)
    assert written[0, 1].signbit()


def test_quantising_writes_what_quantize_gives(backend):
    rows = torch.randn(3, 2, 48, generator=torch.Generator().manual_seed(0))
    rows[1, 0] = 0
    cache, scales = torch.ones(3, 2, 48, dtype=INT8), torch.ones(3, 2)
    with running_on(backend):
        aa.set_rows(cache, [0, 1, 2], rows, scales=scales)
        for pair in zip((cache, scales), aa.quantize(rows), strict=True):
            assert_same(*pair)


VARIATIONS = {
    "storage offsets": lambda given: {name: offset(each) for name, each in given.items()},
    "strided pages": lambda given: {name: strided(each, 0) for name, each in given.items()},
    "only the scales' pages strided": lambda given: given | {"scales": strided(given["scales"], 0)},
    "strided last axes": lambda given: {name: strided(each, each.dim() - 1) for name, each in given.items()},
    "a list of slots": lambda given: given | {"indices": given["indices"].tolist()},
    "ggml's shapes": lambda given: (
        given | {"indices": given["indices"][None, None], "rows": given["rows"].flatten(1)[None]}
    ),
    "rows that want gradients": lambda given: given | {"rows": given["rows"].requires_grad_()},
}


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", VARIATIONS)
@pytest.mark.parametrize(
    "case", [QUANTISED, SetRowsCase((), (4, 2, 32), 2, FP32, INT8, FP32)], ids=["paged", "one slot"]
)
def test_variation(case, name, backend):
    with running_on(backend):
        case.check(VARIATIONS[name])


@pytest.mark.parametrize("backend", EACH_KIND)
def test_strided_pages_are_written_in_place_and_their_gaps_are_not(backend):
    both, rows = torch.zeros(4, 2, 16, 8), torch.ones(64, 8)
    slots = torch.arange(64)
    with running_on(backend):
        assert copied_shapes(lambda: aa.set_rows(both[:, 1], slots, rows)) == []
    assert (both[:, 0].sum(), both[:, 1].sum()) == (0, rows.numel())


@pytest.mark.parametrize("backend", EACH_KIND)
def test_rows_may_come_from_the_cache_itself(backend):
    cache = torch.arange(4.0)[:, None].repeat(1, 8)
    with running_on(backend):
        aa.set_rows(cache, [1, 2, 3], cache[:3])
    assert cache[:, 0].tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("backend", EACH_KIND)
def test_offsets_and_slots_beyond_32_bits(backend):
    cache = torch.empty(2**32 + 64, dtype=INT8)  # Untouched pages take no memory.
    slots = torch.tensor([5, 2**31 + 5, 2**32 + 5])
    with running_on(backend):
        aa.set_rows(cache, slots, torch.tensor([1, 2, 3], dtype=INT8))
    assert cache[slots].tolist() == [1, 2, 3]


@pytest.mark.parametrize("index", [torch.int32, torch.int64], ids=str)
def test_unvalidated_slots_outside_the_cache_are_skipped(index, soc):
    limits = torch.iinfo(index)
    wild = [64, -2, limits.max, limits.min, *([2**32 + 1] if index == torch.int64 else [])]
    given, expected = QUANTISED.inputs(), QUANTISED.inputs()
    given["indices"] = given["indices"].to(index)
    given["indices"][: len(wild)] = torch.tensor(wild)
    expected["indices"][: len(wild)] = -1
    with aa.simulate(soc, validate=False):
        aa.set_rows(**given)
    aa.reference.set_rows(**expected)
    assert_same(given["dst"], expected["dst"])
    assert_same(given["scales"], expected["scales"])


def last_slot(value):
    return {"indices": [0] * 19 + [value]}


REFUSALS = [
    (last_slot(64), ValueError, r"indices holds 64 for row 19; allowed: -1\.\.63"),
    (last_slot(-2), ValueError, "indices holds -2"),
    (last_slot(2**32), ValueError, "indices holds 4294967296"),
    (last_slot(1.0), TypeError, "an entry of indices"),
    ({"indices": None}, TypeError, "indices is None"),
    ({"indices": torch.zeros(20)}, TypeError, "indices has dtype float32"),
    ({"indices": torch.zeros(20, dtype=torch.int32, device="meta")}, ValueError, "indices is on meta"),
    ({"indices": [0] * 19}, ValueError, r"rows has shape \[20, 2, 32\]; allowed: 19 rows"),
    ({"indices": []}, ValueError, "rows has shape"),
    ({"rows": torch.zeros(20, 16)}, ValueError, r"rows has shape \[20, 16\]"),
    ({"rows": torch.zeros(20, 1)}, ValueError, r"rows has shape \[20, 1\]"),
    ({"rows": torch.zeros(20, 64).double()}, TypeError, "rows has dtype float64"),
    ({"rows": torch.zeros(20, 64).int()}, TypeError, "rows has dtype int32"),
    ({"rows": torch.zeros(20, 64, dtype=INT8), "scales": torch.zeros(4, 16, 2)}, ValueError, "only with an int8 or"),
    ({"rows": torch.zeros(20, 64, device="meta")}, ValueError, "rows is on meta"),
    ({"rows": [[0.0]]}, TypeError, "rows is of type list"),
    ({"scales": None}, ValueError, r"scales is None; .* \[4, 16, 2\]"),
    ({"scales": torch.zeros(4, 16)}, ValueError, r"scales has shape \[4, 16\]"),
    ({"scales": torch.zeros(4, 16, 2, dtype=BF16)}, TypeError, "scales has dtype bfloat16"),
    ({"scales": torch.zeros(1, 16, 2).expand(4, -1, -1)}, ValueError, "scales has strides"),
    ({"scales": torch.zeros(80).as_strided((4, 16, 2), (16, 2, 1))}, ValueError, "scales_page_stride is 16"),
    ({"scales": 0.5}, TypeError, "scales is of type float"),
    ({"dst": torch.zeros(4, 16, 2, 32), "scales": torch.zeros(4, 16, 2)}, ValueError, "scales is a tensor"),
    ({"dst": torch.zeros(4, 16, 2, 32).double()}, TypeError, "dst has dtype float64"),
    ({"dst": torch.tensor(0, dtype=INT8)}, ValueError, r"dst has shape \[\]"),
    ({"dst": torch.zeros(0, 16, 2, 32), "scales": None}, ValueError, "as dst has 0 slots"),
]


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(("change", "error", "message"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_bad_input_is_refused_before_anything_is_written(change, error, message, backend):
    inputs = QUANTISED.inputs()
    assert_refused(backend, error, message, lambda: aa.set_rows(**inputs | change))
    for name in ("dst", "scales"):
        assert_same(inputs[name], QUANTISED.inputs()[name])


@pytest.mark.parametrize("case", [QUANTISED, SetRowsCase((8,), (16,), 3)], ids=["quantised", "converted"])
def test_opcheck(case):
    torch.library.opcheck(torch.ops.ascend_attention.set_rows.default, tuple(case.inputs().values()))


def test_a_compiled_function_writes_in_place():
    given, expected = QUANTISED.inputs(), QUANTISED.inputs()
    torch.compile(aa.set_rows, backend="aot_eager", fullgraph=True)(**given)
    assert_same(given["dst"], aa.reference.set_rows(**expected))
    assert_same(given["scales"], expected["scales"])


def test_modelled_share_of_hbm_bandwidth():
    inputs = set_rows_inputs(4096, 576, BF16, FP32)
    with aa.simulate("ascend910b") as run:
        aa.set_rows(**inputs)
    assert 4096 * 576 * (4 + 2) / run.launches[0].time_us > 0.6 * 1.49e6


def test_slots_a_page_apart_reach_every_core():
    def time_us(step):
        with aa.simulate("ascend910b") as run:
            aa.set_rows(torch.empty(1024 * step, 16), torch.arange(1024) * step, torch.zeros(1024, 16))
        return run.launches[0].time_us

    assert time_us(128) < 1.1 * time_us(1)
