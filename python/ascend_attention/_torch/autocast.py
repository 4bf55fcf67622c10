"""Under autocast, an operator that takes only 16-bit activations casts the fp32 ones."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch

KEYS = {"cpu": "AutocastCPU", "npu": "AutocastPrivateUse1"}

_HALVES = (torch.float16, torch.bfloat16)


def autocast_kernel(overload: Any, names: Sequence[str], cast: Collection[str], device_type: str) -> Callable[..., Any]:
    """`names` are the operator's parameters, and `cast` those that may be cast."""

    def kernel(*arguments: Any, **named: Any) -> Any:
        given = dict(zip(names, arguments, strict=False)) | named
        activations = {name: given[name] for name in cast if given.get(name) is not None}
        # They must all have one dtype, so a cache or a weight that is 16-bit already decides.
        present = (getattr(each, "dtype", None) for each in (*activations.values(), *given.values()))
        dtype = next((each for each in present if each in _HALVES), torch.get_autocast_dtype(device_type))
        # By identity, since a value that is the key is read only once.
        wide = {id(each): each for each in activations.values() if each.dtype is torch.float32}
        narrow = {identity: each.to(dtype) for identity, each in wide.items()}
        given |= {name: narrow.get(id(each), each) for name, each in activations.items()}
        with torch.autocast(device_type, enabled=False):
            return overload(**given)

    return kernel
