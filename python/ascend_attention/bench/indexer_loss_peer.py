"""The indexer's loss and its gradients in plain PyTorch, for one causal request of absorbed MLA."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ascend_attention.samples.record import Inputs

TRAINED = ("index_query", "index_key", "weights")


def _divergence(logits: Tensor, products: Tensor, weights: Tensor, hidden: Tensor | None) -> Tensor:
    """Logits and products are [rows, heads, keys], and `hidden` is [rows, keys]."""
    scores = torch.bmm(weights[:, None].to(products.dtype), products.relu_())[:, 0].float()
    if hidden is not None:
        least = torch.finfo(logits.dtype).min
        logits.add_(torch.zeros_like(logits[:, 0]).masked_fill_(hidden, least)[:, None])
        scores = scores.masked_fill(hidden, least)
    target = logits.softmax(-1).mean(1).float()
    return (target.xlogy(target) - target * scores.log_softmax(-1)).sum()


def _masked(
    index_query: Tensor,
    index_key: Tensor,
    weights: Tensor,
    query: Tensor,
    key: Tensor,
    rows: range,
    picks: Tensor | None,
) -> Tensor:
    """Scores every visible key. `rows` are positions."""
    if picks is None:
        hidden = torch.arange(rows.stop) > torch.tensor(rows)[:, None]
    else:
        hidden = torch.ones(len(rows), rows.stop, dtype=torch.bool).scatter_(1, picks, False)
    return _divergence(query @ key[: rows.stop].T, index_query @ index_key[: rows.stop].T, weights, hidden)


def _gathered(
    index_query: Tensor, index_key: Tensor, weights: Tensor, query: Tensor, key: Tensor, rows: range, picks: Tensor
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
        rows, listed = range(len(key) - len(query), len(key))[own], None if picks is None else picks[0, own, 0].long()
        losses.append(loss_of(queries[index], index_key, weights[index], query[own], key, rows, listed))
        if schedule == "a backward pass each":
            losses.pop().backward()  # type: ignore[no-untyped-call]
    torch.autograd.backward(losses)
    d_queries, d_weights = ([each.grad for each in leaves if each.grad is not None] for leaves in (queries, weights))
    assert index_key.grad is not None
    return torch.cat(d_queries), index_key.grad, torch.cat(d_weights)


def variants(inputs: Inputs) -> dict[str, Callable[[], Sequence[Tensor]]]:
    """Each gives the gradients of the sum of the rows' losses. Every list must be full, and without repeats."""
    forms: dict[str, tuple[Callable[..., Tensor], int]] = {"masked": (_masked, 8)}
    if inputs["sparse_indices"] is not None:
        forms["gathered"] = (_gathered, 4)
    return {
        f"{name}, {label}, {chunk} rows at a time, {schedule}": partial(
            _gradients, inputs, dtype, form, chunk, schedule
        )
        for name, (form, chunk) in forms.items()
        for label, dtype, schedule in (
            ("bf16", torch.bfloat16, "one backward pass"),
            ("bf16", torch.bfloat16, "checkpointed"),
            ("bf16", torch.bfloat16, "a backward pass each"),
            ("fp32", torch.float32, "a backward pass each"),
        )
    }
