"""Integer arguments that cannot be left out."""

import torch

from ascend_attention.ops import arguments


def required_integers(name: str, value: object, **beside: torch.Tensor) -> torch.Tensor:
    """A tensor or a list of ints, as a tensor on the device of the one in `beside`."""
    if isinstance(value, torch.Tensor):
        arguments.require_tensors(**beside, **{name: value})
        return value
    if (tensor := arguments.integer_tensor(name, value, *beside.values())) is None:
        raise TypeError(f"{name} is None; allowed: a tensor or a list of ints")
    return tensor
