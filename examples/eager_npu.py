"""Eager calls on a card. Without one: ascend-attention simulate -- python examples/eager_npu.py"""

import torch
import torch_npu  # noqa: F401  Gives torch the npu device.

import ascend_attention as aa

torch.manual_seed(0)
query, key, weights = torch.randn(1, 2, 8, 64), torch.randn(1, 1024, 1, 64), torch.rand(1, 2, 8)
query, key, weights = (tensor.to("npu", torch.float16) for tensor in (query, key, weights))

# Each row picks its 128 best keys, and attends to those alone, in int8.
picks, _ = aa.lightning_indexer(query, key, weights, sparse_count=128, ordered=False)
(query8, query_scale), (key8, key_scale) = aa.quantize(query), aa.quantize(key)
arguments = [query8, key8, key8, query_scale, key_scale, key_scale]
out = aa.int8_attention(*arguments, sparse_indices=picks)
assert isinstance(out, torch.Tensor)

expected = aa.reference.int8_attention(*(tensor.cpu() for tensor in arguments), sparse_indices=picks.cpu())
torch.testing.assert_close(out.cpu(), expected, atol=0.03, rtol=0)
print(f"{tuple(out.shape)} on {out.device} matches the reference")
