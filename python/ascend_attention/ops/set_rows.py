"""The write to a KV cache."""

import torch

from ascend_attention import arguments
from ascend_attention._torch.registration import Arguments, define_wrapper, torch_operator


def _paged(given: Arguments) -> tuple[str, ...]:
    # A row that fills all of dst would cross from page to page.
    return () if 0 < given["rows"].numel() == given["indices"].numel() * given["dst"].numel() else ("dst", "scales")


def _set_rows(
    dst: torch.Tensor,
    indices: torch.Tensor,
    rows: torch.Tensor,
    scales: torch.Tensor | None = None,
    pairs: bool = False,
) -> None:
    """CANN takes no optional tensor that is written in place, so an empty one stands for none."""
    scales = dst.new_empty(0, dtype=torch.float32) if scales is None else scales
    _scaled(dst=dst, indices=indices, rows=rows, scales=scales, pairs=pairs)


define_wrapper("set_rows", _set_rows, in_place=["dst", "scales"])


@torch_operator("set_rows.scaled", "SetRows", lists=["indices"], paged=_paged, in_place=["dst", "scales"])
def _scaled(
    dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, scales: torch.Tensor, pairs: bool = False
) -> None: ...


@torch_operator("set_rows.packed", "AaSetPackedRows", lists=["indices"], paged=lambda _: ["dst"], in_place=["dst"])
def _packed(
    dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, rope: torch.Tensor | None = None, pairs: bool = False
) -> None: ...


def set_rows(
    dst: torch.Tensor,
    indices: arguments.Lengths | arguments.PageTable,
    rows: torch.Tensor,
    *,
    scales: torch.Tensor | None = None,
    pairs: bool = False,
    packed: bool = False,
    rope: torch.Tensor | None = None,
) -> torch.Tensor:
    """Write each row to its slot of `dst`, in place.

    Args:
        dst: The cache. Some last axes make up a row, and the others count slots as if they were one axis.
        indices: T slots, int32 or int64, in any shape. -1 is skipped. Of equal slots, the last row wins.
        rows: T rows, in any shape. Floating rows are converted to dst's dtype; integers must have it already.
        scales: fp32 or fp16, shaped like dst without the last axis. With it, floating rows are quantised into an
            int8 or fp8 dst as by `quantize`, and their scales are written here.
        pairs: Whether indices is [..., 2], with a page of dst and a row of that page in place of each slot.
        packed: Whether to pack fp16 or bf16 rows, which end with 64 rope values. Rows of 576 go into an int8 or fp8
            dst whose last axis is 656, and rows of 512 into an fp8 dst whose last axis is 640.
        rope: [T, 64], for packed rows whose rope part comes apart. `rows` then holds only the rest.

    Returns:
        dst.

    Example:
        cache = torch.zeros(16, 128, 1, 576, dtype=torch.bfloat16)
        aa.set_rows(cache, torch.tensor([130, -1, 7]), torch.randn(3, 576))
    """
    arguments.require_tensors(dst=dst)
    if arguments.flag("packed", packed):
        if scales is not None:
            raise ValueError("scales is given; allowed with packed=True: None, as a packed row holds its own scales")
        _packed(dst=dst, indices=indices, rows=rows, rope=rope, pairs=pairs)
    elif rope is not None:
        raise ValueError("rope is given; allowed: only with packed=True")
    else:
        _set_rows(dst, indices, rows, scales, pairs)  # type: ignore[arg-type]
    return dst
