"""Run by test_caches.py on a simulated 950: fp8 tensors in eager calls and in torchair's graphs."""

import torch
import torch_npu  # noqa: F401

import ascend_attention as aa
from ascend_attention.nn import CacheFormat
from ascend_attention.samples.record import FP8
from support.backends import assert_same


def results_on(device, wrap=lambda function: function):
    rows = torch.randn(5, 1, 576, generator=torch.Generator().manual_seed(0)).bfloat16().to(device)
    tensors = {
        "v3": CacheFormat((1, 576), FP8, packed=True),
        "v4": CacheFormat((1, 512), FP8, packed=True),
        "key": CacheFormat((1, 576), FP8),
    }
    cache = aa.nn.PagedKVCache(tensors, 4, 2, device=device)

    def step(slots, rows, narrower):
        cache.write(slots, v3=rows, v4=narrower, key=rows)
        return aa.quantize(rows, FP8)

    quantised = wrap(step)(cache.reserve({cache.add(): 5}), rows, rows[..., :512].contiguous())
    loaded = aa.nn.PagedKVCache(tensors, 4, 2).to(device)
    loaded.load_state_dict(cache.state_dict())
    return [*quantised, *loaded.buffers()]


for wrap in (lambda step: step, lambda step: torch.compile(step, backend="npu", fullgraph=True)):
    for actual, expected in zip(results_on("npu", wrap), results_on("cpu"), strict=True):
        assert actual.device.type == "npu"
        assert_same(actual.cpu(), expected)
print("the same")
