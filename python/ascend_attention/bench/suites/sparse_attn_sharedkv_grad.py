"""The benchmark of sparse_attn_sharedkv's two passes together, on a layer of DeepSeek-V4 that picks its entries."""

from collections.abc import Iterator, Sequence

import torch

from ascend_attention import sparse_attn_sharedkv
from ascend_attention.bench.attention_grad_peers import Step, against_autograd
from ascend_attention.bench.harness import Settings, Table
from ascend_attention.samples.sparse_attn_sharedkv_grad import unpaged_inputs

_WINDOW = 128


def measure(settings: Settings) -> Iterator[Table]:
    yield _table(settings)


@torch.inference_mode(False)
def _table(settings: Settings) -> Table:
    rows, keys, count, heads, width = (4, 300, 16, 2, 32) if settings.quick else (64, 8192, 512, 64, 512)
    sizes = {"rows": rows, "keys": keys, "heads": heads, "head_dim": width, "sparse_count": count}
    inputs = unpaged_inputs(layer="picked", requests=1, dtype=torch.bfloat16, **sizes)
    del inputs["sinks"]
    leaves = [inputs[name].requires_grad_() for name in ("q", "ori_kv", "cmp_kv")]
    out_grad = torch.randn(leaves[0].shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    reach = rows + _WINDOW - 1

    def as_keys(_: torch.Tensor, tokens: torch.Tensor, entries: torch.Tensor) -> torch.Tensor:
        """The baseline gets only the tokens that some window reaches."""
        return torch.cat([tokens[0, -reach:, 0], entries[0, :, 0]]).detach().float()

    def ours() -> Sequence[torch.Tensor]:
        return torch.autograd.grad(sparse_attn_sharedkv(**inputs).out, leaves, out_grad)

    windows = torch.arange(rows)[:, None] + torch.arange(_WINDOW)
    picks = torch.cat([windows, reach + inputs["cmp_sparse_indices"][0, :, 0]], 1)
    step = Step(leaves[0][0].detach().float() * inputs["softmax_scale"], as_keys(*leaves), picks, out_grad[0].float())
    title = f"sparse_attn_sharedkv, forward and backward: {rows} rows of {heads} heads, a window and {count} picks"
    return against_autograd(title, ours, as_keys, step, settings.repeats)
