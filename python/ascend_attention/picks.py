"""From picks of pooled keys to the tokens that attention reads."""

import torch

from ascend_attention import arguments


def expand_picks(
    sparse_indices: torch.Tensor, positions: torch.Tensor, cmp_ratio: int, *, include_tail: bool = True
) -> torch.Tensor:
    """Turn each picked pool into its `cmp_ratio` tokens, and add the tokens of the row's own unfinished pool.

    This is how GLM-5.3 and Qwen4 use their indexers. It is plain PyTorch, and reads no value on the host.

    Args:
        sparse_indices: int32 [B, S1, N2, k] or [T, N2, k], from an indexer with the same `cmp_ratio`.
        positions: int32 or int64 [B, S1] or [T], each row's position in tokens. -1 marks a padding row.
        cmp_ratio: the tokens in a pool.
        include_tail: whether to add the unfinished pool, which the indexer cannot see.

    Returns:
        int32 token positions, shaped like `sparse_indices` but for k * cmp_ratio + cmp_ratio - 1 columns, or
        k * cmp_ratio without the tail. Each pick's tokens take its place, the tail comes last, and -1 fills the gaps.

    Example:
        pools = torch.tensor([[[2, 0]]], dtype=torch.int32)
        aa.expand_picks(pools, torch.tensor([6]), 2)  # [[[4, 5, 0, 1, 6]]]
    """
    arguments.require_tensors(sparse_indices=sparse_indices, positions=positions)
    ratio, has_tail = arguments.integer("cmp_ratio", cmp_ratio), arguments.flag("include_tail", include_tail)
    _check(sparse_indices, positions, ratio)
    offsets = torch.arange(ratio, dtype=torch.int32, device=sparse_indices.device)
    pools = sparse_indices[..., None]
    tokens = torch.where(pools < 0, -1, pools * ratio + offsets).flatten(-2)
    if not has_tail:
        return tokens
    seen = (positions.int() + 1).clamp(min=0)[..., None, None]
    tail = seen // ratio * ratio + offsets[:-1]
    return torch.cat([tokens, torch.where(tail < seen, tail, -1).expand(*tokens.shape[:-1], -1)], -1)


def _check(sparse_indices: torch.Tensor, positions: torch.Tensor, ratio: int) -> None:
    if ratio < 1:
        raise ValueError(f"cmp_ratio is {ratio}; allowed: at least 1")
    if sparse_indices.dtype != torch.int32:
        raise TypeError(f"sparse_indices has dtype {sparse_indices.dtype}; allowed: int32")
    if positions.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"positions has dtype {positions.dtype}; allowed: int32 or int64")
    if sparse_indices.dim() not in (3, 4):
        raise ValueError(f"sparse_indices has shape {list(sparse_indices.shape)}; allowed: [B, S1, N2, k], [T, N2, k]")
    if positions.shape != sparse_indices.shape[:-2]:
        rows = list(sparse_indices.shape[:-2])
        raise ValueError(f"positions has shape {list(positions.shape)}; allowed: {rows}, one for each query row")
