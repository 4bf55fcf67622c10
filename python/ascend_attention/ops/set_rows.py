"""The write to a KV cache."""

import torch

from ascend_attention.ops import arguments, registration
from ascend_attention.ops.integers import required_integers
from ascend_attention.ops.registration import Call
from ascend_attention.runtime import package
from ascend_attention.runtime.operator import Operator


def _operator() -> Operator:
    return package.operator("SetRows", "set_rows")


def _call(dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, scales: torch.Tensor) -> Call:
    is_dense = dst.is_contiguous() and scales.is_contiguous()
    # A row that fills all of dst would cross from page to page.
    no_pages = is_dense or 0 < rows.numel() == indices.numel() * dst.numel()
    return Call([dst, indices, rows, scales], {}, paged=() if no_pages else ("dst", "scales"))


def _fake(**_: object) -> None: ...


def _set_rows(dst: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, scales: torch.Tensor | None = None) -> None:
    _scaled(dst, indices, rows, dst.new_empty(0, dtype=torch.float32) if scales is None else scales)


registration.define_wrapper("set_rows", _set_rows, in_place=["dst", "scales"])
_scaled = registration.define("set_rows.scaled", _operator, _call, _fake, in_place=["dst", "scales"])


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
    if not isinstance(indices, torch.Tensor):
        indices = required_integers("indices", indices, dst=dst)
    _set_rows(dst, indices, rows, scales)
    return dst
