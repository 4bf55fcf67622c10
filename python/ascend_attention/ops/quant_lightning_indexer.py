"""The lightning indexer on 8-bit queries and keys."""

import torch

from ascend_attention._torch.registration import if_paged, torch_operator
from ascend_attention.arguments import INT64_MAX, Lengths, PageTable
from ascend_attention.ops.lightning_indexer import picks_shape

_DTYPES = (torch.int8, torch.float8_e4m3fn)
# How torch_npu's numbers and torch's dtypes ask for a format that we lack. The vendor's MX formats have e8m0 scales.
_LACKING: dict[object, str] = {
    290: "hifloat8",
    296: "MXFP4",
    297: "MXFP4",
    # Older versions of torch have neither.
    getattr(torch, "float4_e2m1fn_x2", ""): "MXFP4",
    getattr(torch, "float8_e8m0fnu", ""): "MXFP4 or MXFP8",
}


def _refuse_lacking_formats(**given: object) -> None:
    for name, value in given.items():
        dtype = value.dtype if isinstance(value, torch.Tensor) else value
        if isinstance(dtype, int | torch.dtype) and dtype in _LACKING:
            error, verb = (ValueError, "is") if dtype is value else (TypeError, "has dtype")
            raise error(
                f"{name} {verb} {dtype}, for {_LACKING[dtype]}, which is not supported; "
                "allowed: int8 or float8_e4m3fn, with fp16 or fp32 scales"
            )


def _check_named_dtype(name: str, dtype: object, tensor: object) -> None:
    if dtype is None:
        return
    if dtype not in _DTYPES or (isinstance(tensor, torch.Tensor) and tensor.dtype in _DTYPES and tensor.dtype != dtype):
        raise ValueError(f"{name} is {dtype!r}; allowed: None, torch.int8 or torch.float8_e4m3fn, as its tensor has")


@torch_operator(
    "quant_lightning_indexer",
    "Int8LightningIndexer",
    lists=["actual_seq_lengths_query", "actual_seq_lengths_key", "block_table"],
    paged=if_paged("layout_key", "key", "key_dequant_scale"),
)
def _quant_lightning_indexer(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_dequant_scale: torch.Tensor,
    key_dequant_scale: torch.Tensor,
    query_quant_mode: int = 0,
    key_quant_mode: int = 0,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_key: torch.Tensor | None = None,
    block_table: torch.Tensor | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    cmp_ratio: int = 1,
    ordered: bool = True,
) -> torch.Tensor:
    inputs = [query, key, weights, query_dequant_scale, key_dequant_scale]
    shape = picks_shape("Int8LightningIndexer", inputs, layout_query, layout_key, sparse_count)
    return query.new_empty(shape, dtype=torch.int32)


def quant_lightning_indexer(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_dequant_scale: torch.Tensor,
    key_dequant_scale: torch.Tensor,
    query_quant_mode: int = 0,
    key_quant_mode: int = 0,
    *,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_key: Lengths | None = None,
    block_table: PageTable | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    query_dtype: torch.dtype | None = None,
    key_dtype: torch.dtype | None = None,
    cmp_ratio: int = 1,
    ordered: bool = True,
) -> torch.Tensor:
    """Pick each row's top keys by key scale * the sum over heads of weight * query scale * relu(query . key).

    Args:
        query: int8, or float8_e4m3fn on the CPU and the 950. It is shaped as for `lightning_indexer`, whose other
            arguments mean the same here.
        key: query's dtype, shaped likewise.
        weights: query's shape without the last axis; fp16, bf16 or fp32.
        query_dequant_scale: query's shape without the last axis; fp16 or fp32.
        key_dequant_scale: the same for key.
        query_quant_mode: 0, a scale for each token and head.
        key_quant_mode: 0, likewise.
        query_dtype: None, or query's dtype.
        key_dtype: None, or key's dtype.

    Returns:
        int32 positions [B, S1, N2, k] or [T, N2, k], best first if `ordered`, then -1. Ties go to the lower position.

    Example:
        query, query_scale = aa.quantize(torch.randn(1, 4, 64, 128))
        key, key_scale = aa.quantize(torch.randn(1, 8192, 1, 128))
        indices = aa.quant_lightning_indexer(query, key, torch.rand(1, 4, 64), query_scale, key_scale)
    """
    _refuse_lacking_formats(
        query_dtype=query_dtype,
        key_dtype=key_dtype,
        query=query,
        key=key,
        query_dequant_scale=query_dequant_scale,
        key_dequant_scale=key_dequant_scale,
    )
    _check_named_dtype("query_dtype", query_dtype, query)
    _check_named_dtype("key_dtype", key_dtype, key)
    indices: torch.Tensor = _quant_lightning_indexer(
        query=query,
        key=key,
        weights=weights,
        query_dequant_scale=query_dequant_scale,
        key_dequant_scale=key_dequant_scale,
        query_quant_mode=query_quant_mode,
        key_quant_mode=key_quant_mode,
        actual_seq_lengths_query=actual_seq_lengths_query,
        actual_seq_lengths_key=actual_seq_lengths_key,
        block_table=block_table,
        layout_query=layout_query,
        layout_key=layout_key,
        sparse_count=sparse_count,
        sparse_mode=sparse_mode,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        cmp_ratio=cmp_ratio,
        ordered=ordered,
    )
    return indices
