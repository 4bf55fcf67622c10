"""A batch, taken apart into its requests."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch

Lengths = torch.Tensor | Sequence[int]
PageTable = torch.Tensor | Sequence[Sequence[int]]


def request_tokens(tensor: torch.Tensor, layout: str, lengths: Lengths | None) -> list[int]:
    """Each request's own length."""
    if lengths is None:
        return [tensor.shape[1]] * tensor.shape[0]
    given = [int(length) for length in lengths]
    return [end - begin for begin, end in pairwise([0, *given])] if layout.upper() == "TND" else given


def request_rows(
    tensor: torch.Tensor, layout: str, lengths: Lengths | None, block_table: PageTable | None = None, ratio: int = 1
) -> Iterator[torch.Tensor]:
    """Each request's rows, [length // ratio, ...]. Except for pages, they are views."""
    first = 0
    for request, tokens in enumerate(request_tokens(tensor, layout, lengths)):
        count = tokens // ratio
        if layout.upper() == "TND":
            yield tensor[first : first + count]
            first += count
        elif block_table is not None:
            pages = [int(page) for page in block_table[request][: -(-count // tensor.shape[1])]]
            yield tensor[pages].flatten(0, 1)[:count]
        else:
            yield tensor[request, :count]
