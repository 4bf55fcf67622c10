"""Slots that come as a page and a row in it."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.record import BF16, FP16, FP32, INT8
from ops.set_rows.cases import SetRowsCase
from support.backends import EACH_KIND, assert_refused, assert_same, copied_shapes, running_on

PAIRED = SetRowsCase((4, 8), (2, 32), 20, FP32, INT8, FP16, pairs=True)


def test_a_pair_names_a_page_and_a_row_and_minus_one_in_either_skips_it(backend):
    cache = torch.zeros(3, 2, 1, 4)
    pairs = [[2, 0], [-1, 1], [0, 1], [1, -1], [1, 0], [0, 1], [-1, -1]]
    with running_on(backend):
        aa.set_rows(cache, pairs, torch.arange(1.0, 8)[:, None].expand(-1, 4), pairs=True)
        aa.set_rows(cache, [], torch.ones(0, 4), pairs=True)
    assert cache[:, :, 0, 3].tolist() == [[0, 6], [5, 0], [1, 0]]


@pytest.mark.parametrize("backend", EACH_KIND)
def test_keys_and_scales_that_share_each_page_are_written_in_place(backend):
    pages = torch.zeros(3, 8 * 128 + 8 * 2, dtype=INT8)
    keys, scales = pages[:, :1024].view(3, 8, 1, 128), pages[:, 1024:].view(FP16).view(3, 8, 1, 1)
    values, found = aa.reference.quantize(torch.randn(2, 1, 128, generator=torch.Generator().manual_seed(0)))
    pairs = torch.tensor([[2, 7], [0, 3]], dtype=torch.int32)
    with running_on(backend):
        assert copied_shapes(lambda: aa.set_rows(keys, pairs, values, pairs=True)) == []
        assert copied_shapes(lambda: aa.set_rows(scales, pairs, found, pairs=True)) == []
    assert_same(keys[[2, 0], [7, 3]], values)
    assert_same(scales[[2, 0], [7, 3], 0], found.half())
    assert (keys.count_nonzero(), scales.count_nonzero()) == (values.count_nonzero(), 2)


@pytest.mark.parametrize("index", [torch.int32, torch.int64], ids=str)
def test_unvalidated_pairs_outside_the_cache_are_skipped(index, soc):
    """Several of them would reach a real slot if the two numbers were combined first."""
    limits = torch.iinfo(index)
    wild = [[0, 8], [1, -2], [-1, 9], [4, 0], [limits.max, limits.max], [limits.min, 1], [limits.max // 4 + 1, 1]]
    cache = torch.zeros(4, 8, 16, dtype=BF16)
    with aa.simulate(soc, validate=False):
        aa.set_rows(cache, torch.tensor([*wild, [3, 7]], dtype=index), torch.ones(8, 16), pairs=True)
    assert cache[..., 0].nonzero().tolist() == [[3, 7]]


def last_pair(*pair):
    return {"indices": [[0, 0]] * 19 + [pair]}


REFUSALS = [
    (last_pair(4, 0), ValueError, r"indices holds 4 for row 19; allowed: -1\.\.3, as dst has 4 pages"),
    (last_pair(0, 8), ValueError, r"indices holds 8 for row 19; allowed: -1\.\.7, as dst has 8 rows in a page"),
    (last_pair(1, -2), ValueError, "indices holds -2"),
    ({"indices": [0] * 40}, ValueError, r"indices has shape \[40\]; allowed with pairs: a last axis of 2"),
    ({"indices": [[0, 0]] * 19}, ValueError, "allowed: 19 rows"),
    ({"dst": torch.zeros(32, 64), "scales": None}, ValueError, r"dst has shape \[32, 64\]; allowed with pairs"),
    ({"pairs": "yes"}, TypeError, "pairs is 'yes'"),
]


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(("change", "error", "message"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_bad_pairs_are_refused_before_anything_is_written(change, error, message, backend):
    inputs = PAIRED.inputs()
    assert_refused(backend, error, message, lambda: aa.set_rows(**inputs | change))
    assert_same(inputs["dst"], PAIRED.inputs()["dst"])
