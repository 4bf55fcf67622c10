"""Our forms of the operators that DeepSeek-V4's backend takes straight from `torch.ops._C_ascend`."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_attention.ops.compressor import compressor
from ascend_attention.ops.quant_lightning_indexer import quant_lightning_indexer
from ascend_attention.ops.set_rows import set_rows
from ascend_attention.ops.sparse_attn_sharedkv import sparse_attn_sharedkv

_SCALE_BYTES = 4


def _require(name: str, value: object, allowed: object) -> None:
    if value != allowed:
        raise ValueError(f"{name} is {value!r}; allowed: {allowed!r}")


def _select(metadata: Tensor | None, return_value: bool, **options: Any) -> tuple[Tensor, Tensor]:
    _require("return_value", return_value, False)
    picks = quant_lightning_indexer(**options, ordered=False)
    return picks, picks.new_empty(0, dtype=torch.float32)


def _write_packed_rows(
    kv_compress_cache: Tensor,
    x: Tensor,
    slot_mapping: Tensor,
    quant_group_size: int,
    quant_mode: int,
    round_scale_flag: bool,
    layout: int,
) -> None:
    form = (quant_group_size, quant_mode, round_scale_flag, layout)
    _require("(quant_group_size, quant_mode, round_scale_flag, layout)", form, (64, 2, True, 1))
    _require("the size of a row of kv_compress_cache", kv_compress_cache.shape[-1], 640)
    set_rows(kv_compress_cache, slot_mapping, x, packed=True)


def _write_index_keys(indexer_compress_cache: Tensor, x: Tensor, slot_mapping: Tensor, layout: int) -> None:
    """A page of bytes holds its fp8 keys, and then their fp32 scales."""
    (pages, page_size), width = indexer_compress_cache.shape[:2], x.shape[-1]
    _require("layout", layout, 2)
    _require("the size of a row of indexer_compress_cache", indexer_compress_cache.shape[-1], width + _SCALE_BYTES)
    keys, scales = indexer_compress_cache.view(pages, -1).tensor_split([page_size * width], 1)
    keys = keys.view(torch.float8_e4m3fn).view(pages, page_size, width)
    set_rows(keys, slot_mapping, x, scales=scales.view(torch.float32))


class Form(NamedTuple):
    """`function` takes the vendor's arguments by name, and hands those that it does not name to `inner`."""

    part: str
    function: Callable[..., Any]
    inner: Callable[..., Any] | None = None

    def parameters(self) -> set[str]:
        return {name for each in (self.function, self.inner) if each for name in inspect.signature(each).parameters}


FORMS = {
    "compressor": Form("compressor", compressor),
    "npu_vllm_quant_lightning_indexer": Form("int8_indexer", _select, quant_lightning_indexer),
    "npu_sparse_attn_sharedkv": Form("shared_kv_attention", sparse_attn_sharedkv),
    "npu_kv_quant_sparse_attn_sharedkv": Form("shared_kv_attention", sparse_attn_sharedkv),
    "kv_compress_epilog": Form("fp8_writes", _write_packed_rows),
    "indexer_compress_epilog_v2": Form("fp8_writes", _write_index_keys),
}
