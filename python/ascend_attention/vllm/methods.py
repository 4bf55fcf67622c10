"""Our forms of `DeviceOperator`'s methods, with their parameters. Each gives its part's name, and the call to make."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ascend_attention.ops.kv_quant_sparse_flash_attention import kv_quant_sparse_flash_attention
from ascend_attention.ops.lightning_indexer import lightning_indexer
from ascend_attention.ops.quant_lightning_indexer import quant_lightning_indexer
from ascend_attention.ops.sparse_flash_attention import sparse_flash_attention

_SPARSE_COUNT = 2048  # vllm-ascend's, whatever the model's config says.

Chosen = tuple[str, Callable[[], Any]]


def select(
    sfa_impl: Any,
    q_li: Tensor,
    q_li_scale: Tensor | None,
    q_li_shape_ori: Sequence[int] | None,
    weights: Tensor,
    kv_cache: Sequence[Tensor],
    attn_metadata: Any,
    actual_seq_lengths_query: Tensor,
    actual_seq_lengths_key: Tensor,
    enable_sparse_li_c8: bool,
    use_torch_npu_lightning_indexer: bool,
) -> Chosen:
    # The attention's cache comes first: one tensor if it is packed, else the latent and the rope.
    keys, *scales = kv_cache[1 if sfa_impl.enable_sparse_sfa_c8 else 2 :]
    query = q_li if q_li_shape_ori is None else q_li.view(q_li_shape_ori)
    options: dict[str, Any] = {
        "actual_seq_lengths_query": actual_seq_lengths_query,
        "actual_seq_lengths_key": actual_seq_lengths_key,
        "block_table": attn_metadata.block_table,
        "layout_query": "TND",
        "layout_key": "PA_BSND",
        "sparse_count": _SPARSE_COUNT,
        "ordered": False,
    }
    if q_li_scale is None:
        return "indexer", lambda: lightning_indexer(query, keys, weights, **options).sparse_indices
    both_scales = q_li_scale.view(query.shape[:-1]), scales[0].squeeze(2)
    return "int8_indexer", partial(quant_lightning_indexer, query, keys, weights, *both_scales, **options)


def attend(
    sfa_impl: Any,
    ql_nope: Tensor,
    q_pe: Tensor,
    kv_cache: Sequence[Tensor],
    topk_indices: Tensor,
    attn_metadata: Any,
    actual_seq_lengths_query: Tensor,
    actual_seq_lengths_key: Tensor,
    *,
    block_table: Tensor | None = None,
    sparse_mode: int = 3,
    return_lse: bool = False,
) -> Chosen:
    cache, is_packed = kv_cache[0], kv_cache[0].itemsize == 1
    arguments = (cache, cache, topk_indices, sfa_impl.scale)
    options: dict[str, Any] = {
        "block_table": attn_metadata.block_table if block_table is None else block_table,
        "actual_seq_lengths_query": actual_seq_lengths_query,
        "actual_seq_lengths_kv": actual_seq_lengths_key,
        "layout_query": "TND",
        "layout_kv": "PA_BSND",
        "sparse_mode": sparse_mode,
        "attention_mode": 2,
        "return_softmax_lse": return_lse,
    }

    def call() -> Tensor | tuple[Tensor, Tensor]:
        if is_packed:
            out, maxima, sums = kv_quant_sparse_flash_attention(
                torch.cat([ql_nope, q_pe], -1), *arguments, key_quant_mode=2, value_quant_mode=2, **options
            )
        else:
            out, maxima, sums = sparse_flash_attention(
                ql_nope, *arguments, query_rope=q_pe, key_rope=kv_cache[1], **options
            )
        return (out, (maxima + sums.log())[0, :, :, None]) if return_lse else out

    return "packed_attention" if is_packed else "attention", call
