"""DeepSeek-V4's attention, as fast as plain PyTorch does it."""

from typing import Any

import torch


class WindowAndEntries:
    """Takes `chunk` rows of one request at a time. They share their window and, unless they pick, their entries.

    Every pick must be visible. Pages are read, and converted to `dtype`, once for each call.
    """

    def __init__(self, inputs: dict[str, Any], dtype: torch.dtype, chunk: int) -> None:
        self._inputs, self._dtype, self._chunk = inputs, dtype, chunk

    def __call__(self) -> torch.Tensor:
        inputs = self._inputs
        out = torch.empty_like(inputs["q"])
        totals = inputs["cu_seqlens_q"].tolist()
        for request, length in enumerate(inputs["seqused_kv"].tolist()):
            self._attend(request, length, slice(totals[request], totals[request + 1]), out)
        return out

    def _read(self, name: str, request: int, positions: torch.Tensor) -> torch.Tensor:
        cache, table = self._inputs[f"{name}_kv"], self._inputs[f"{name}_block_table"][request]
        slots = table[positions // cache.shape[1]] * cache.shape[1] + positions % cache.shape[1]
        return torch.unflatten(cache.flatten(0, 2).index_select(0, slots.flatten()).to(self._dtype), 0, positions.shape)

    def _attend(self, request: int, length: int, rows: slice, out: torch.Tensor) -> None:
        inputs, left, ratio = self._inputs, self._inputs["ori_win_left"], self._inputs["cmp_ratio"]
        start = length - (rows.stop - rows.start)
        oldest = max(start - left, 0)
        tokens, picks = self._read("ori", request, torch.arange(oldest, length)), inputs.get("cmp_sparse_indices")
        reads_all = ratio > 0 and (picks is None or (length - start) * picks.shape[-1] > length // ratio)
        entries = self._read("cmp", request, torch.arange(length // ratio)) if reads_all else tokens[:0]
        for first in range(start, length, self._chunk):
            end, begin = min(first + self._chunk, length), max(first - left, 0)
            own = slice(rows.start + first - start, rows.start + end - start)
            positions, columns = torch.arange(first, end)[:, None], torch.arange(begin, end)
            parts = [tokens[begin - oldest : end - oldest]]
            hidden = [(columns > positions) | (columns < positions - left)]
            if picks is not None:
                listed = picks[own, 0].long()
                parts.append(entries[listed] if reads_all else self._read("cmp", request, listed))
            elif ratio:
                parts.append(entries[: end // ratio])
                hidden.append(torch.arange(end // ratio) >= (positions + 1) // ratio)
            out[own] = self._mix(inputs["q"][own].to(self._dtype), parts, hidden)

    def _mix(self, query: torch.Tensor, parts: list[torch.Tensor], hidden: list[torch.Tensor]) -> torch.Tensor:
        logits = [(query @ part.mT).mul_(self._inputs["softmax_scale"]) for part in parts]
        for each, mask in zip(logits, hidden if len(query) > 1 else (), strict=False):
            each.masked_fill_(mask[:, None], -torch.inf)
        sinks = self._inputs["sinks"].to(self._dtype)[:, None].expand(len(query), -1, 1)
        weights = torch.cat([*logits, sinks], -1).softmax(-1)
        count = len(parts[0])
        mixed = weights[..., :count] @ parts[0]
        return mixed.add_(weights[..., count:-1] @ parts[1]) if len(parts) > 1 else mixed


def variants(inputs: dict[str, Any], dtype: torch.dtype) -> list[WindowAndEntries]:
    """Which is fastest depends on the CPU and the heads."""
    rows = int(inputs["cu_seqlens_q"][1])
    return [WindowAndEntries(inputs, dtype, chunk) for chunk in (1, 2, 4, 8, 16) if chunk <= rows]
