import pytest
import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils._python_dispatch import TorchDispatchMode

import ascend_attention as aa
from ascend_attention import distributed
from ascend_attention.distributed import Shard
from ascend_attention.distributed.indexer import zigzag
from ascend_attention.distributed.rows import QueryRows
from ascend_attention.samples.batches import LAYOUT_PAIRS
from ascend_attention.samples.int8_attention import INT8_OUT
from ops.int8_attention import cases as attention_cases
from ops.lightning_indexer import cases as indexer_cases
from ops.quant_lightning_indexer.cases import QuantCase
from ops.sparse_flash_attention import cases as sparse_cases
from support.backends import assert_same


class Collectives(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.namespace == "c10d":
            sent = args[1] if "gather" in func.__name__ else args[0]
            self.seen.add((func.__name__.partition("_.")[0], sent[0].dtype))
        return func(*args, **(kwargs or {}))


@pytest.fixture
def pretended_group():
    dist.init_process_group("fake", store=FakeStore(), rank=1, world_size=4)
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize("layouts", LAYOUT_PAIRS, ids="-".join)
def test_off_the_cpu_no_value_is_read_and_only_hccl_collectives_are_used(layouts, pretended_group):
    """A meta tensor has no values, so reading one raises."""
    lengths = [(9, 40), (1, 7)]
    indexer = indexer_cases.Case(lengths, 8, layouts)
    with Collectives() as collectives:
        for name, case in [
            ("lightning_indexer", indexer),
            ("quant_lightning_indexer", QuantCase(indexer)),
            ("sparse_flash_attention", sparse_cases.Case(lengths, layouts, block=4, sinks=True)),
            ("int8_attention", attention_cases.Case(lengths, layouts, causal=True, mask=(torch.bool, "B1SK"))),
            ("int8_attention", attention_cases.Case(lengths, layouts, k=5, options=INT8_OUT)),
        ]:
            inputs = {key: each.to("meta") if torch.is_tensor(each) else each for key, each in case.inputs().items()}
            actual, expected = getattr(distributed, name)(**inputs), getattr(aa, name)(**inputs)
            torch.testing.assert_close(actual, expected)
        assert (
            Shard.of()
            .slots(*torch.empty(2, 5, dtype=torch.int32, device="meta"), torch.ones(2, 2).to("meta"), 16)
            .is_meta
        )
    gathered = {("allgather", dtype) for dtype in (torch.int32, torch.bfloat16, torch.float32)}
    assert collectives.seen == gathered | {("allreduce", torch.float32)}


@pytest.mark.parametrize("ranks", [2, 3, 4, 8])
@pytest.mark.parametrize("lengths", [[(4096, 4096)], [(1000, 9000), (3001, 3001)], [(1, 5000)] * 24], ids=len)
def test_causal_work_is_balanced(lengths, ranks):
    queries = torch.tensor(lengths)[:, 0]
    rows = QueryRows(torch.empty(int(queries.sum()), 1, 16), "TND", queries.cumsum(0))
    visible = torch.cat([torch.arange(count - own, count) + 1 for own, count in lengths])
    deal, _ = zigzag(rows, ranks)
    work = torch.stack([deal.take("", visible, hand)[: deal.lengths[hand, -1]].sum() for hand in range(2 * ranks)])
    assert work.sum() == visible.sum()
    assert work.view(ranks, 2).sum(1).max() <= 1.01 * visible.sum() / ranks


def test_a_shard_worked_by_hand():
    shard = Shard(rank=1, size=4)
    assert shard.lengths(torch.tensor([0, 1, 2, 5, 6])).tolist() == [0, 0, 1, 1, 2]
    assert Shard(3, 4).positions(torch.tensor([-1, 0, 3, 7, 8])).tolist() == [-1, -1, 0, 1, -1]
    requests, positions = torch.tensor([0, 0, 1, 1, 7]), torch.tensor([1, 2, 5, 69, -1])
    assert_same(
        shard.slots(requests, positions, torch.tensor([[2, -1], [0, 3]]), 16), torch.tensor([32, -1, 1, 49, -1])
    )


@pytest.mark.parametrize(("request_number", "position"), [(0, 65), (1, 129), (2, 1), (-1, 1)])
def test_a_token_without_a_page_is_refused(request_number, position):
    with pytest.raises(ValueError, match=f"no page for position {position} of request {request_number}"):
        Shard(1, 4).slots(torch.tensor([request_number]), torch.tensor([position]), torch.tensor([[2, -1], [0, 3]]), 16)


def test_a_shard_needs_a_group_or_a_rank_within_its_size():
    with pytest.raises(RuntimeError, match="init_process_group"):
        Shard.of()
    with pytest.raises(ValueError, match="rank is 2 and size is 2"):
        Shard(2, 2)


def test_a_shard_takes_lists():
    shard = Shard(1, 2)
    assert (shard.lengths([3, 4]).tolist(), shard.positions([3, 4]).tolist()) == ([1, 2], [1, -1])
    assert shard.slots([0, 1, 1], torch.tensor([3, 3, 2]), [[5], [2, 7]], 16).tolist() == [81, 33, -1]
