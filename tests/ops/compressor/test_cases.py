"""The compressor against its reference, and what follows from its state."""

from itertools import pairwise

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.compression import compressor_bounds
from ascend_attention.samples import SAMPLES
from ascend_attention.samples.dice import Dice
from ops.compressor.cases import CASES, MIXED, Case, check
from support.backends import EACH_KIND, SOCS, assert_same, copied_shapes, running_on, running_on_cores


@pytest.mark.parametrize("name", CASES)
def test_case(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("backend", [*EACH_KIND, SOCS[-1]])
@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("ratio", [4, 128])
def test_few_cores_take_many_rounds(backend, cores, ratio):
    with running_on_cores(backend, cores):
        Case([(3, 420), (0, 0), (255, 1), (77, 650 if ratio > 4 else 90)], ratio, width=72, hidden=16).check()


def test_a_core_has_work_in_more_requests_than_it_lists(soc):
    with running_on_cores(soc, 1):
        Case([(request % 11, request % 3) for request in range(280)], width=8, hidden=16).check()


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("seed", range(6))
def test_a_random_case_leaves_the_right_state(backend, seed):
    with running_on(backend):
        check(SAMPLES["compressor"].random(Dice(seed)).inputs())


@pytest.mark.parametrize(("ratio", "coff"), [(4, 2), (16, 1)])
@pytest.mark.parametrize("is_cyclic", [False, True])
def test_any_cutting_gives_the_same_entries(backend, ratio, coff, is_cyclic):
    inputs = Case([(0, 70)], ratio, coff, page_size=4).inputs()
    whole = compressor_bounds(inputs)
    if is_cyclic:
        inputs["state_block_table"][0] = 1 + torch.arange(18) % (coff * ratio // 4)
    entries = torch.zeros_like(whole.entries.low)
    with running_on(backend):
        for start, end in pairwise([0, 1, 3, 4, 15, 16, 17, 61, 64, 70]):
            rows = slice(start // ratio, end // ratio)
            step = {"x": inputs["x"][start:end], "cu_seqlens": [0, end - start], "start_pos": [start]}
            entries[rows] = aa.compressor(**inputs | step | {n: inputs[n][rows] for n in ("rope_sin", "rope_cos")})
    assert whole.mismatch(entries, None if is_cyclic else inputs["state_cache"]) is None


def test_of_tokens_that_share_a_row_of_the_state_the_last_wins(backend):
    inputs = Case([(0, 150), (0, 30)]).inputs()
    inputs["state_block_table"].clamp_(max=1)
    with running_on(backend):
        check(inputs)


def test_an_earlier_token_without_a_page_has_no_weight(backend):
    inputs = Case([(7, 1)], page_size=2).inputs()
    inputs["state_block_table"][0, 1:3] = 0
    with running_on(backend):
        assert check(inputs).isfinite().all()


def test_without_a_table_no_state_is_kept(backend):
    inputs = Case([(0, 9), (0, 14)]).inputs()
    with running_on(backend):
        stateless = check(inputs | {"state_block_table": None, "start_pos": None})
        assert inputs["state_cache"].isinf().all()
        assert_same(stateless, aa.compressor(**inputs))


@pytest.mark.parametrize("backend", EACH_KIND)
def test_strided_pages_are_used_in_place(backend):
    inputs = Case(MIXED, page_size=2).inputs()
    dense = inputs["state_cache"]
    memory = torch.full((len(dense), dense[0].numel() + 5), 7.0)
    inputs["state_cache"] = memory[:, 5:].view(dense.shape).copy_(dense)
    with running_on(backend):
        check(inputs)
        assert tuple(dense.shape) not in copied_shapes(lambda: aa.compressor(**inputs))
    assert (memory[:, :5] == 7).all()


def test_outlier_channels_and_extreme_gates(backend):
    inputs = Case(MIXED).inputs()
    inputs["x"][:, 5] *= 30
    inputs["wkv"][3] *= 1000
    inputs["ape"][1, ::3] = 200
    inputs["ape"][2, ::2] = -200
    with running_on(backend):
        check(inputs)


def test_a_gate_of_minus_infinity_hides_its_token(backend):
    inputs = Case([(0, 12)], coff=1).inputs()
    inputs["ape"][:3] = -torch.inf
    with running_on(backend):
        entries = aa.compressor(**inputs)
        inputs["x"].view(3, 4, -1)[:, :3] = 1
        assert_same(aa.compressor(**inputs), entries)


@pytest.mark.parametrize(("name", "place", "spoilt"), [("x", (5, 0), [1, 2]), ("ape", (2, 0), [1, 2, 3])])
def test_nan_shows_in_the_entries_that_pool_it(backend, name, place, spoilt):
    inputs = Case([(0, 16)]).inputs()
    inputs[name][place] = torch.nan
    with running_on(backend):
        is_nan = aa.compressor(**inputs).isnan()
    assert is_nan[spoilt].all()
    assert is_nan.any(-1).sum() == len(spoilt)


@pytest.mark.parametrize("backend", EACH_KIND)
def test_autocast_casts_the_tokens_and_the_matrices(backend):
    inputs = Case(MIXED).inputs()
    with running_on(backend):
        expected = aa.compressor(**inputs)
        with torch.autocast("cpu", torch.bfloat16):
            assert_same(aa.compressor(**inputs | {n: inputs[n].float() for n in ("x", "wkv", "wgate")}), expected)
