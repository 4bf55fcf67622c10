"""What an operator states about its sample calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from ascend_attention.samples.dice import Dice

Inputs = dict[str, Any]
"""The keyword arguments of a public operator."""

BF16, FP16, FP32, INT8 = torch.bfloat16, torch.float16, torch.float32, torch.int8
FP8 = torch.float8_e4m3fn
FLOATS = [FP32, FP16, BF16]
# As the command line spells them.
DTYPES = {"bf16": BF16, "fp16": FP16, "fp32": FP32, "int8": INT8, "uint8": torch.uint8, "fp8": FP8}


class Case(Protocol):
    def inputs(self) -> Inputs:
        """New tensors with the same contents each time."""


class Bounds(Protocol):
    @property
    def mismatch(self) -> Callable[..., str | None]:
        """Takes the result and the tensors that the call wrote, and says where one leaves the bounds, if any does."""


@dataclass(frozen=True, kw_only=True)
class Samples:
    sized: Callable[..., Inputs]
    """Takes the options of `typical`. One whose name ends in dtype comes as a torch.dtype."""
    typical: Mapping[str, Any]
    """The call that `profile` models and a card times. Each option becomes a flag of `profile`."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of each option that is a text and no dtype."""
    tiny: Mapping[str, Any]
    """The options that leave the kernel next to nothing to do."""
    small: Mapping[str, Callable[[int], Inputs]]
    """For the graph tests. Each takes a size of 3 or 5, from which its batch and its lengths follow."""
    random: Callable[[Dice], Case]
    """Draws a case for the random run."""
    weight: int = 1
    """How often the random run comes to this operator."""
    bounds: Callable[[Inputs], Bounds] | None = None
    """Without them, results and written tensors must equal the reference's."""
    device_integers: Sequence[str] = ()
    """The inputs whose values a card's host cannot see, and so cannot refuse. The random run spoils them."""
    skipped_if_wrong: Sequence[str] = ()
    """Those of them in which the kernels skip an entry that is out of range, as they skip -1."""

    def inputs(self, **changes: Any) -> Inputs:
        options = {**self.typical, **changes}
        return self.sized(**{name: DTYPES[each] if name.endswith("dtype") else each for name, each in options.items()})


def gaussian(*shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def random_tensor(shape: Sequence[int], dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    if dtype.is_floating_point:
        return (torch.randn(shape, generator=generator) * 3).to(dtype)
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max, shape, generator=generator, dtype=dtype)
