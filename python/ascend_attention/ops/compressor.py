"""DeepSeek-V4's compressor, which pools each group of tokens into one entry of a compressed KV cache."""

import torch

from ascend_attention._torch.registration import torch_operator
from ascend_attention.arguments import Lengths


@torch_operator(
    "compressor",
    "AaCompressor",
    lists=["state_block_table", "cu_seqlens", "seqused", "start_pos"],
    paged=lambda _: ["state_cache"],
    in_place=["state_cache"],
    autocasts=["x", "wkv", "wgate"],
)
def _compressor(
    x: torch.Tensor,
    wkv: torch.Tensor,
    wgate: torch.Tensor,
    state_cache: torch.Tensor,
    ape: torch.Tensor,
    norm_weight: torch.Tensor,
    rope_sin: torch.Tensor,
    rope_cos: torch.Tensor,
    state_block_table: torch.Tensor | None = None,
    cu_seqlens: torch.Tensor | None = None,
    seqused: torch.Tensor | None = None,
    start_pos: torch.Tensor | None = None,
    rope_head_dim: int = 64,
    cmp_ratio: int = 4,
    coff: int = 1,
    norm_eps: float = 1e-6,
    rotary_mode: int = 2,
    cache_mode: int = 1,
) -> torch.Tensor:
    return x.new_empty((*rope_sin.shape[:-1], *norm_weight.shape[:1]))


def compressor(
    x: torch.Tensor,
    wkv: torch.Tensor,
    wgate: torch.Tensor,
    state_cache: torch.Tensor,
    ape: torch.Tensor,
    norm_weight: torch.Tensor,
    rope_sin: torch.Tensor,
    rope_cos: torch.Tensor,
    state_block_table: Lengths | None = None,
    cu_seqlens: Lengths | None = None,
    seqused: Lengths | None = None,
    start_pos: Lengths | None = None,
    rope_head_dim: int = 64,
    cmp_ratio: int = 4,
    coff: int = 1,
    norm_eps: float = 1e-6,
    rotary_mode: int = 2,
    cache_mode: int = 1,
) -> torch.Tensor:
    """Pool each group of `cmp_ratio` tokens that this step finishes into one entry, and keep the tokens' projections.

    Args:
        x: bf16 or fp16 [T, H], with `cu_seqlens`; or [B, S, H]. H is a multiple of 8.
        wkv: [coff * D, H], in x's dtype. It gives the values. D is a multiple of 8, up to 1024.
        wgate: Likewise, and gives the gates.
        state_cache: fp32 [pages, page_size, 2 * coff * D], written in place. The page axis may have any stride.
        ape: fp32 [cmp_ratio, coff * D], the gates' bias for each place in a group.
        norm_weight: [D], in fp32 or x's dtype.
        rope_sin: The sines for each row of the result, in fp32 or x's dtype. [rows, rope_head_dim] with x of [T, H],
            where min(T, T // cmp_ratio + B) rows always suffice. Otherwise [B, ceil(S / cmp_ratio), rope_head_dim].
        rope_cos: Likewise, the cosines.
        state_block_table: [B, pages per request], by position. Page 0 stands for none, and is never read or written.
            Without a table no state is kept.
        cu_seqlens: [B + 1], where each request begins in x, from 0.
        seqused: [B], how many of each request's tokens count. By default all do.
        start_pos: [B], the position of each request's first token. By default 0.
        rope_head_dim: How many of an entry's last channels are rotated. Even.
        cmp_ratio: 1 to 128.
        coff: With 2, an entry also pools the group before its own.
        norm_eps: RMSNorm's epsilon.
        rotary_mode: 2 pairs neighbouring channels, and 1 the two halves.
        cache_mode: 1.

    Returns:
        [rows, D], with the requests' entries one after another; or [B, ceil(S / cmp_ratio), D]. Other rows are zeros.

    Example:
        x, wkv, wgate = torch.randn(1, 10, 64).bfloat16(), *torch.randn(2, 256, 64).bfloat16()
        state, ape, angles = torch.zeros(3, 8, 512), torch.zeros(4, 256), torch.zeros(1, 3, 64)
        aa.compressor(x, wkv, wgate, state, ape, torch.ones(128), angles.sin(), angles.cos(), [[1, 2]], coff=2)
    """
    entries: torch.Tensor = _compressor(
        x=x,
        wkv=wkv,
        wgate=wgate,
        state_cache=state_cache,
        ape=ape,
        norm_weight=norm_weight,
        rope_sin=rope_sin,
        rope_cos=rope_cos,
        state_block_table=state_block_table,
        cu_seqlens=cu_seqlens,
        seqused=seqused,
        start_pos=start_pos,
        rope_head_dim=rope_head_dim,
        cmp_ratio=cmp_ratio,
        coff=coff,
        norm_eps=norm_eps,
        rotary_mode=rotary_mode,
        cache_mode=cache_mode,
    )
    return entries
