"""The backward passes of attention: the gradients of a row's logits and values, taken back through the forward pass."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_attention.reference.attention import Row
from ascend_attention.reference.shared_kv import shared_rows
from ascend_attention.reference.sparse_attention import listed_rows

_NOT_OF_THE_FORWARD_PASS = ("out_grad", "out", "softmax_lse", "lse_grad", "deterministic")


class RowGrads(NamedTuple):
    logits: Tensor  # [N2, group, keys]
    values: Tensor  # [N2, keys, D]


def of_row(tensor: Tensor, row: Row) -> Tensor:
    """[N2, group, width], from a tensor with the query's axes."""
    return torch.unflatten(tensor.flatten(0, -3)[row.number].double(), 0, row.logits.shape[:2])


def deltas(inputs: Mapping[str, Any]) -> Tensor:
    products: Tensor = (inputs["out_grad"].double() * inputs["out"].double()).sum(-1)
    if inputs.get("lse_grad") is not None:
        products -= inputs["lse_grad"]
    return products.masked_fill(inputs["softmax_lse"] == -torch.inf, 0)


def saved_probabilities(row: Row, inputs: Mapping[str, Any]) -> Tensor:
    logs = row.logits - of_row(inputs["softmax_lse"][..., None], row)
    return logs.exp().masked_fill(row.logits == -torch.inf, 0)


class Differentiation(NamedTuple):
    """Of one operator. `names` are the tensors that get a gradient, in the order of its results."""

    rows_of: Callable[..., Iterator[Row]]
    names: Sequence[str]

    def rows(self, inputs: Mapping[str, Any]) -> Iterator[Row]:
        arguments = {name: each for name, each in inputs.items() if name not in _NOT_OF_THE_FORWARD_PASS}
        if "value" in arguments and arguments["value"] is None:
            arguments["value"] = arguments["key"]
        return self.rows_of(**arguments)

    def take_back(self, inputs: Mapping[str, Any], grads: Iterable[RowGrads]) -> list[Tensor]:
        """In float64."""
        leaves = {
            name: inputs[name].detach().double().requires_grad_() for name in self.names if inputs.get(name) is not None
        }
        with torch.enable_grad():
            loss = torch.zeros((), dtype=torch.float64, requires_grad=True)
            for row, own in zip(self.rows({**inputs, **leaves}), grads, strict=True):
                logits = row.logits.masked_fill(row.logits == -torch.inf, 0)
                loss = loss + (logits * own.logits.detach()).sum() + (row.values * own.values.detach()).sum()
        found = dict(zip(leaves, torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True), strict=True))
        return [found.get(name, torch.empty(0, dtype=torch.float64)) for name in self.names]

    def exact(self, inputs: Mapping[str, Any]) -> list[Tensor]:
        """The operator's results in float64."""
        delta = deltas(inputs)

        def grads_of(row: Row) -> RowGrads:
            probabilities, out_grad = saved_probabilities(row, inputs), of_row(inputs["out_grad"], row)
            differences = out_grad @ row.values.mT - of_row(delta[..., None], row)
            return RowGrads(probabilities * differences, probabilities.mT @ out_grad)

        return [*self.take_back(inputs, map(grads_of, self.rows(inputs))), delta]

    def rounded(self, inputs: Mapping[str, Any]) -> tuple[Tensor, ...]:
        *gradients, delta = self.exact(inputs)
        return *(each.to(inputs["out"].dtype) for each in gradients), delta.float()


LISTED = Differentiation(listed_rows, ("query", "key", "value", "query_rope", "key_rope"))
SHARED = Differentiation(shared_rows, ("q", "ori_kv", "cmp_kv"))


def sparse_flash_attention_grad(
    query: Tensor, key: Tensor, value: Tensor | None, sparse_indices: Tensor, scale_value: float, **options: Any
) -> tuple[Tensor, ...]:
    """See `ascend_attention.sparse_flash_attention_grad`. This works in float64, and narrows only its results."""
    tensors = {"query": query, "key": key, "value": value, "sparse_indices": sparse_indices}
    return LISTED.rounded({**tensors, "scale_value": scale_value, **options})


def sparse_attn_sharedkv_grad(q: Tensor, **options: Any) -> tuple[Tensor, ...]:
    """See `ascend_attention.sparse_attn_sharedkv_grad`. This works in float64, and narrows only its results."""
    return SHARED.rounded({"q": q, **options})
