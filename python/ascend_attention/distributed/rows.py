"""A batch's query rows, and dealing them into smaller batches. Sizes follow from shapes, never from lengths."""

import math

import torch
from torch.nn.functional import pad

from ascend_attention import arguments
from ascend_attention.arguments import required_integers

_LONGEST = 2**31 - 1


def is_packed(name: str, layout: str) -> bool:
    return arguments.text(name, layout).upper() == "TND"


def request_lengths(
    name: str, given: object, query: torch.Tensor, *, packed: bool, batch: int | None, most: int = _LONGEST
) -> torch.Tensor:
    """Each request's own length as int64. One out of range is refused on the CPU and clamped on a card."""
    values = required_integers(name, given, query=query)
    if values.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} has dtype {values.dtype}; allowed: int32 or int64")
    if values.dim() != 1 or batch not in (None, len(values)):
        raise ValueError(f"{name} has shape {list(values.shape)}; allowed: one entry for each request")
    clamped = values.long().clamp(0, most)
    lengths = clamped - pad(clamped, (1, 0))[:-1] if packed else clamped
    if values.is_cpu and (wrong := (clamped != values) | (lengths < 0)).any():
        request, order = int(wrong.nonzero()[0]), ", and no less than the one before" if packed else ""
        raise ValueError(f"{name} is {values[request]} for request {request}; allowed: 0..{most}{order}")
    return lengths.clamp(min=0)


class QueryRows:
    """For each row of query, counted over the whole batch: its request, and its number within that request."""

    def __init__(self, query: torch.Tensor, layout: str, lengths: object) -> None:
        self.packed = is_packed("layout_query", layout)
        if layout.upper() not in ("BSND", "TND") or query.dim() != len(layout):
            raise ValueError(
                f"layout_query is {layout!r} and query has {query.dim()} axes; allowed: BSND with 4, TND with 3"
            )
        self.shape = query.shape[:-2]
        self.most = self.shape[-1]  # That one request can have.
        if lengths is None and not self.packed:
            lengths = query.new_full(self.shape[:1], self.most, dtype=torch.int64)
        batch = None if self.packed else self.shape[0]
        self.lengths = request_lengths(
            "actual_seq_lengths_query", lengths, query, packed=self.packed, batch=batch, most=self.most
        )
        self.batch = len(self.lengths)
        rows = torch.arange(math.prod(self.shape), device=query.device)
        if self.packed:
            ends = self.lengths.cumsum(0)
            self.request = torch.searchsorted(ends, rows, right=True)
            self.number = rows - self.of_request(ends - self.lengths)
        else:
            self.request, self.number = rows // max(self.most, 1), rows % max(self.most, 1)
        self.is_real = self.number < self.of_request(self.lengths)

    def facts(self) -> dict[str, object]:
        """What every rank's call must share."""
        return {"the shape of query's rows": list(self.shape), "each request's rows": self.lengths}

    def of_request(self, values: torch.Tensor) -> torch.Tensor:
        """Each row's entry of a [B] tensor, and 0 for the rows past the last running total."""
        return pad(values, (0, 1))[self.request]

    def flattened(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.shape[: len(self.shape)] != self.shape:
            raise ValueError(f"{name} has shape {list(tensor.shape)}; allowed: query's rows first, {list(self.shape)}")
        return tensor.flatten(0, len(self.shape) - 1)


class Deal:
    """Rows dealt into several batches of one size, in query's layout.

    Args:
        hand, place: the batch that each row goes to, and its number within its request there.
        counts: [batches, B], the requests' lengths in each batch. None exceeds its length / `share` + `extra`.
    """

    def __init__(
        self, rows: QueryRows, hand: torch.Tensor, place: torch.Tensor, counts: torch.Tensor, share: int, extra: int
    ) -> None:
        self._rows = rows
        if rows.packed:
            # Only a request that has rows needs extra ones.
            self._shape = [rows.most // share + extra * min(rows.batch, rows.most)]
            self.lengths = counts.cumsum(1)
            first = pad(self.lengths - counts, (0, 1))[hand.clamp(0, len(counts) - 1), rows.request]
        else:
            self._shape = [rows.batch, min(rows.most // share + extra, rows.most * extra)]
            self.lengths = counts
            first = rows.request * self._shape[1]
        size = math.prod(self._shape)
        nowhere = len(counts) * size
        self._targets = torch.where(rows.is_real, hand * size + first + place, nowhere).clamp(0, nowhere)
        numbers = torch.arange(len(hand), device=hand.device)
        self._sources = numbers.new_zeros(nowhere + 1).scatter_(0, self._targets, numbers)[:-1].view(len(counts), size)

    def take(self, name: str, tensor: torch.Tensor, hand: int) -> torch.Tensor:
        """One batch of a tensor that has query's rows. Rows that nothing was dealt to hold junk."""
        rows = self._rows.flattened(name, tensor)
        return rows.index_select(0, self._sources[hand]).view(*self._shape, *rows.shape[1:])

    def collect(self, results: torch.Tensor, padding: float) -> torch.Tensor:
        """From all batches' results, along a first axis, back to query's rows."""
        rows = results.flatten(0, len(self._shape))
        if len(rows) == 0:
            return rows.new_full((*self._rows.shape, *rows.shape[1:]), padding)
        picked = rows.index_select(0, self._targets.clamp(max=len(rows) - 1))
        is_padding = ~self._rows.is_real.view(-1, *[1] * (rows.dim() - 1))
        return picked.masked_fill_(is_padding, padding).view(*self._rows.shape, *rows.shape[1:])
