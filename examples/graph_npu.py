"""Decode steps as one GE graph.

Without a card: ascend-attention simulate -- python examples/graph_npu.py --no-engine
"""

import sys

import torch
import torch_npu  # noqa: F401  Gives torch the npu device.
import torchair

import ascend_attention as aa


def decode(query: torch.Tensor, cache: torch.Tensor, weights: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    picks, _ = aa.lightning_indexer(query, cache, weights, actual_seq_lengths_key=lengths, sparse_count=64)
    (query8, query_scale), (key8, key_scale) = aa.quantize(query), aa.quantize(cache)
    out: torch.Tensor = aa.int8_attention(query8, key8, key8, query_scale, key_scale, key_scale, sparse_indices=picks)
    return out


config = torchair.CompilerConfig()
# The simulated card has no graph engine. With this, torchair converts the graph and then runs its calls one by one.
config.debug.run_eagerly = "--no-engine" in sys.argv
compiled = torch.compile(decode, backend=torchair.get_npu_backend(compiler_config=config), fullgraph=True)

torch.manual_seed(0)
cache = torch.randn(1, 256, 1, 64).to("npu", torch.float16)
steps = range(200, 203)
for length in steps:
    query, weights = torch.randn(1, 1, 8, 64).to("npu", torch.float16), torch.rand(1, 1, 8).to("npu")
    # Lengths are a tensor that the kernel reads, so one graph serves every step.
    inputs = (query, cache, weights, torch.tensor([length], dtype=torch.int32).to("npu"))
    assert torch.equal(compiled(*inputs).cpu(), decode(*inputs).cpu())
print(f"{len(steps)} steps match the eager calls")
