"""Several named caches that share one page table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch

from ascend_attention import arguments
from ascend_attention.arguments import required_integers
from ascend_attention.nn.caches import cache_dtypes
from ascend_attention.nn.caches.page_table import Growth, PageTable, Request
from ascend_attention.nn.quantized import RunningModule, positive_size
from ascend_attention.nn.state import Load, check_tensor
from ascend_attention.ops.set_rows import set_rows

_PAGE_SIZES = (2, 4, 8, *range(16, 1025, 16))  # What the operators read.
_PACKED_BYTES = {576: 656, 512: 640}  # By the width of a row.


class CacheFormat(NamedTuple):
    """What one tensor of a `PagedKVCache` holds for each token."""

    shape: Sequence[int]
    """Usually (heads, width)."""
    dtype: torch.dtype | None = None
    """By default the cache's. int8 and fp8 quantise the rows, with a scale for each head."""
    scale_dtype: torch.dtype = torch.float32
    packed: bool = False
    """Whether each row holds its own scales: (1, 576) in 656 bytes of int8 or fp8, or (1, 512) in 640 of fp8."""


class _Packing(NamedTuple):
    width: int
    fp32_becomes: torch.dtype


class PagedKVCache(RunningModule):
    """Owns the pages, the page table and the lengths of several requests. A call that fails changes nothing.

    Args:
        tensors: For each name, the shape of one token's row, or a `CacheFormat`.
        pages: How many there are, for all requests together.
        page_size: Tokens in each; 2, 4, 8 or a multiple of 16 up to 1024.
        dtype: fp32, fp16, bf16, int8 or fp8, for the tensors that name none.
        device: Where they are.

    Example:
        cache = aa.nn.PagedKVCache({"key": (8, 128), "value": (8, 128)}, pages=64, dtype=torch.int8)
        request = cache.add(key=torch.randn(300, 8, 128), value=torch.randn(300, 8, 128))
        cache["key"], cache.scales("key"), cache.block_table(), cache.lengths()  # What an operator takes.
        cache.free(request)
    """

    # Of the state dict: the page table as extra state, "<name>_pages" and "<name>_scales". These hold the pages in
    # use, in rising order, or the whole pool, as they always did in version 1.
    _version = 2
    _packings: Mapping[str, _Packing] = MappingProxyType({})  # For the pickles that lack it.

    def __init__(
        self,
        tensors: Mapping[str, CacheFormat | Sequence[int]],
        pages: int,
        page_size: int = 128,
        *,
        dtype: torch.dtype = torch.float16,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        pages, page_size = positive_size("pages", pages), arguments.integer("page_size", page_size)
        if page_size not in _PAGE_SIZES:
            raise ValueError(f"page_size is {page_size}; allowed: 2, 4, 8 or a multiple of 16 up to 1024")
        if not isinstance(tensors, Mapping) or not tensors:
            raise TypeError(f"tensors is {tensors!r}; allowed: a dict from names to shapes, with at least one entry")
        self.names = tuple(tensors)
        self._packings = packings = {}
        for name, given in tensors.items():
            shape, stored, scale_dtype, packed = _checked_format(name, given, dtype)
            if packed:
                is_half = dtype == torch.float16 and shape[-1] == 576
                packings[name] = _Packing(shape[-1], torch.float16 if is_half else torch.bfloat16)
                shape[-1] = _PACKED_BYTES[shape[-1]]
            has_scales = stored in cache_dtypes.QUANTISED and not packed
            with torch.inference_mode(False):  # So that the cache stays usable outside inference mode.
                values = torch.zeros(pages, page_size, *shape, dtype=stored, device=device)
                scales = values.new_zeros(values.shape[:-1], dtype=scale_dtype) if has_scales else None
            self.register_buffer(f"{name}_pages", values)
            self.register_buffer(f"{name}_scales", scales)
        self._table = PageTable(pages, page_size)

    @property
    def requests(self) -> list[int]:
        """The live requests, oldest first."""
        return list(self._table.requests)

    @property
    def free_pages(self) -> int:
        return len(self._table.free)

    @property
    def page_size(self) -> int:
        return self._table.page_size

    def __getitem__(self, name: str) -> torch.Tensor:
        """The tensor [pages, page_size, *shape], in the layout PA_BSND. A packed one's last axis counts bytes."""
        return self.get_buffer(f"{self._known(name)}_pages")

    def scales(self, name: str) -> torch.Tensor | None:
        """A quantised tensor's scales, shaped like it without the last axis. None for a plain or packed one."""
        scales: torch.Tensor | None = getattr(self, f"{self._known(name)}_scales")
        return scales

    def block_table(self, requests: Iterable[int] | None = None) -> torch.Tensor:
        """int32 [requests, pages of the longest], padded with -1. By default of all requests."""
        chosen = self._chosen(requests)
        table = np.full((len(chosen), max([1, *(len(each.pages) for each in chosen)])), -1, np.int32)
        for row, each in zip(table, chosen, strict=True):
            row[: len(each.pages)] = each.pages
        return torch.from_numpy(table).to(self._device)

    def lengths(self, requests: Iterable[int] | None = None) -> torch.Tensor:
        """int32 [requests], in tokens. By default of all requests."""
        return torch.tensor([each.length for each in self._chosen(requests)], dtype=torch.int32, device=self._device)

    def add(self, /, **rows: torch.Tensor) -> int:
        """Start a request, empty or with rows as for `extend`, and return its id."""
        request = self._table.next_id
        self._grow(request, Request(), rows)
        return request

    def extend(self, request: int, /, **rows: torch.Tensor) -> None:
        """Append tokens to a request: floating rows [tokens, *shape] for every tensor, by its name."""
        found = self._table.find(request)
        if not rows:
            raise ValueError(f"no rows were given; allowed: rows for each of {', '.join(self.names)}")
        self._grow(int(request), found, rows)

    def reserve(self, tokens: Mapping[int, int]) -> torch.Tensor:
        """Lengthen each request by so many tokens, and return their slots in that order, for `write` to fill.

        This serves a whole batch, and a model that computes one layer's rows at a time.
        """
        if not isinstance(tokens, Mapping):
            raise TypeError(f"tokens is {tokens!r}; allowed: a dict from requests to counts")
        wanted = []
        for request, given in tokens.items():
            found = self._table.find(request)
            if (count := arguments.integer(f"tokens[{request}]", given)) < 0:
                raise ValueError(f"tokens[{request}] is {count}; allowed: at least 0")
            wanted.append((int(request), found, count))
        growth = self._table.plan(wanted)
        slots = self._slots_of(growth)
        self._table.apply(growth)
        return slots

    def write(self, slots: arguments.Lengths, /, **rows: torch.Tensor) -> None:
        """Write floating rows [slots, *shape] to any of the tensors. Slot -1 is skipped."""
        slots = required_integers("slots", slots, **{"the cache": self[self.names[0]]})
        self._check_rows(rows, slots.numel())
        self._write(slots, rows)

    def truncate(self, request: int, length: int) -> None:
        """Forget a request's tokens from `length` on, and take back the pages that this empties."""
        self._table.truncate(arguments.integer("request", request), arguments.integer("length", length))

    def free(self, request: int) -> None:
        """End a request and take back its pages."""
        self.truncate(request, 0)
        del self._table.requests[request]

    def extra_repr(self) -> str:
        tensors = ", ".join(f"{name}={list(self[name].shape[2:])} {self[name].dtype}" for name in self.names)
        pages = f"pages={self._table.pages}, page_size={self.page_size}, free_pages={self.free_pages}"
        return f"{tensors}, {pages}, requests={len(self._table.requests)}"

    def get_extra_state(self) -> dict[str, Any]:
        return self._table.stored()

    def set_extra_state(self, state: Mapping[str, Any]) -> None:
        self._table = self._table.restored(state)

    def __getstate__(self) -> dict[str, Any]:
        """`pickle.loads` fails on torch's fp8 tensors, so they go as bytes. No other buffer is uint8."""
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        return _with_buffers_viewed(state, torch.float8_e4m3fn, torch.uint8)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_with_buffers_viewed(state, torch.uint8, torch.float8_e4m3fn))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if keep_vars:  # Tracing and export ask for the buffers themselves.
            return
        runs = self._table.runs_in_use()
        for name, pool in self.named_buffers():
            destination[prefix + name] = packed = pool.new_empty(self._table.pages - self.free_pages, *pool.shape[1:])
            for in_pool, in_packed in runs:
                packed[in_packed] = pool[in_pool]

    def _prepare_load(self, load: Load) -> None:
        pools = {load.prefix + name: pool for name, pool in self.named_buffers()}
        keys = [f"{load.prefix}_extra_state", *pools]
        if not any(key in load.entries for key in keys):
            return
        if missing := [key for key in keys if key not in load.entries]:
            raise ValueError(f"{missing[0]} is missing; allowed: the page table together with all of its tensors")
        table = self._table.restored(load.entries[keys[0]])
        used = table.pages - len(table.free)
        for key, pool in pools.items():
            stored = check_tensor(key, load.entries[key], pool.dtype, is_scale=key.endswith("_scales"))
            if stored.shape not in (pool.shape, (used, *pool.shape[1:])):
                raise ValueError(f"{key} has shape {list(stored.shape)}; allowed: {[used, *pool.shape[1:]]}")
        runs, everything = table.runs_in_use(), [(slice(None), slice(None))]
        for key, pool in pools.items():
            stored = load.entries[key].detach()
            if not self._is_stand_in:
                if load.assigns:  # Not the stored tensor itself, or later writes would change the state dict.
                    with torch.inference_mode(False):
                        pool = torch.zeros_like(pool, device=stored.device)
                for in_pool, in_stored in everything if len(stored) == len(pool) else runs:
                    pool[in_pool] = stored[in_stored]
            load.entries[key] = pool  # Which leaves torch nothing to copy.

    @property
    def _device(self) -> torch.device:
        return self[self.names[0]].device

    def _known(self, name: str) -> str:
        if name not in self.names:
            raise ValueError(f"the cache has no tensor {name!r}; allowed: {', '.join(self.names)}")
        return name

    def _chosen(self, requests: Iterable[int] | None) -> list[Request]:
        if not isinstance(requests, Iterable | None):
            raise TypeError(f"requests is {requests!r}; allowed: a list of requests")
        return list(self._table.requests.values() if requests is None else map(self._table.find, requests))

    def _slots_of(self, growth: Growth) -> torch.Tensor:
        return torch.from_numpy(growth.slots).to(self._device)

    def _check_rows(self, rows: Mapping[str, torch.Tensor], count: int | None = None) -> int:
        """Before any is written, since set_rows sees only one tensor at a time. Returns how many tokens they hold."""
        for name, given in rows.items():
            cache = self[name]
            arguments.require_tensors(**{"the cache": cache, name: given})
            cache_dtypes.check_floating(name, given)
            if count is None and given.dim() == cache.dim() - 1:
                count = len(given)
            width = self._packings[name].width if name in self._packings else cache.shape[-1]
            if given.shape != (count, *cache.shape[2:-1], width):
                allowed = ", ".join(map(str, ["tokens" if count is None else count, *cache.shape[2:-1], width]))
                raise ValueError(f"{name} has shape {list(given.shape)}; allowed: [{allowed}]")
        return count or 0

    def _write(self, slots: torch.Tensor, rows: Mapping[str, torch.Tensor]) -> None:
        # A chip that lacks fp8 must refuse before it has written another tensor.
        fp8_names = [name for name in rows if self[name].dtype == torch.float8_e4m3fn]
        for name in fp8_names + [name for name in rows if name not in fp8_names]:
            given = rows[name]
            packed = name in self._packings
            source = given.to(self._packings[name].fp32_becomes) if packed and given.dtype == torch.float32 else given
            set_rows(self[name], slots, source.detach(), scales=self.scales(name), packed=packed)

    def _grow(self, request: int, old: Request, rows: Mapping[str, torch.Tensor]) -> None:
        count = self._check_rows(rows)
        if rows and (missing := [name for name in self.names if name not in rows]):
            raise ValueError(f"{missing[0]} is missing; allowed: rows for each of {', '.join(self.names)}")
        growth = self._table.plan([(request, old, count)])
        self._write(self._slots_of(growth), rows)
        self._table.apply(growth)


