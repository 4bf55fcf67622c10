"""torch.npu.graph. A capture also forbids the host to wait for the card, so a call that read device data would fail."""

import re

import pytest
import torch
import torch_npu
from torch.utils._pytree import tree_leaves

import ascend_attention as aa
from ascend_attention.bench.card_timing import cases
from ascend_attention.bench.mirror import Mirror
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.samples import SAMPLES
from ascend_attention.workloads import attention_inputs
from support.backends import ROOT, assert_same


def tensors_in(*values):
    return [each for each in tree_leaves(values) if torch.is_tensor(each)]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_operator_reads_its_data_at_the_replay(name):
    _, overload, arguments = next(cases(name, quick=True))
    eager, captured = Mirror(arguments).arguments, Mirror(arguments).arguments
    expected = overload(**eager)
    for tensor in tensors_in(captured):
        tensor.zero_()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        results = overload(**captured)
    for tensor, data in zip(tensors_in(captured), tensors_in(arguments), strict=True):
        tensor.copy_(data)
    graph.replay()
    for actual, wanted in zip(tensors_in(results, captured), tensors_in(expected, eager), strict=True):
        assert_same(actual.cpu(), wanted.cpu())


@pytest.mark.parametrize(
    ("indexer", "integers"), [(aa.lightning_indexer, torch.int64), (torch_npu.npu_lightning_indexer, torch.int32)]
)
def test_a_decode_step_follows_lengths_and_page_tables(indexer, integers):
    generator = torch.Generator().manual_seed(0)
    attention = attention_inputs(requests=2, rows=1, keys=256, heads=4, key_heads=1, head_dim=32, page_size=16)
    shapes = {"query": (2, 1, 4, 32), "key": (32, 16, 1, 32), "weights": (2, 1, 4)}
    index = {name: torch.randint(-3, 4, shape, generator=generator).half() for name, shape in shapes.items()}

    def step(indexer, attend, index, attention, lengths, table):
        picks, _ = indexer(
            **index, layout_key="PA_BSND", actual_seq_lengths_key=lengths, block_table=table, sparse_count=48
        )
        changing = {"actual_seq_lengths_kv": lengths, "block_table": table, "sparse_indices": picks}
        return picks, attend(**attention | changing, return_lse=True)

    lengths, table = torch.zeros(2, dtype=integers, device="npu"), torch.zeros(2, 16, dtype=integers, device="npu")
    on_card = Mirror(index).arguments, Mirror(attention).arguments
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        picks, attended = step(indexer, aa.int8_attention, *on_card, lengths, table)
    for counts in ([256, 17], [0, 200], [49, 1]):
        now = torch.tensor(counts).int(), torch.randperm(32, generator=generator).view(2, 16).int()
        lengths.copy_(now[0])
        table.copy_(now[1])
        graph.replay()
        expected, inputs = step(aa.reference.lightning_indexer, dict, index, attention, *now)
        assert_same(picks.cpu(), expected)
        assert attention_bounds(inputs).mismatch([each.cpu() for each in attended]) is None


def test_the_example_in_the_docs():
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/guide/deployment.md").read_text(), re.DOTALL)[1], {})
