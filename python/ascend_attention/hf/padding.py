"""Padding, handled on the device. Nothing here makes the host wait for a card."""

import torch
from torch import Tensor

from ascend_attention._torch import private

_assert_on_device = private.assert_async  # torch.compile could not trace the look-up.


def is_at_hand(tensor: Tensor) -> bool:
    """Whether reading it neither waits for a device nor breaks a compiled graph."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def require(condition: Tensor, message: str) -> None:
    """In a compiled graph the error is a RuntimeError."""
    if torch.compiler.is_compiling():
        _assert_on_device(condition, message)
    elif not condition:
        raise ValueError(message)


class Compaction:
    """Moves each sequence's chosen tokens to its front, where the operators expect them, and back."""

    def __init__(self, chosen: Tensor, most: int | None = None) -> None:
        """`chosen` is bool [B, S]. Only a sequence's first `most` are moved."""
        batch, length = chosen.shape
        self._is_left_out, self._width = ~chosen, length if most is None else min(most, length)
        self.counts = chosen.sum(1, dtype=torch.int32)
        if length > 1:
            ranks = (chosen.cumsum(1) - 1).masked_fill(self._is_left_out, self._width).clamp(max=self._width)
            places = torch.arange(batch * length, device=chosen.device).view(batch, length)
            self._sources = places.new_zeros(batch, self._width + 1).scatter_(1, ranks, places)[:, :-1].flatten()
            firsts = torch.arange(batch, device=chosen.device)[:, None] * self._width
            self._targets = (firsts + ranks.clamp(max=self._width - 1)).flatten()

    def _moved(self, tokens: Tensor, places: Tensor) -> Tensor:
        return tokens.flatten(0, 1).index_select(0, places).view(tokens.shape[0], -1, *tokens.shape[2:])

    def pack(self, tokens: Tensor) -> Tensor:
        """What follows a sequence's chosen tokens is filler."""
        return tokens if self._is_left_out.shape[1] == 1 else self._moved(tokens, self._sources)

    def unpack(self, packed: Tensor, filler: float) -> Tensor:
        """It may change `packed`."""
        spread = packed if self._is_left_out.shape[1] == 1 else self._moved(packed, self._targets)
        return spread.masked_fill_(self._is_left_out.view(*spread.shape[:2], *[1] * (spread.dim() - 2)), filler)