def _with_buffers_viewed(state: dict[str, Any], old: torch.dtype, new: torch.dtype) -> dict[str, Any]:
    buffers = state["_buffers"].items()
    viewed = {name: each.view(new) if each is not None and each.dtype == old else each for name, each in buffers}
    return state | {"_buffers": viewed}


def _checked_format(
    name: object, given: object, dtype: torch.dtype
) -> tuple[list[int], torch.dtype, torch.dtype, bool]:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"tensors has the name {name!r}; allowed: Python identifiers")
    shape, own_dtype, scale_dtype, packed = (
        given if isinstance(given, CacheFormat) else (given, None, torch.float32, False)
    )
    if not isinstance(shape, list | tuple) or not shape:
        raise TypeError(f"the shape of {name} is {shape!r}; allowed: sizes, such as (heads, width)")
    sizes = [positive_size(f"a size of {name}", size) for size in shape]
    stored = cache_dtypes.of_pages(f"the dtype of {name}", own_dtype or dtype)
    if packed := arguments.flag(f"packed of {name}", packed):
        if sizes[-1] not in _PACKED_BYTES or math.prod(sizes[:-1]) != 1:
            raise ValueError(f"the shape of {name} is {shape!r}; allowed for packed rows: (1, 576), (1, 512)")
        cache_dtypes.of_packed_rows(f"the dtype of the packed {name}", stored, sizes[-1])
        if scale_dtype != torch.float32:
            raise ValueError(f"the scale_dtype of {name} is {scale_dtype}; allowed for packed rows: the default")
    return sizes, stored, cache_dtypes.of_scales(f"the scale_dtype of {name}", scale_dtype), packed
