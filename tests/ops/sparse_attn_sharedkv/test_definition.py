"""Results that can be worked out by hand."""

import math

import pytest
import torch

import ascend_attention as aa
from ops.sparse_attn_sharedkv.cases import CASES, PACKED_CASES
from support.backends import EACH_KIND, running_on


def counted(rows, tokens, attention=aa.sparse_attn_sharedkv, **options):
    """With equal logits and one channel for each key, a row's output counts the keys that it has read."""
    keys = torch.eye(64).half()[None, :, None]
    q = torch.zeros(1, rows, 8, 64).half()
    caches = {"ori_kv": keys[:, :tokens], "cmp_kv": keys[:, 48:], "cmp_ratio": 4, "layout_kv": "BSND"}
    out, lse = attention(q, **caches, softmax_scale=1.0, return_softmax_lse=True, **options)
    counts = (out[0, :, 0] * lse[0, :, 0].exp()).round().long()
    return [torch.arange(64).repeat_interleave(row).tolist() for row in counts], lse[0, :, 0, 0]


@pytest.mark.parametrize("backend", EACH_KIND)
def test_a_row_sees_its_window_and_the_finished_entries(backend):
    with running_on(backend):
        seen, _ = counted(41, 40, ori_win_left=2)
    assert seen[:6] == [[], [0], [0, 1], [0, 1, 2], [1, 2, 3, 48], [2, 3, 4, 48]]
    assert seen[-2:] == [[36, 37, 38, *range(48, 57)], [37, 38, 39, *range(48, 58)]]


@pytest.mark.parametrize("attention", [aa.sparse_attn_sharedkv, aa.reference.sparse_attn_sharedkv])
@pytest.mark.parametrize("backend", EACH_KIND)
def test_a_repeated_pick_counts_twice_and_a_later_one_not_at_all(attention, backend):
    picks = torch.tensor([-1, 9, 2, -1, 2, -1]).expand(1, 2, 1, 6)
    with running_on(backend):
        seen, lse = counted(
            2, 40, attention, ori_win_left=0, cmp_sparse_indices=picks, sinks=torch.full((8,), math.log(5))
        )
    assert seen == [[38, 50, 50], [39, 50, 50, 57]]
    torch.testing.assert_close(lse.exp(), torch.tensor([3.0 + 5, 4 + 5]))


@pytest.mark.parametrize("case", [CASES["picks, TND with PA_BSND"], CASES["slots"], PACKED_CASES["packed, picks"]])
def test_the_reference_is_within_the_bounds(case):
    case.check(aa.reference.sparse_attn_sharedkv)
