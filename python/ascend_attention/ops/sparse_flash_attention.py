"""16-bit attention over the keys that each row lists."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ascend_attention._torch.attention_backward import by_parameter, saved_results
from ascend_attention._torch.gradients import Backward
from ascend_attention._torch.registration import if_paged, torch_operator
from ascend_attention.arguments import INT64_MAX, Lengths, PageTable
from ascend_attention.ops.sparse_flash_attention_grad import sparse_flash_attention_grad


class SparseAttentionOutput(NamedTuple):
    attention_out: torch.Tensor
    softmax_max: torch.Tensor
    softmax_sum: torch.Tensor


def empty_results(
    query: torch.Tensor, key: torch.Tensor, width: int | None, has_statistics: bool
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The output is as wide as the query, unless a width is given."""
    shape = [0]
    if has_statistics:
        if query.dim() < 3 or key.dim() < 3 or key.shape[-2] == 0:
            raise ValueError(f"query has shape {list(query.shape)} and key {list(key.shape)}; allowed: rows of heads")
        *batch, rows, heads = query.shape[:-1]
        shape = [*batch, key.shape[-2], rows, heads // key.shape[-2]]
    maxima = query.new_empty(shape, dtype=torch.float32)
    out = query.new_empty(query.shape if width is None else (*query.shape[:-1], width))
    return out, maxima, torch.empty_like(maxima)


def _by_head(statistic: torch.Tensor) -> torch.Tensor:
    return statistic.transpose(-2, -3).flatten(-2)


def _gradients(
    results: Sequence[torch.Tensor],
    grads: Sequence[torch.Tensor],
    sinks: torch.Tensor | None,
    return_softmax_lse: bool,
    block_table: None,
    **given: Any,
) -> dict[str, torch.Tensor]:
    """The largest logit counts as a constant, so the log-sum-exp gets its whole gradient through the sum."""
    out, largest, total = results
    lse = _by_head(largest + total.log())
    saved = saved_results(out, grads[0], lse, _by_head(grads[2] * total) if return_softmax_lse else None)
    if given["value"] is given["key"]:
        given["value"] = None
    inputs = {name: given[name] for name in ("query", "key", "value", "query_rope", "key_rope")}
    return by_parameter(sparse_flash_attention_grad(**given, **saved), inputs, sinks, lse)


def _obstacle(given: Mapping[str, Any]) -> str | None:
    return "layout_kv PA_BSND" if given["layout_kv"].upper() == "PA_BSND" else None


@torch_operator(
    "sparse_flash_attention",
    "IndexedFlashAttention",
    lists=["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table"],
    paged=if_paged("layout_kv", "key", "value", "key_rope"),
    autocasts=["key", "value", "key_rope", "query", "query_rope"],
    backward=Backward(_gradients, keeps=(0, 1, 2), statistics="return_softmax_lse", constants=(1,), refuses=_obstacle),
)
def _sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    block_table: torch.Tensor | None = None,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_kv: torch.Tensor | None = None,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    attention_mode: int = 0,
    return_softmax_lse: bool = False,
    sinks: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return empty_results(query, key, None, return_softmax_lse)


def sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    block_table: PageTable | None = None,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    query_rope: torch.Tensor | None = None,
    key_rope: torch.Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    attention_mode: int = 0,
    return_softmax_lse: bool = False,
    sinks: torch.Tensor | None = None,
) -> SparseAttentionOutput:
    """softmax(scale_value * (query . key + query_rope . key_rope)) . value, over the keys that each row lists.

    The signature is `torch_npu.npu_sparse_flash_attention`'s. Unpaged, it gives gradients to all its floating tensors.

    Args:
        query: fp16 or bf16 [B, S1, N1, D] (BSND) or [T, N1, D] (TND).
        key: query's dtype, [B, S2, N2, D], [T2, N2, D], or [pages, page_size, N2, D] (PA_BSND).
        value: like key. It may be the same tensor.
        sparse_indices: [B, S1, N2, k] or [T, N2, k]. Entry e lists `sparse_block_size` keys from position
            e * sparse_block_size on; -1 is skipped.
        block_table: [B, pages of a request], for PA_BSND.
        actual_seq_lengths_query: [B], each request's rows; running totals for a TND tensor.
        actual_seq_lengths_kv: [B], each request's keys; running totals for a TND tensor.
        query_rope: in query's shape with a width of 64, already rotated.
        key_rope: the same for key.
        sparse_mode: 3 skips the listed keys that come after a row, aligned at the end; 0 does not.
        pre_tokens: how far before its own position a row sees.
        next_tokens: how far after it.
        attention_mode: 0 is grouped heads without rope tensors. 2 is absorbed MLA: D is 512 and N2 is 1, with both
            rope tensors or neither.
        sinks: fp32 [N1], one more logit for each head that enters the denominator only.

    Returns:
        The output in query's shape, the largest logit, and the sum of exp(logit - largest). The last two are fp32
        [B, N2, S1, N1 / N2] or [N2, T, N1 / N2] with `return_softmax_lse`, and else of shape [0].
        A row that sees no key gives zeros in all three.

    Example:
        query, key = torch.randn(1, 1, 8, 64).half(), torch.randn(1, 4096, 1, 64).half()
        picks = torch.randperm(4096)[:256].view(1, 1, 1, 256)
        out, _, _ = aa.sparse_flash_attention(query, key, key, picks, 64**-0.5)
    """
    return SparseAttentionOutput(
        *_sparse_flash_attention(
            query=query,
            key=key,
            value=value,
            sparse_indices=sparse_indices,
            scale_value=scale_value,
            block_table=block_table,
            actual_seq_lengths_query=actual_seq_lengths_query,
            actual_seq_lengths_kv=actual_seq_lengths_kv,
            query_rope=query_rope,
            key_rope=key_rope,
            sparse_block_size=sparse_block_size,
            layout_query=layout_query,
            layout_kv=layout_kv,
            sparse_mode=sparse_mode,
            pre_tokens=pre_tokens,
            next_tokens=next_tokens,
            attention_mode=attention_mode,
            return_softmax_lse=return_softmax_lse,
            sinks=sinks,
        )
    )
