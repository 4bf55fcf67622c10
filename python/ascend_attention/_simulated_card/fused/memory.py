"""Cache writes and casts."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_attention._simulated_card.fused.layers import npu_interleave_rope, npu_rms_norm
from ascend_attention._simulated_card.fused.options import dtype_of, require
from ascend_attention._simulated_card.host import HostViews
from ascend_attention._simulated_card.runtime import CurrentStream


def _write(target: Tensor, places: Sequence[Tensor], rows: Tensor) -> None:
    """`target[places] = rows`, but for negative places: vllm-ascend gives its padding the slot -1."""
    view_of = HostViews()
    cache, source, *indices = map(view_of, (target, rows.to(target.dtype), *places))

    def write() -> None:
        kept = torch.stack(indices).amin(0) >= 0
        cache[tuple(each[kept] for each in indices)] = source[kept]

    CurrentStream().submit(write)


def write_slots(cache: Tensor, slots: Tensor, rows: Tensor) -> None:
    """`cache` is [pages, page_size, ...]."""
    slots = slots.flatten()
    _write(cache, (slots // cache.shape[1], slots % cache.shape[1]), rows.reshape(-1, *cache.shape[2:]))


def npu_kv_rmsnorm_rope_cache(
    kv: Tensor,
    gamma: Tensor,
    cos: Tensor,
    sin: Tensor,
    index: Tensor,
    rope_cache: Tensor,
    latent_cache: Tensor,
    *,
    epsilon: float = 1e-5,
    cache_mode: str = "Norm",
    is_output_kv: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The last two results are defined only with `is_output_kv`."""
    require(cache_mode in ("Norm", "PA", "PA_BNSD"), f"cache_mode={cache_mode!r}")
    latent, _ = npu_rms_norm(kv[..., : len(gamma)], gamma, epsilon)
    rope = npu_interleave_rope(kv[..., len(gamma) :], cos, sin)
    for cache, rows in ((rope_cache, rope), (latent_cache, latent)):
        if cache_mode == "Norm":
            requests = torch.arange(len(kv), device=kv.device)[:, None].expand_as(index)
            _write(cache[:, 0], (requests, index), rows[:, 0])
        else:
            write_slots(cache, index, rows)
    return rope_cache, latent_cache, rope, latent


def npu_scatter_nd_update_(target: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    _write(target, indices.unbind(-1), updates)
    return target


def npu_scatter_nd_update(target: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return npu_scatter_nd_update_(target.clone(), indices, updates)


def npu_scatter_pa_kv_cache(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    *,
    cache_mode: str | None = "PA_NZ",
) -> None:
    require(key.dim() == 3 and cache_mode in (None, "Norm", "PA_NZ"), f"{key.dim()} axes in mode {cache_mode!r}")
    for cache, rows in ((key_cache, key), (value_cache, value)):
        write_slots(cache.transpose(1, 2) if cache_mode == "PA_NZ" else cache, slot_mapping, rows)


def npu_reshape_and_cache(key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor) -> None:
    npu_scatter_pa_kv_cache(key, value, key_cache, value_cache, slots, cache_mode="Norm")


def npu_dtype_cast(x: Tensor, dtype: int | torch.dtype) -> Tensor:
    return torch.empty_like(x, dtype=dtype_of(dtype)).copy_(x)


def npu_format_cast(x: Tensor, _: int | Tensor, *, customize_dtype: int | None = None) -> Tensor:
    """The card has the ND format alone, which changes no value."""
    return x


def npu_prefetch(x: Tensor, dependency: Tensor | None, max_size: int, offset: int = 0) -> None:
    """A hint to the L2 cache."""


npu_format_cast_ = npu_format_cast
