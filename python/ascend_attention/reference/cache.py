from collections.abc import Sequence

import torch

from ascend_attention.reference.linear import quantize


def set_rows(
    dst: torch.Tensor, indices: torch.Tensor | Sequence[int], rows: torch.Tensor, *, scales: torch.Tensor | None = None
) -> torch.Tensor:
    """See `ascend_attention.set_rows`."""
    slots = torch.as_tensor(indices).flatten().tolist()
    if rows.numel() == 0:
        return dst
    if scales is not None:
        rows, row_scales = quantize(rows.reshape(-1, dst.shape[-1]))
        set_rows(scales, slots, row_scales)
    rows = rows.reshape(len(slots), -1)
    flat = dst.reshape(-1, rows.shape[1]).clone()
    for slot, row in zip(slots, rows, strict=True):
        if slot != -1:
            flat[slot] = row
    return dst.copy_(flat.view(dst.shape))
