"""The benchmark of sparse_flash_attention's two passes together, as absorbed MLA in bf16."""

from collections.abc import Iterator, Sequence

import torch

from ascend_attention import sparse_flash_attention
from ascend_attention.bench.attention_grad_peers import Step, against_autograd
from ascend_attention.bench.harness import Settings, Table
from ascend_attention.samples.sparse_flash_attention_grad import unpaged_inputs

ON_REQUEST = True  # Its baselines take about a minute.


def measure(settings: Settings) -> Iterator[Table]:
    yield _table(settings)


@torch.inference_mode(False)
def _table(settings: Settings) -> Table:
    rows, keys, count, heads = (4, 128, 32, 2) if settings.quick else (512, 8192, 2048, 16)
    inputs = unpaged_inputs(requests=1, rows=rows, keys=keys, heads=heads, sparse_count=count)
    leaves = [inputs[name].requires_grad_() for name in ("query", "key", "query_rope", "key_rope")]
    query, key, query_rope, key_rope = leaves
    out_grad = torch.randn(query.shape, generator=torch.Generator().manual_seed(1)).to(query.dtype)

    def joined(main: torch.Tensor, rope: torch.Tensor) -> torch.Tensor:
        return torch.cat([main, rope], -1)[0].detach().float()

    def ours() -> Sequence[torch.Tensor]:
        return torch.autograd.grad(sparse_flash_attention(**inputs)[0], leaves, out_grad)

    picks = inputs["sparse_indices"][0, :, 0].long()
    step = Step(
        joined(query, query_rope) * inputs["scale_value"], joined(key, key_rope)[:, 0], picks, out_grad[0].float()
    )
    title = f"sparse_flash_attention, forward and backward: {rows} rows of {heads} heads, k={count} of {keys} keys"
    return against_autograd(title, ours, lambda *found: joined(found[1], found[3])[:, 0], step, settings.repeats)
