from collections.abc import Sequence

import torch

from ascend_attention.reference.linear import quantize
from ascend_attention.reference.packed import FP8, pack_640, pack_656


def set_rows(
    dst: torch.Tensor,
    indices: torch.Tensor | Sequence[int] | Sequence[Sequence[int]],
    rows: torch.Tensor,
    *,
    scales: torch.Tensor | None = None,
    pairs: bool = False,
    packed: bool = False,
    rope: torch.Tensor | None = None,
) -> torch.Tensor:
    """See `ascend_attention.set_rows`."""
    places = torch.as_tensor(indices).reshape(-1, 2 if pairs else 1).tolist()
    if rows.numel() == 0:
        return dst
    if packed:
        rows = rows.reshape(len(places), -1)
        rows = rows if rope is None else torch.cat([rows, rope.reshape(len(places), -1)], 1)
        rows = pack_656(rows, dst.dtype) if dst.shape[-1] == 656 else pack_640(rows)
    elif scales is not None:
        rows, row_scales = quantize(rows.reshape(-1, dst.shape[-1]), dst.dtype)
        set_rows(scales, indices, row_scales, pairs=pairs)
    elif dst.dtype == FP8 != rows.dtype:
        rows = rows.clamp(-448, 448)
    rows = rows.reshape(len(places), -1).to(dst.dtype)
    slots = dst.reshape(*dst.shape[: 1 if pairs else 0], -1, rows.shape[1]).clone()
    for place, row in zip(places, rows, strict=True):
        if -1 not in place:
            slots[tuple(place)] = row
    return dst.copy_(slots.view(dst.shape))
