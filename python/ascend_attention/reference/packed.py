"""The two layouts of packed cache rows. Each is named after the bytes in its row."""

import torch

from ascend_attention.reference.linear import quantize

FP8 = torch.float8_e4m3fn


def _bytes(x: torch.Tensor) -> torch.Tensor:
    """A copy that starts on any type's boundary, so that it can be viewed as that type."""
    return x.clone(memory_format=torch.contiguous_format).view(torch.uint8)


def _tiles(latents: torch.Tensor, size: int) -> torch.Tensor:
    return torch.unflatten(latents.float(), -1, (-1, size))


def pack_656(rows: torch.Tensor, dtype: torch.dtype = torch.int8) -> torch.Tensor:
    """fp16 or bf16 [..., 576], 512 latents and then the rope part, as int8 or fp8 [..., 656].

    The bytes are 512 quantised latents, the 64 rope values as they came, and an fp32 scale for each 128 latents.
    """
    latents, scales = quantize(_tiles(rows[..., :512], 128), dtype)
    return torch.cat([_bytes(latents).flatten(-2), _bytes(rows[..., 512:]), _bytes(scales)], -1).view(dtype)


def unpack_656(packed: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """int8 or fp8 [..., 656] as [..., 576]. `dtype` is that of the rows that were packed."""
    scales = _bytes(packed[..., 640:]).view(torch.float32)
    latents = _tiles(packed[..., :512], 128) * scales[..., None]
    return torch.cat([latents.flatten(-2).to(dtype), _bytes(packed[..., 512:640]).view(dtype)], -1)


def _from_e8m0(exponents: torch.Tensor) -> torch.Tensor:
    return torch.where(exponents == 255, torch.nan, torch.exp2(exponents.double() - 127)).float()


def pack_640(rows: torch.Tensor) -> torch.Tensor:
    """fp16 or bf16 [..., 512], 448 latents and then the rope part, as fp8 [..., 640].

    The bytes are the 64 rope values in bf16, 448 fp8 latents, an e8m0 scale for each 64 latents, and 57 zeros. A scale
    is max(largest magnitude, 1e-4) / 448, rounded up to a power of two. NaN or infinity makes its 64 latents NaN.
    """
    tiles = _tiles(rows[..., :448], 64)
    powers = (tiles.abs().amax(-1).clamp(min=1e-4).double() / 448).log2().ceil()
    exponents = torch.where(powers.isfinite(), powers + 127, 255).to(torch.uint8)
    latents = (tiles / _from_e8m0(exponents)[..., None]).to(FP8)
    parts = [_bytes(rows[..., 448:].bfloat16()), _bytes(latents).flatten(-2), exponents]
    return torch.nn.functional.pad(torch.cat(parts, -1), (0, 57)).view(FP8)


def unpack_640(packed: torch.Tensor, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    """fp8 [..., 640] as [..., 512], with the rope part last."""
    scales = _from_e8m0(_bytes(packed[..., 576:583]))
    latents = _tiles(packed[..., 128:576].view(FP8), 64) * scales[..., None]
    return torch.cat([latents.flatten(-2).to(dtype), _bytes(packed[..., :128]).view(torch.bfloat16).to(dtype)], -1)
