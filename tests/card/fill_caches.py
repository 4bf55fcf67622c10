"""Run by test_caches.py: the same calls on NPU tensors and on CPU tensors."""

import torch
import torch_npu  # noqa: F401

import ascend_attention as aa
from support.backends import assert_same


def results_on(device):
    generator = torch.Generator().manual_seed(0)
    rows = torch.randn(2, 20, 2, 32, generator=generator).to(device)

    both = torch.zeros(4, 2, 16, 2, 32, dtype=torch.float16, device=device)
    aa.set_rows(both[:, 1], [40, -1, 3, 40], rows[0, :4])

    keys = aa.nn.KVCache(20, dtype=torch.int8)
    keys.append(rows)
    keys.append(rows[:, :3])

    paged = aa.nn.PagedKVCache({"key": aa.nn.CacheFormat((2, 32), torch.int8, torch.float16)}, 4, 16).to(device)
    paged.extend(paged.add(key=rows[0]), key=rows[1])

    layer = aa.nn.UniformCausalAttention(32, 2).to(device)
    means = [layer(rows[0, step], step, [1, 0]) for step in (1, 2)]
    return [both, keys.buffer, keys.scale_buffer, paged["key"], paged.scales("key"), paged.block_table(), *means]


for actual, expected in zip(results_on("npu"), results_on("cpu"), strict=True):
    assert actual.device.type == "npu"
    assert_same(actual.cpu(), expected)
print("the same")
