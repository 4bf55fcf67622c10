import pytest
import torch

import ascend_attention as aa
from ascend_attention.picks import expand_picks
from support.backends import assert_same

POOLS = torch.tensor([[[1, 0]], [[0, -1]], [[-1, -1]], [[-1, -1]]], dtype=torch.int32)
POSITIONS = torch.tensor([7, 2, 0, -1])
TOKENS = [[3, 4, 5, 0, 1, 2, 6, 7], [0, 1, 2, *[-1] * 5], [*[-1] * 6, 0, -1], [-1] * 8]


def test_a_case_worked_by_hand():
    expected = torch.tensor(TOKENS, dtype=torch.int32)[:, None]
    assert_same(expand_picks(POOLS, POSITIONS, 3), expected)
    assert_same(expand_picks(POOLS, POSITIONS, 3, include_tail=False), expected[..., :6])
    assert_same(expand_picks(POOLS, POSITIONS, 1), POOLS)


def test_with_room_for_every_pool_a_row_gets_each_of_its_tokens_once():
    query, key = torch.ones(2, 11, 2, 16).half(), torch.ones(2, 4, 2, 16).half()
    lengths = torch.tensor([19, 9])
    pools, _ = aa.lightning_indexer(
        query, key, query[..., 0], actual_seq_lengths_key=lengths, sparse_count=4, cmp_ratio=4
    )
    positions = lengths[:, None] - 11 + torch.arange(11)
    for tokens, position in zip(expand_picks(pools, positions, 4).flatten(0, 1), positions.flatten(), strict=True):
        assert [sorted(each[each >= 0].tolist()) for each in tokens] == [list(range(position + 1))] * 2


def test_compiles_as_one_graph():
    compiled = torch.compile(expand_picks, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (4, 3):
        assert compiled(POOLS[:rows], POSITIONS[:rows], 3)[:, 0].tolist() == TOKENS[:rows]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((POOLS, POSITIONS, 0), ValueError, "cmp_ratio is 0"),
        ((POOLS, POSITIONS, 2.0), TypeError, "cmp_ratio is 2.0"),
        ((POOLS.long(), POSITIONS, 2), TypeError, "sparse_indices has dtype torch.int64"),
        ((POOLS[:, 0], POSITIONS, 2), ValueError, r"sparse_indices has shape \[4, 2\]"),
        ((POOLS, POSITIONS.float(), 2), TypeError, "positions has dtype torch.float32"),
        ((POOLS, POSITIONS[:1], 2), ValueError, r"positions has shape \[1\]; allowed: \[4\]"),
        ((POOLS, POSITIONS.to("meta"), 2), ValueError, "positions is on meta"),
    ],
)
def test_refusal(arguments, error, message):
    with pytest.raises(error, match=message):
        expand_picks(*arguments)
