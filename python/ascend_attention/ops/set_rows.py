"""The write to a KV cache."""

import torch

from ascend_attention import arguments
from ascend_attention._torch.registration import Arguments, define_wrapper, torch_operator


def _paged(given: Arguments) -> tuple[str, ...]:
    # A row that fills all of dst would cross from page to page.
    return () if 0 < given["rows"].numel() == given["indices"].numel() * given["dst"].numel() else ("dst", "scales")


def _set_rows(dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, scales: torch.Tensor | None = None) -> None:
    """CANN takes no optional tensor that is written in place, so an empty one stands for none."""
    scales = dst.new_empty(0, dtype=torch.float32) if scales is None else scales
    _scaled(dst=dst, indices=indices, rows=rows, scales=scales)


define_wrapper("set_rows", _set_rows, in_place=["dst", "scales"])


@torch_operator("set_rows.scaled", "SetRows", lists=["indices"], paged=_paged, in_place=["dst", "scales"])
def _scaled(dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, scales: torch.Tensor) -> None: ...


def set_rows(
    dst: torch.Tensor, indices: arguments.Lengths, rows: torch.Tensor, *, scales: torch.Tensor | None = None
) -> torch.Tensor:
    """Write each row to its slot of `dst`, in place.

    Args:
        dst: The cache. Some last axes make up a row, and the others count slots as if they were one axis.
        indices: T slots, int32 or int64, in any shape. -1 is skipped. Of equal slots, the last row wins.
        rows: T rows, in any shape. Floating rows are converted to dst's dtype; integers must have it already.
        scales: fp32 or fp16, shaped like dst without the last axis. With it, floating rows are quantised into an
            int8 dst as by `quantize`, and their scales are written here.

    Returns:
        dst.

    Example:
        cache = torch.zeros(16, 128, 1, 576, dtype=torch.bfloat16)
        aa.set_rows(cache, torch.tensor([130, -1, 7]), torch.randn(3, 576))
    """
    arguments.require_tensors(dst=dst)
    _set_rows(dst, indices, rows, scales)  # type: ignore[arg-type]
    return dst
