"""A batch, taken apart into its requests."""

from collections.abc import Iterator, Sequence

import torch

Lengths = torch.Tensor | Sequence[int]
PageTable = torch.Tensor | Sequence[Sequence[int]]


def request_rows(
    tensor: torch.Tensor, layout: str, lengths: Lengths | None, block_table: PageTable | None = None
) -> Iterator[torch.Tensor]:
    """Each request's rows, [length, ...]. Except for pages, they are views."""
    counts = [tensor.shape[1]] * tensor.shape[0] if lengths is None else [int(length) for length in lengths]
    for request, count in enumerate(counts):
        if layout.upper() == "TND":
            yield tensor[counts[request - 1] if request else 0 : count]
        elif block_table is not None:
            pages = [int(page) for page in block_table[request][: -(-count // tensor.shape[1])]]
            yield tensor[pages].flatten(0, 1)[:count]
        else:
            yield tensor[request, :count]
