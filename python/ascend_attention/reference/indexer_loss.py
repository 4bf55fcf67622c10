import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.sequences import Lengths, request_rows
from ascend_attention.reference.sparse_attention import as_statistics

LEAST_TARGET_SUM = 2.0**-40


class Selection(NamedTuple):
    """One query row and one head of the index keys, in float64, over the keys that the row reads."""

    row: int  # Among query's rows, counted over the whole batch.
    head: int
    entries: torch.Tensor  # Where those keys stand in the row's list.
    key_rows: torch.Tensor  # Counted over the whole batch.
    index_queries: torch.Tensor  # [index heads, Di]
    index_keys: torch.Tensor  # [keys, Di]
    weights: torch.Tensor  # [index heads]
    logits: torch.Tensor  # [attention heads, keys]

    @property
    def products(self) -> torch.Tensor:
        return self.index_queries @ self.index_keys.T

    @property
    def scores(self) -> torch.Tensor:
        return self.weights @ self.products.relu()

    def share_of(self, by_head: torch.Tensor, heads: int) -> torch.Tensor:
        return by_head[self.head * heads : (self.head + 1) * heads]

    def target(self, lse: torch.Tensor) -> torch.Tensor:
        """Attention's probabilities, summed over the heads. `lse` is [rows, N1]."""
        return (self.logits - self.share_of(lse[self.row], len(self.logits))[:, None]).exp().sum(0)


