"""Decode steps as one GE graph.

Without a card: ascend-attention simulate -- python examples/graph_npu.py
"""

import torch
import torch_npu  # noqa: F401  Gives torch the npu device.
import torchair
from torch import Tensor

import ascend_attention as aa


def decode(
    cache: Tensor, scales: Tensor, query: Tensor, key: Tensor, weights: Tensor, slot: Tensor, length: Tensor
) -> Tensor:
    """Append a key to an int8 cache, pick the 64 best keys, and attend to those."""
    aa.set_rows(cache, slot, key, scales=scales)
    query8, query_scale = aa.quantize(query)
    picks = aa.quant_lightning_indexer(
        query8, cache, weights, query_scale, scales, actual_seq_lengths_key=length, sparse_count=64, ordered=False
    )
    out: Tensor = aa.int8_attention(query8, cache, cache, query_scale, scales, scales, sparse_indices=picks)
    return out


config = torchair.CompilerConfig()
compiled = torch.compile(decode, backend=torchair.get_npu_backend(compiler_config=config), fullgraph=True)

torch.manual_seed(0)
prompt = torch.randn(1, 256, 1, 64).to("npu")
caches, eager_caches = aa.quantize(prompt), aa.quantize(prompt)
steps = range(200, 203)
for position in steps:
    query, key, weights = (torch.randn(shape).to("npu") for shape in ((1, 1, 8, 64), (1, 64), (1, 1, 8)))
    # These are tensors that the kernels read, so one graph serves every step.
    slot, length = (torch.tensor([each], dtype=torch.int32).to("npu") for each in (position, position + 1))
    out = compiled(*caches, query, key, weights, slot, length)
    assert torch.equal(out.cpu(), decode(*eager_caches, query, key, weights, slot, length).cpu())
assert torch.equal(caches.values.cpu(), eager_caches.values.cpu())
print(f"{len(steps)} steps match the eager calls")
