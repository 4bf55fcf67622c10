"""Absorbed MLA over listed keys, as fast as plain PyTorch does it: gather, then multiply."""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

from ascend_attention.bench.indexer_peer import widen


class GatherAndMultiply:
    """Takes `chunk` rows at a time, in buffers that it keeps. Every pick must be visible, and value must be key."""

    def __init__(self, inputs: dict[str, Any], dtype: torch.dtype, chunk: int, form: str) -> None:
        self._inputs, self._dtype, self._chunk, self._form = inputs, dtype, chunk, form
        self._caches = [inputs[name].flatten(0, 2) for name in ("key", "key_rope")]
        self._widths = [cache.shape[-1] for cache in self._caches]
        keys = (chunk, inputs["sparse_indices"].shape[-1])
        self._gathered = [cache.new_empty(*keys, cache.shape[-1]) for cache in self._caches]
        if form == "in two parts":
            self._parts = [each.to(dtype) for each in self._gathered]
        else:
            self._keys = torch.empty(*keys, sum(self._widths), dtype=dtype)
            self._parts = list(torch.split(self._keys, self._widths, -1))

    def __call__(self) -> torch.Tensor:
        inputs = self._inputs
        picks, page_size = inputs["sparse_indices"].flatten(1).long(), inputs["key"].shape[1]
        slots = inputs["block_table"].gather(1, picks // page_size) * page_size + picks % page_size
        queries = torch.cat([inputs["query"], inputs["query_rope"]], -1).flatten(0, 1).to(self._dtype)
        chunks = zip(torch.split(queries, self._chunk), slots.view(len(queries) // self._chunk, -1), strict=True)
        out = torch.cat([self._attend(query, listed) for query, listed in chunks])
        return out.to(inputs["query"].dtype).view_as(inputs["query"])

    def _gather(self, slots: torch.Tensor) -> None:
        for cache, gathered, part in zip(self._caches, self._gathered, self._parts, strict=True):
            torch.index_select(cache, 0, slots, out=gathered.flatten(0, 1))
            part.copy_(gathered)  # Free if they are one tensor.

    def _attend(self, query: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
        self._gather(slots)
        scale, width, (latent, rope) = self._inputs["scale_value"], self._widths[0], self._parts
        if self._form == "fused":  # The fused kernel wants values as wide as the keys.
            keys = self._keys[:, None]
            return scaled_dot_product_attention(query[:, None], keys, keys, scale=scale)[:, 0, :, :width]
        if self._form == "in two parts":
            logits = (query[..., width:] @ rope.mT).baddbmm_(query[..., :width], latent.mT)
        else:
            logits = (self._keys @ query.mT).mT if self._form == "keys first" else query @ self._keys.mT
        return torch.bmm(logits.mul_(scale).softmax(-1), latent)


class UnpackAndMultiply(GatherAndMultiply):
    """The same on the rows of `inputs["packed"]`. It does not round the latents to the query's dtype."""

    def __init__(self, inputs: dict[str, Any], dtype: torch.dtype, chunk: int, form: str) -> None:
        super().__init__(inputs, dtype, chunk, form)
        self._cache = inputs["packed"].flatten(0, 2).view(torch.uint8)
        self._rows = self._cache.new_empty(*self._parts[0].shape[:-1], self._cache.shape[-1])

    def _gather(self, slots: torch.Tensor) -> None:
        torch.index_select(self._cache, 0, slots, out=self._rows.flatten(0, 1))
        (latent, rope), (codes, ropes, scales) = self._parts, torch.split(self._rows, [512, 128, 16], -1)
        dtype = self._inputs["packed"].dtype
        widen(codes.view(dtype), latent)
        factors = scales.view(torch.float32) * (1 if dtype == torch.int8 else 256)
        latent.view(*latent.shape[:-1], 4, -1).mul_(factors[..., None].to(self._dtype))
        rope.copy_(ropes.view(self._inputs["query"].dtype))


def variants(inputs: dict[str, Any], dtype: torch.dtype) -> list[GatherAndMultiply]:
    """Which is fastest depends on the CPU and the heads."""
    peer = UnpackAndMultiply if "packed" in inputs else GatherAndMultiply
    rows = inputs["query"].shape[:2].numel()
    chunks = [chunk for chunk in (1, 4) if rows % chunk == 0]
    forms = ("queries first", "keys first", "in two parts", "fused")
    return [peer(inputs, dtype, chunk, form) for chunk in chunks for form in forms]