def selections(
    index_query: torch.Tensor,
    index_key: torch.Tensor,
    weights: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor | None,
    scale_value: float,
    *,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    attention_mode: int = 0,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = 2**63 - 1,
    next_tokens: int = 2**63 - 1,
) -> Iterator[Selection]:
    """Each one that has keys."""
    if attention_mode == 2 and query_rope is not None and key_rope is not None:
        query, key = torch.cat([query, query_rope], -1), torch.cat([key, key_rope], -1)
    count, key_heads = index_key.shape[-2], key.shape[-2]
    row_numbers, key_numbers = (torch.arange(math.prod(each.shape[:-2])).view(each.shape[:-2]) for each in (query, key))
    index_query, weights = (
        torch.unflatten(each.double().flatten(0, query.dim() - 3), 1, (count, -1)) for each in (index_query, weights)
    )
    index_key = index_key.double().flatten(0, -3)
    query = torch.unflatten(query.detach().double().flatten(0, -3), 1, (count, key_heads // count, -1))
    key = torch.unflatten(key.detach().double().flatten(0, -3), 1, (count, -1))
    for rows, keys in zip(
        request_rows(row_numbers, layout_query, actual_seq_lengths_query),
        request_rows(key_numbers, layout_kv, actual_seq_lengths_kv),
        strict=True,
    ):
        for position, row in enumerate(rows.tolist(), start=len(keys) - len(rows)):
            first = max(position - pre_tokens, 0)
            last = min(position + (0 if sparse_mode == 3 else next_tokens), len(keys) - 1)
            for head in range(count):
                listed = torch.arange(len(keys)) if sparse_indices is None else sparse_indices.flatten(0, -3)[row, head]
                (entries,) = torch.where((listed >= first) & (listed <= last))
                if len(at := keys[listed[entries]]):
                    logits = (query[row, head] @ key[at, head].permute(1, 2, 0)).flatten(0, 1) * scale_value
                    yield Selection(
                        row, head, entries, at, index_query[row, head], index_key[at, head], weights[row, head], logits
                    )


def by_row(statistics: torch.Tensor) -> torch.Tensor:
    """From [..., N2, rows, group] to [all rows, N1]."""
    return statistics.double().transpose(-2, -3).flatten(-2).flatten(0, -2)


def indexer_kl_loss(
    index_query: torch.Tensor,
    index_key: torch.Tensor,
    weights: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor | None,
    scale_value: float,
    *,
    sinks: torch.Tensor | None = None,
    softmax_max: torch.Tensor | None = None,
    softmax_sum: torch.Tensor | None = None,
    return_statistics: bool = False,
    **options: Any,
) -> Any:
    """See `ascend_attention.indexer_kl_loss`. Autograd can follow this, and float64 inputs give a float64 loss."""
    *leading, heads, _ = query.shape
    rows, count = math.prod(leading), index_key.shape[-2]
    loss, lse = torch.zeros(rows, dtype=torch.float64), torch.zeros(rows, heads, dtype=torch.float64)
    target_sum, index_lse = torch.zeros(2, rows, count)
    targets = torch.zeros(rows, count, 0 if sparse_indices is None else sparse_indices.shape[-1])
    sinks = torch.full((heads,), -torch.inf) if sinks is None else sinks.detach()
    given = None if softmax_max is None or softmax_sum is None else by_row(softmax_max + softmax_sum.log()).detach()
    for each in selections(index_query, index_key, weights, query, key, sparse_indices, scale_value, **options):
        own_lse = each.share_of(lse[each.row], len(each.logits))
        if given is None:
            own_lse[:] = each.logits.logsumexp(-1).logaddexp(each.share_of(sinks, len(own_lse)).double())
        else:
            own_lse[:] = each.share_of(given[each.row], len(own_lse))
        target = each.target(lse)
        if sparse_indices is not None:
            targets[each.row, each.head, each.entries] = target.float()
        if target.sum() < LEAST_TARGET_SUM:
            continue
        share, scores = target / target.sum(), each.scores
        loss[each.row] += (share.xlogy(share) - share * scores.log_softmax(0)).sum() / count
        target_sum[each.row, each.head], index_lse[each.row, each.head] = target.sum(), scores.detach().logsumexp(0)
    loss = loss.view(leading).to(torch.promote_types(index_query.dtype, torch.float32))
    if not return_statistics:
        return loss
    if sparse_indices is None:
        kept = torch.empty(0), as_statistics(lse.float().view(*leading, heads), key.shape[-2])
    else:
        kept = targets.view(sparse_indices.shape), torch.empty(0)
    return loss, target_sum.view(*leading, count), index_lse.view(*leading, count), *kept


class Slopes(NamedTuple):
    """The two terms of the loss's derivative by a selection's scores: `factor * (predicted - wanted)`."""

    selection: Selection
    factor: torch.Tensor
    predicted: torch.Tensor
    wanted: torch.Tensor


def score_slopes(
    d_loss: torch.Tensor,
    target_sum: torch.Tensor,
    index_lse: torch.Tensor,
    target: torch.Tensor,
    attention_lse: torch.Tensor,
    deterministic: bool = False,
    **arguments: Any,
) -> Iterator[Slopes]:
    """From the keyword arguments of `indexer_kl_loss_grad`."""
    lse = by_row(attention_lse) if arguments["sparse_indices"] is None else None
    for each in selections(**arguments):
        mass, shift = (statistic.flatten(0, -2)[each.row, each.head] for statistic in (target_sum, index_lse))
        if mass != 0:
            wanted = target.flatten(0, -3)[each.row, each.head, each.entries] if lse is None else each.target(lse)
            factor = d_loss.flatten()[each.row].double() / target_sum.shape[-1]
            yield Slopes(each, factor, (each.scores - shift).exp(), wanted.double() / mass)


class Gradients(NamedTuple):
    """Sums in float64, in the shapes of the indexer's three inputs."""

    d_index_query: torch.Tensor
    d_index_key: torch.Tensor
    d_weights: torch.Tensor

    @classmethod
    def zeros_like(cls, *tensors: torch.Tensor) -> "Gradients":
        return cls(*(torch.zeros(each.shape, dtype=torch.float64) for each in tensors))

    def add(self, at: Selection, d_products: torch.Tensor, d_weights: torch.Tensor) -> None:
        heads = len(at.weights)
        at.share_of(self.d_index_query.flatten(0, -3)[at.row], heads).add_(d_products @ at.index_keys)
        self.d_index_key.flatten(0, -3)[:, at.head].index_add_(0, at.key_rows, d_products.T @ at.index_queries)
        at.share_of(self.d_weights.flatten(0, -2)[at.row], heads).add_(d_weights)


def indexer_kl_loss_grad(
    index_query: torch.Tensor,
    index_key: torch.Tensor,
    weights: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor | None,
    scale_value: float,
    d_loss: torch.Tensor,
    target_sum: torch.Tensor,
    index_lse: torch.Tensor,
    target: torch.Tensor,
    attention_lse: torch.Tensor,
    **options: Any,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """See `ascend_attention.indexer_kl_loss_grad`. This works in float64."""
    sums = Gradients.zeros_like(index_query, index_key, weights)
    options |= {"index_query": index_query, "index_key": index_key, "weights": weights, "query": query, "key": key}
    options |= {"sparse_indices": sparse_indices, "scale_value": scale_value}
    for each, factor, predicted, wanted in score_slopes(
        d_loss, target_sum, index_lse, target, attention_lse, **options
    ):
        d_scores, products = factor * (predicted - wanted), each.products
        sums.add(each, each.weights[:, None] * d_scores * (products > 0), products.relu() @ d_scores)
    return sums.d_index_query.to(index_query.dtype), sums.d_index_key.to(index_key.dtype), sums.d_weights.float()
