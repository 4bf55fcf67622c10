"""Absorbed MLA over the rows that each query row lists, in a packed 8-bit cache."""

import torch

from ascend_attention._torch.registration import if_paged, torch_operator
from ascend_attention.arguments import INT64_MAX, Lengths, PageTable, require_tensors
from ascend_attention.ops.sparse_flash_attention import SparseAttentionOutput, empty_results

_LATENTS = 512


@torch_operator(
    "kv_quant_sparse_flash_attention",
    "AaKvQuantSparseFlashAttention",
    lists=["actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table"],
    paged=if_paged("layout_kv", "key"),
    autocasts=["query"],
)
def _kv_quant_sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    key_quant_mode: int = 1,
    value_quant_mode: int = 1,
    block_table: torch.Tensor | None = None,
    actual_seq_lengths_query: torch.Tensor | None = None,
    actual_seq_lengths_kv: torch.Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    attention_mode: int = 2,
    quant_scale_repo_mode: int = 1,
    tile_size: int = 128,
    rope_head_dim: int = 64,
    return_softmax_lse: bool = False,
    sinks: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return empty_results(query, key, _LATENTS, return_softmax_lse)


def kv_quant_sparse_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    sparse_indices: torch.Tensor,
    scale_value: float,
    *,
    key_quant_mode: int = 1,
    value_quant_mode: int = 1,
    key_dequant_scale: torch.Tensor | None = None,
    value_dequant_scale: torch.Tensor | None = None,
    block_table: PageTable | None = None,
    actual_seq_lengths_query: Lengths | None = None,
    actual_seq_lengths_kv: Lengths | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = INT64_MAX,
    next_tokens: int = INT64_MAX,
    attention_mode: int = 2,
    quant_scale_repo_mode: int = 1,
    tile_size: int = 128,
    rope_head_dim: int = 64,
    return_softmax_lse: bool = False,
    sinks: torch.Tensor | None = None,
) -> SparseAttentionOutput:
    """`sparse_flash_attention` as absorbed MLA, on a cache of packed rows. Only the listed rows are converted.

    The signature is that of vllm-ascend's `npu_kv_quant_sparse_flash_attention`. Arguments that are not described here
    are as in `sparse_flash_attention`.

    Args:
        query: fp16 or bf16 [B, S1, N1, 576] or [T, N1, 576]: the latent, and then the rope part.
        key: int8 or fp8 [B, S2, 1, 656], [T2, 1, 656] or [pages, page_size, 1, 656]. A row is 512 quantised latents,
            64 rope values in query's dtype, and an fp32 scale for each 128 latents.
        value: key again, or its first 512 columns. It is not read: the values are key's latents.
        key_quant_mode: must be given as 2, a scale for each tile of a row.
        value_quant_mode: the same.
        key_dequant_scale: None, since the scales lie in the rows.
        value_dequant_scale: the same.

    Returns:
        The output, which is 512 wide, and the statistics of `sparse_flash_attention`.

    Example:
        query, cache = torch.randn(1, 1, 16, 576).half(), aa.reference.pack_656(torch.randn(1, 4096, 1, 576).half())
        picks = torch.randperm(4096)[:256].view(1, 1, 1, 256)
        modes = {"key_quant_mode": 2, "value_quant_mode": 2}
        out, _, _ = aa.kv_quant_sparse_flash_attention(query, cache, cache, picks, 576**-0.5, **modes)
    """
    require_tensors(key=key, value=value)
    for name, scale in (("key_dequant_scale", key_dequant_scale), ("value_dequant_scale", value_dequant_scale)):
        if scale is not None:
            raise ValueError(f"{name} is given; allowed: None, since the scales lie in key's rows")
    if value.shape not in (key.shape, (*key.shape[:-1], _LATENTS)):
        shapes = f"value has shape {list(value.shape)} and key has shape {list(key.shape)}"
        raise ValueError(f"{shapes}; allowed: key itself, or its first {_LATENTS} columns")
    return SparseAttentionOutput(
        *_kv_quant_sparse_flash_attention(
            query=query,
            key=key,
            sparse_indices=sparse_indices,
            scale_value=scale_value,
            key_quant_mode=key_quant_mode,
            value_quant_mode=value_quant_mode,
            block_table=block_table,
            actual_seq_lengths_query=actual_seq_lengths_query,
            actual_seq_lengths_kv=actual_seq_lengths_kv,
            sparse_block_size=sparse_block_size,
            layout_query=layout_query,
            layout_kv=layout_kv,
            sparse_mode=sparse_mode,
            pre_tokens=pre_tokens,
            next_tokens=next_tokens,
            attention_mode=attention_mode,
            quant_scale_repo_mode=quant_scale_repo_mode,
            tile_size=tile_size,
            rope_head_dim=rope_head_dim,
            return_softmax_lse=return_softmax_lse,
            sinks=sinks,
        )
    )
