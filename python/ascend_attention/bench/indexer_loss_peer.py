"""The indexer's loss and its gradients in plain PyTorch, for one causal request of absorbed MLA."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ascend_attention.bench.harness import time_in_turns
from ascend_attention.samples.record import Inputs

TRAINED = ("index_query", "index_key", "weights")


def _divergence(logits: Tensor, products: Tensor, weights: Tensor, hidden: Tensor | None) -> Tensor:
    """Logits and products are [rows, heads, keys], and `hidden` is [rows, keys]."""
    scores = torch.bmm(weights[:, None].to(products.dtype), products.relu_())[:, 0].float()
    if hidden is not None:
        scores = scores.masked_fill(hidden, torch.finfo(scores.dtype).min)
    target = logits.softmax(-1).mean(1).float()
    return (target.xlogy(target) - target * scores.log_softmax(-1)).sum()


def _dense(index_query: Tensor, index_key: Tensor, weights: Tensor, query: Tensor, key: Tensor, rows: range) -> Tensor:
    """`rows` are positions."""
    logits, products = query @ key[: rows.stop].T, index_query @ index_key[: rows.stop].T
    is_later = torch.ones(len(rows), len(rows), dtype=torch.bool).triu(1)
    logits[..., rows.start :].masked_fill_(is_later[:, None], -torch.inf)
    return _divergence(logits, products, weights, torch.nn.functional.pad(is_later, (rows.start, 0)))


def _gathered(
    index_query: Tensor, index_key: Tensor, weights: Tensor, query: Tensor, key: Tensor, picks: Tensor
) -> Tensor:
    def picked(keys: Tensor) -> Tensor:
        return keys.index_select(0, picks.flatten()).view(*picks.shape, -1).mT

    return _divergence(query @ picked(key), index_query @ picked(index_key), weights, None)


def _gradients(
    inputs: Inputs, dtype: torch.dtype, loss_of: Callable[..., Tensor], chunk: int, schedule: str
) -> Sequence[Tensor]:
    query, key = (torch.cat([inputs[name], inputs[f"{name}_rope"]], -1)[0].to(dtype) for name in ("query", "key"))
    query, key, picks = query.mul_(inputs["scale_value"]), key[:, 0], inputs["sparse_indices"]
    index_key = inputs["index_key"][0, :, 0].detach().to(dtype).requires_grad_()
    queries, weights = (
        [each.detach().requires_grad_() for each in whole.split(chunk)]
        for whole in (inputs["index_query"][0].to(dtype), inputs["weights"][0])
    )
    if schedule == "checkpointed":
        loss_of = partial(checkpoint, loss_of, use_reentrant=False)
    losses = []
    for index, first in enumerate(range(0, len(query), chunk)):
        own = slice(first, first + chunk)
        keys = range(len(key) - len(query), len(key))[own] if picks is None else picks[0, own, 0].long()
        losses.append(loss_of(queries[index], index_key, weights[index], query[own], key, keys))
        if schedule == "a backward pass each":
            losses.pop().backward()  # type: ignore[no-untyped-call]
    torch.autograd.backward(losses)
    d_queries, d_weights = ([each.grad for each in leaves if each.grad is not None] for leaves in (queries, weights))
    assert index_key.grad is not None
    return torch.cat(d_queries), index_key.grad, torch.cat(d_weights)


def _faster_dtype() -> torch.dtype:
    """Without BF16 instructions, PyTorch takes minutes for what it does in seconds in fp32."""
    matrices = {dtype: torch.ones(256, 256, dtype=dtype) for dtype in (torch.float32, torch.bfloat16)}
    times = time_in_turns({dtype: partial(torch.mm, each, each) for dtype, each in matrices.items()}, 3)
    return min(times, key=times.__getitem__)


def variants(inputs: Inputs) -> dict[str, Callable[[], Sequence[Tensor]]]:
    """Each gives the gradients of the sum of the rows' losses. Every list must be full.

    A chunk of rows is as large as stays in the caches. Masking all keys instead of gathering takes twice as long.
    """
    form: Callable[..., Tensor]
    form, chunk = (_dense, 8) if inputs["sparse_indices"] is None else (_gathered, 4)
    dtype = _faster_dtype()
    return {
        f"torch {str(dtype).removeprefix('torch.')}, chunks of {chunk} rows, {schedule}": partial(
            _gradients, inputs, dtype, form, chunk, schedule
        )
        for schedule in ("one backward pass", "checkpointed", "a backward pass each")
    }
