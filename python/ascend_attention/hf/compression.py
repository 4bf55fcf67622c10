"""DeepSeek-V4's compressors on `compressor`. Their entries and unfinished groups stay in transformers' own cache."""

from typing import Any

import torch
from torch import Tensor

from ascend_attention.hf.padding import Compaction
from ascend_attention.hf.selection import in_16_bits, real_rows_of
from ascend_attention.hf.stock import require_plain_linear
from ascend_attention.ops.compressor import compressor

PAGE_SIZE = 64  # The cache of entries grows by whole pages, so that attention can read it in place.
MOST_RATIO = 128


def _step(module: Any, hidden: Tensor, counts: Tensor, tail: Tensor | None) -> tuple[Tensor, Tensor]:
    """The entries that the step finishes, and the values and gates of the tail's groups and the step's.

    The second is [B, groups * ratio, 2 * coff * D]. It has zeros where no token is, and gates without their bias.
    """
    (batch, rows, _), ratio, device = hidden.shape, module.compress_rate, hidden.device
    ape = module.position_bias.float()
    coff, new_groups = ape.shape[1] // module.head_dim, -(-rows // ratio)
    earlier, tokens = counts[:, -rows - 1], Compaction(real_rows_of(counts, rows))

    # A page of the state is a group. A sequence's pages start with those of its tail.
    bias = torch.cat([torch.zeros_like(ape), ape], 1)
    pages = torch.arange(1, 1 + batch * (coff + new_groups), dtype=torch.int32, device=device).view(batch, -1)
    state = bias.repeat(1 + pages.numel(), 1, 1)
    if tail is not None:
        state[1:].view(batch, -1, bias.shape[1])[:, : coff * ratio] += tail
    if coff == 2:
        pages[:, 0] *= earlier >= ratio  # No group comes before a sequence's first.

    starts = (earlier[:, None] // ratio + torch.arange(new_groups, device=device)) * ratio
    cos, sin = module.rotary_emb(ape, position_ids=starts, layer_type="compress")
    x = in_16_bits(tokens.pack(hidden))
    entries = compressor(
        *(x, module.kv_proj.weight.to(x.dtype), module.gate_proj.weight.to(x.dtype), state, ape),
        *(module.kv_norm.weight.float(), sin, cos, pages),
        seqused=tokens.counts,
        start_pos=(coff - 1) * ratio + earlier % ratio,
        rope_head_dim=cos.shape[-1],
        cmp_ratio=ratio,
        coff=coff,
        norm_eps=module.kv_norm.variance_epsilon,
    )
    return entries.to(hidden.dtype), (state[1:] - bias).to(hidden.dtype).view(batch, -1, bias.shape[1])


def compress(module: Any, hidden: Tensor, counts: Tensor, cache: Any, name: str) -> Tensor:
    """Each sequence's entries so far, [B, room, D]. `module` is a compressor, or an indexer with its own."""
    if counts.dim() != 2:
        raise ValueError("sequences are packed; allowed for DeepSeek-V4: a padded batch")
    if cache is None:
        return _step(module, hidden, counts, None)[0]
    (batch, rows, _), ratio = hidden.shape, module.compress_rate
    entries, projected = _step(module, hidden, counts, cache.get_compression_tail(module.layer_idx, name))
    tails = projected.unfold(1, projected.shape[1] - entries.shape[1] * ratio, ratio).transpose(2, 3)
    finished = counts[:, -1] // ratio - counts[:, -rows - 1] // ratio
    tail = tails[torch.arange(batch, device=hidden.device), finished]
    # The cache takes its room from the length of the counts.
    longer = torch.nn.functional.pad(counts, (-(counts.shape[1] - 1) % (PAGE_SIZE * ratio), 0))
    held: Tensor = cache.update_compressed_states(
        entries, module.layer_idx, longer, rows, group_size=ratio, name=name, tail=tail, groups=tails[:, :-1]
    )
    return held


def check(module: Any) -> None:
    for name in ("kv_proj", "gate_proj"):
        require_plain_linear(module, name)
    if module.compress_rate > MOST_RATIO:
        raise ValueError(f"compress_rates has {module.compress_rate}; allowed: up to {MOST_RATIO}")
    if module.kv_proj.in_features % 8:
        raise ValueError(f"hidden_size is {module.kv_proj.in_features}; allowed with the compressor: a multiple of 8")
