from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention.reference.attention_bounds import Interval

_Integers = torch.Tensor | Sequence[Any] | None
# Of a row's largest element: room for fp32 sums in any order, and far too little for 16-bit projections.
_TOLERANCE = 1e-4


def _listed(given: _Integers, default: list[Any]) -> list[Any]:
    return default if given is None else torch.as_tensor(given).tolist()


def _rotated(x: torch.Tensor, sin: torch.Tensor, cos: torch.Tensor, interleaved: bool) -> torch.Tensor:
    pairs, axis = ((-1, 2), -1) if interleaved else ((2, -1), -2)
    first, second = torch.unflatten(x, -1, pairs).unbind(axis)
    return x * cos + torch.stack([-second, first], axis).flatten(-2) * sin


def compressor(
    x: torch.Tensor,
    wkv: torch.Tensor,
    wgate: torch.Tensor,
    state_cache: torch.Tensor,
    ape: torch.Tensor,
    norm_weight: torch.Tensor,
    rope_sin: torch.Tensor,
    rope_cos: torch.Tensor,
    state_block_table: _Integers = None,
    cu_seqlens: _Integers = None,
    seqused: _Integers = None,
    start_pos: _Integers = None,
    rope_head_dim: int = 64,
    cmp_ratio: int = 4,
    coff: int = 1,
    norm_eps: float = 1e-6,
    rotary_mode: int = 2,
    cache_mode: int = 1,
) -> torch.Tensor:
    """See `ascend_attention.compressor`. It computes in float64."""
    width, page_size = len(norm_weight), state_cache.shape[1]
    bounds = _listed(cu_seqlens, [request * x.shape[1] for request in range(len(x) + 1)])
    lengths = _listed(seqused, torch.tensor(bounds).diff().tolist())
    starts, tables = _listed(start_pos, [0] * len(lengths)), _listed(state_block_table, [None] * len(lengths))
    projections = x.flatten(0, -2).double() @ torch.cat([wkv, wgate]).double().T
    pooled = projections.new_zeros(rope_sin.shape[:-1].numel(), width)

    filled: list[int] = []
    writes = []
    for request, (first, length, start, table) in enumerate(zip(bounds, lengths, starts, tables, strict=False)):
        fresh = projections[first : first + length]
        fresh[:, coff * width :] += ape[torch.arange(start, start + length) % cmp_ratio]
        first_row = len(filled) if x.dim() == 2 else request * rope_sin.shape[1]
        for row, group in enumerate(range(start // cmp_ratio, (start + length) // cmp_ratio), first_row):
            terms, begin = [], (group + 1 - coff) * cmp_ratio
            for position in range(max(begin, 0), (group + 1) * cmp_ratio):
                if position >= start:
                    token = fresh[position - start]
                elif page := table[position // page_size]:
                    token = state_cache[page, position % page_size].double()
                else:
                    continue
                terms.append(token.view(2, coff, width)[:, (position - begin) // cmp_ratio])
            values, gates = torch.stack(terms, 1)
            pooled[row] = (gates.softmax(0) * values).sum(0)
            filled.append(row)
        if table is not None:
            writes += [(table[at // page_size], at % page_size, each) for at, each in enumerate(fresh, start)]
    for page, place, token in writes:
        if page != 0:
            state_cache[page, place] = token

    entries = pooled[filled]
    entries *= (entries.square().mean(-1, keepdim=True) + norm_eps).rsqrt() * norm_weight
    sin, cos = (each.flatten(0, -2)[filled] for each in (rope_sin, rope_cos))
    entries[:, -rope_head_dim:] = _rotated(entries[:, -rope_head_dim:], sin, cos, interleaved=rotary_mode == 2)
    pooled[filled] = entries
    return pooled.view(*rope_sin.shape[:-1], width).to(x.dtype)


class CompressorBounds(NamedTuple):
    """The interval in which each element of a right result lies, and each element of the state afterwards."""

    entries: Interval
    state: Interval

    def mismatch(self, result: torch.Tensor, state: torch.Tensor | None = None) -> str | None:
        """Describe the first wrong element. The state may be left out."""
        if (found := self.entries.mismatch("the result", result)) or state is None:
            return found
        return self.state.mismatch("state_cache", state)


def compressor_bounds(inputs: dict[str, Any]) -> CompressorBounds:
    """Bounds for these keyword arguments, whose state holds no NaN. Rows that are not written must stay the same."""
    state = inputs["state_cache"].clone()
    exact = compressor(**inputs | {"x": inputs["x"].double(), "state_cache": state})
    slack = _TOLERANCE * exact.abs().amax(-1, keepdim=True)
    is_written = (state != inputs["state_cache"]).any(-1, keepdim=True)
    state_slack = torch.where(is_written, _TOLERANCE / 10 * state.abs().amax(-1, keepdim=True), 0)
    dtype = inputs["x"].dtype
    return CompressorBounds(
        Interval((exact - slack).to(dtype), (exact + slack).to(dtype)),
        Interval(state - state_slack, state + state_slack),
    )
