"""Which pages each request owns. All of it is on the host, so that no decision waits for a card."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_attention import arguments


class OutOfPagesError(RuntimeError):
    """A paged cache has too few free pages for the tokens asked for. It is unchanged."""


@dataclass(frozen=True)
class Request:
    length: int = 0
    pages: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))


@dataclass(frozen=True)
class Growth:
    """A change that has been worked out, but not made."""

    requests: dict[int, Request]
    pages_taken: int
    slots: NDArray[np.int64]


class PageTable:
    def __init__(self, pages: int, page_size: int) -> None:
        self.pages, self.page_size = pages, page_size
        self.requests: dict[int, Request] = {}
        self.next_id = 0  # Never reused, so that a freed request cannot be mistaken for a new one.
        self.free = list(reversed(range(pages)))  # The next to be taken is last.

    def find(self, request: object) -> Request:
        if (found := self.requests.get(arguments.integer("request", request))) is None:
            raise ValueError(f"request is {request}; allowed: one that was added and has not been freed")
        return found

    def plan(self, wanted: Iterable[tuple[int, Request, int]]) -> Growth:
        """For each id, its request and how many tokens it gains."""
        wanted = list(wanted)
        needs = [self._pages_for(old.length + count) - len(old.pages) for _, old, count in wanted]
        if sum(needs) > len(self.free):
            tokens = sum(count for _, _, count in wanted)
            raise OutOfPagesError(
                f"{tokens} more tokens need {sum(needs)} more pages of {self.page_size}; "
                f"{len(self.free)} of {self.pages} are free"
            )
        grown, slots, left = {}, [np.empty(0, np.int64)], len(self.free)
        for (request, old, count), need in zip(wanted, needs, strict=True):
            pages = np.append(old.pages, np.array(self.free[left - need : left][::-1], np.int32)) if need else old.pages
            left -= need
            entries, offsets = np.divmod(np.arange(old.length, old.length + count), self.page_size)
            slots.append(pages[entries].astype(np.int64) * self.page_size + offsets)
            grown[request] = Request(old.length + count, pages)
        return Growth(grown, sum(needs), np.concatenate(slots))

    def apply(self, growth: Growth) -> None:
        del self.free[len(self.free) - growth.pages_taken :]
        self.requests.update(growth.requests)
        self.next_id = max(self.next_id, max(growth.requests, default=-1) + 1)

    def truncate(self, request: int, length: int) -> None:
        old = self.find(request)
        if not 0 <= length <= old.length:
            raise ValueError(f"length is {length}; allowed: 0..{old.length}")
        kept = self._pages_for(length)
        self.free += old.pages[kept:][::-1].tolist()
        self.requests[request] = Request(length, old.pages[:kept])

    def runs_in_use(self) -> list[tuple[slice, slice]]:
        """Each run of neighbouring pages that requests own: its place in the pool, and among the pages in use."""
        is_used = np.ones(self.pages, np.int8)
        is_used[self.free] = 0
        bounds = np.flatnonzero(np.diff(is_used, prepend=0, append=0)).reshape(-1, 2)
        runs, count = [], 0
        for start, end in bounds.tolist():
            runs.append((slice(start, end), slice(count, count + end - start)))
            count += end - start
        return runs

    def stored(self) -> dict[str, Any]:
        """In types that `torch.load` takes with `weights_only`."""
        requests = {key: {"length": each.length, "pages": each.pages.tolist()} for key, each in self.requests.items()}
        return {"pages": self.pages, "page_size": self.page_size, "next_id": self.next_id, "requests": requests}

    def restored(self, stored: Mapping[str, Any]) -> "PageTable":
        """A table of this one's size, from what `stored` gave."""
        try:
            return self._restored(stored)
        except (KeyError, TypeError, AttributeError, IndexError) as error:
            raise ValueError(f"the state dict is damaged: its page table gives {error!r}") from None

    def _restored(self, stored: Mapping[str, Any]) -> "PageTable":
        if (stored["pages"], stored["page_size"]) != (self.pages, self.page_size):
            raise ValueError(
                f"the state dict has {stored['pages']} pages of {stored['page_size']}; "
                f"allowed: {self.pages} of {self.page_size}"
            )
        table = PageTable(self.pages, self.page_size)
        free = set(table.free)
        for request, each in stored["requests"].items():
            length, pages = operator.index(each["length"]), each["pages"]
            is_whole = length >= 0 and len(free.intersection(pages)) == len(pages) == self._pages_for(length)
            if not is_whole or request >= stored["next_id"]:
                raise ValueError(f"the state dict is damaged: request {request} has length {length} and pages {pages}")
            free.difference_update(pages)
            table.requests[operator.index(request)] = Request(length, np.array(pages, np.int32))
        table.free, table.next_id = sorted(free, reverse=True), operator.index(stored["next_id"])
        return table

    def _pages_for(self, tokens: int) -> int:
        return -(-tokens // self.page_size)
