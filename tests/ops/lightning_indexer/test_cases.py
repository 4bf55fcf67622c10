import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.reference.compare import indexer_mismatch
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.lightning_indexer import DTYPE_COLUMNS
from ops.lightning_indexer.cases import CASES, Case, random_cases
from support.backends import BACKENDS, SOCS, assert_same, running_on


@pytest.mark.parametrize("name", CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("dtypes", DTYPE_COLUMNS, ids=str)
def test_gaussian_data_differs_only_on_near_ties(dtypes, backend):
    inputs = Case([(2, 3000), (1, 700)], 256, PAGED, dtypes, group=64, width=128).inputs(gaussian=True)
    with running_on(backend):
        indices, values = aa.lightning_indexer(**inputs)
    assert indexer_mismatch(indices, inputs) is None
    step = torch.finfo(dtypes[0]).eps
    torch.testing.assert_close(values, aa.reference.lightning_indexer(**inputs)[1], rtol=step, atol=1e-3)


@pytest.mark.parametrize("wrong", ["worse key", "repeat", "padding", "out of range", "swap"])
def test_the_near_tie_comparison_can_fail(wrong):
    inputs = Case([(1, 300)], 16).inputs(gaussian=True)
    ranking = aa.reference.lightning_indexer(**{**inputs, "sparse_count": 17})[0]
    indices = ranking[..., :16].clone()
    assert indexer_mismatch(indices, inputs) is None
    row, best = indices[0, 0, 0], ranking[0, 0, 0]
    row[15] = {"worse key": best[16], "repeat": best[14], "padding": -1, "out of range": 300, "swap": best[14]}[wrong]
    if wrong == "swap":
        row[14] = best[15]
    assert "row (0, 0, 0), place 1" in indexer_mismatch(indices, inputs)


def test_the_reference_on_a_case_worked_by_hand():
    query = torch.tensor([[1.0, 0.0], [0.0, 1.0]]).expand(1, 2, 2, 2)
    key = torch.tensor([[1.0, -5.0], [2.0, 1.0], [1.0, 0.0], [9.0, 0.0]]).view(1, 4, 1, 2)
    weights = torch.tensor([[[2.0, -1.0], [1.0, 1.0]]])
    indices, values = aa.reference.lightning_indexer(query, key, weights, sparse_count=4, return_value=True)
    assert indices.flatten().tolist() == [1, 0, 2, -1, 3, 1, 0, 2]
    assert values.flatten().tolist() == [3, 2, 2, -torch.inf, 9, 3, 1, 1]


@pytest.mark.parametrize(("mode", "seen"), [(3, [0, 1, 1, 1, 1, 2, 2]), (0, [2] * 7)])
def test_a_row_sees_a_compressed_key_once_it_sees_all_its_tokens(mode, seen, backend):
    """The rows are tokens 2 to 8 of 9, and the third key is unfinished."""
    query, key = torch.ones(1, 7, 1, 16).half(), torch.ones(1, 3, 1, 16).half()
    options = {"actual_seq_lengths_key": [9], "sparse_count": 3, "sparse_mode": mode, "cmp_ratio": 4}
    for indexer in (aa.lightning_indexer, aa.reference.lightning_indexer):
        with running_on(backend):
            indices, _ = indexer(query, key, query[..., 0], **options)
        assert indices[0, :, 0].tolist() == [[*range(count), *[-1] * (3 - count)] for count in seen]


@settings(max_examples=120)
@given(random_cases())
def test_random_cases_on_the_cpu(case):
    for level in BACKENDS[: -len(SOCS)]:
        with running_on(level):
            case.check()


@settings(max_examples=80)
@given(random_cases(), st.sampled_from(SOCS), st.sampled_from([1, 2, 3, 7, 20]))
def test_random_cases_on_the_simulator(case, soc, cores):
    with aa.simulate(soc, figures={"cube_cores": cores}):
        case.check()


@pytest.mark.parametrize("k", [600, 8192])
def test_rising_scores_which_defeat_the_filter(k, backend):
    count = 20000
    key = torch.zeros(1, count, 1, 16)
    key[0, :, 0, 0], key[0, :, 0, 1] = torch.arange(count) // 128, torch.arange(count) % 128
    query = torch.zeros(1, 1, 1, 16)
    query[..., :2] = torch.tensor([128.0, 1.0])
    with aa.simulate(backend, figures={"cube_cores": 1}) if backend in SOCS else running_on(backend):
        indices, _ = aa.lightning_indexer(query.half(), key.half(), torch.ones(1, 1, 1), sparse_count=k)
    assert_same(indices.flatten(), torch.arange(count - 1, count - 1 - k, -1, dtype=torch.int32))


POSITIONS = torch.arange(9216)
SHAPED_SCORES = {
    "rising": POSITIONS,
    "falling": -POSITIONS,
    "equal": POSITIONS * 0,
    "equal, then rising": (POSITIONS - 6000).clamp(min=0),
    "one peak": -(POSITIONS - 4000).abs(),
    # Evenly spaced samples see only the teeth, and propose pivots that too few keys beat.
    **{f"teeth every {gap}": torch.where(POSITIONS % gap == 0, POSITIONS, -POSITIONS) for gap in (12, 14)},
}


def assert_best_of(scores, rows, k, ordered):
    """Every row has these scores, which are whole numbers that span less than 2^18."""
    scores = scores - scores.min()
    key = torch.zeros(1, len(scores), 1, 16)
    key[0, :, 0, 0], key[0, :, 0, 1] = scores // 128, scores % 128
    query = torch.zeros(1, rows, 1, 16)
    query[..., :2] = torch.tensor([128.0, 1.0])
    options = {"sparse_count": k, "sparse_mode": 0, "ordered": ordered}
    indices, _ = aa.lightning_indexer(query.half(), key.half(), torch.ones(1, rows, 1), **options)
    expected = scores.sort(descending=True, stable=True).indices[:k].int()
    assert_same(indices[0, :, 0], (expected if ordered else expected.sort().values).expand(rows, -1))


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("ordered", [True, False], ids=["ordered", "unordered"])
@pytest.mark.parametrize(("rows", "cores"), [(1, 9), (8, 1), (5, 3)], ids=["lone row", "whole rows", "split rows"])
@pytest.mark.parametrize("name", SHAPED_SCORES)
def test_scores_that_mislead_pivots_and_merge_windows(name, rows, cores, ordered, soc):
    with aa.simulate(soc, figures={"cube_cores": cores}):
        assert_best_of(SHAPED_SCORES[name], rows, 2048, ordered)


LONG_ROW = torch.arange(24576)
# The pieces of this row are trimmed to an estimate of the cut, from every 48th score.
MISLEADING_SAMPLES = {
    "rising": LONG_ROW,
    "equal": LONG_ROW * 0,
    "only the samples are high": torch.where(LONG_ROW % 3072 % 48 == 0, 30000 + LONG_ROW, LONG_ROW % 1000),
    "only the samples are low": torch.where(LONG_ROW % 3072 % 48 == 0, 0, 1 + LONG_ROW * 7919 % 24576),
}


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("name", MISLEADING_SAMPLES)
def test_a_wrong_estimate_of_a_split_rows_cut_changes_nothing(name, soc):
    with aa.simulate(soc, figures={"cube_cores": 4}):
        assert_best_of(MISLEADING_SAMPLES[name], 1, 2048, ordered=False)


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("k", [1, 700, 1400, 1500, 2300, 2999])
def test_cuts_between_scores_of_either_sign_and_any_size(k, soc):
    """The scores are zeros, infinities, and numbers that may differ in only their last bits."""
    generator = torch.Generator().manual_seed(k)
    key = torch.zeros(1, 3000, 1, 16)
    size = 2.0 ** torch.randint(-2, 3, (3000,), generator=generator).mul(50)
    side = torch.randint(3, (3000,), generator=generator)
    for head in (0, 1):
        key[0, :, 0, 2 * head] = size * (side == head)
        key[0, :, 0, 2 * head + 1] = size * (side == head) * torch.randint(256, (3000,), generator=generator) / 2**23
    key[0, :40, 0, :4:2] *= 2.0**27
    query = torch.zeros(1, 1, 2, 16)
    query[0, 0, 0, :2] = query[0, 0, 1, 2:4] = 1
    arguments = (query.bfloat16(), key.bfloat16(), torch.tensor([[[4.0, -1.0]]]))
    with aa.simulate(soc, figures={"cube_cores": 1}):
        indices, _ = aa.lightning_indexer(*arguments, sparse_count=k, ordered=False)
    assert_same(indices, aa.reference.lightning_indexer(*arguments, sparse_count=k, ordered=False)[0])


def test_rows_that_see_at_most_k_keys_are_not_scored(soc):
    with aa.simulate(soc) as run:
        Case([(40, 300), (1, 7)], 300, PAGED).unordered().check()
    assert "Mmad" not in {label.name for label in run.launches[0].labels}


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("k", [7168, 8192])
def test_ties_that_fill_the_longest_sort(k, soc):
    query, key = torch.ones(1, 8, 1, 16).half(), torch.ones(1, 8192, 1, 16).half()
    with aa.simulate(soc, figures={"cube_cores": 1}):
        indices, _ = aa.lightning_indexer(query, key, torch.ones(1, 8, 1), sparse_count=k, sparse_mode=0)
    assert_same(indices[0, :, 0], torch.arange(k, dtype=torch.int32).expand(8, -1))


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("cores", [3, 9], ids=["two levels", "three levels"])
def test_workers_share_out_the_rows_of_a_merge(cores, soc):
    with aa.simulate(soc, figures={"cube_cores": cores}):
        Case([(4, 40000), (3, 9000)], 300, group=1, width=16).check()
