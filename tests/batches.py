"""Lays requests out as the operators take them. Whatever no row may read is NaN, or 127 in an int8 tensor."""

from itertools import accumulate

import torch

LAYOUT_PAIRS = [("BSND", "BSND"), ("BSND", "PA_BSND"), ("TND", "TND"), ("TND", "PA_BSND")]
PAGED = ("TND", "PA_BSND")


def _junk(like, *leading):
    return like.new_full((*leading, *like.shape[1:]), torch.nan if like.is_floating_point() else 127)


def lengths_of(lengths, layout):
    return torch.tensor(list(accumulate(lengths)) if layout == "TND" else lengths, dtype=torch.int32)


def pack(requests, layout, spare_rows):
    def padded(rows, length):
        return torch.cat([rows, _junk(rows, length + spare_rows - len(rows))])

    if layout == "TND":
        return padded(torch.cat(requests), sum(map(len, requests)))
    return torch.stack([padded(rows, max(map(len, requests))) for rows in requests])


class Pages:
    """Shuffled pages for requests of these lengths, two to spare, and a table whose unused entries are junk."""

    def __init__(self, lengths, page_size, generator):
        counts = [-(-length // page_size) for length in lengths]
        self.size, self.count = page_size, sum(counts) + 2
        table = torch.tensor([-1, 2**31 - 1, 10**6], dtype=torch.int32).repeat(len(lengths), max(counts) + 1)
        self.table = table[:, : max(counts) + 1].contiguous()
        free = torch.randperm(self.count, generator=generator).tolist()
        for request, count in enumerate(counts):
            for entry in range(count):
                self.table[request, entry] = free.pop()

    def cache(self, requests):
        cache = _junk(requests[0], self.count, self.size)
        for rows, pages in zip(requests, self.table, strict=True):
            for start, page in zip(range(0, len(rows), self.size), pages.tolist(), strict=False):
                part = rows[start : start + self.size]
                cache[page, : len(part)] = part
        return cache


def strided(tensor, axis):
    return torch.stack([torch.zeros_like(tensor), tensor], dim=axis + 1).select(axis + 1, 1)


def offset(tensor):
    return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)
