"""Runs several int8 linears on one input as a single product. For a few rows, a call costs more than its arithmetic.

Their weights lie side by side in one block of memory, so no copy can go stale. Each keeps a storage of its own, so
to `torch.save` and safetensors they are unrelated tensors.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import numpy.typing as npt
import torch
from torch.nn.modules import module as hooks

from ascend_attention.nn.linear import W8A8B8O8Linear
from ascend_attention.ops.w8a8_linear import w8a8_linear

# With more rows, making each part of the output contiguous costs more than the calls.
_MOST_ROWS = 16

# By address. A block lives as long as one of its weights.
_blocks: WeakValueDictionary[int, npt.NDArray[Any]] = WeakValueDictionary()


def join_weights(linears: Sequence[W8A8B8O8Linear]) -> None:
    """Replace the weights, which have one shape and which nothing else may refer to yet."""
    weights = [each.weight for each in linears]
    if all(type(each) is torch.Tensor and each.is_cpu for each in weights):
        joined = torch.cat(weights)
        _blocks[joined.data_ptr()] = block = joined.numpy()
        rows = len(weights[0])
        for index, linear in enumerate(linears):
            linear.weight = torch.from_numpy(block[index * rows : (index + 1) * rows])


def project(linears: Sequence[W8A8B8O8Linear], x: torch.Tensor) -> Sequence[torch.Tensor]:
    """Each linear's output for x [B, S, in]."""
    may_join = not torch.compiler.is_compiling() and x.shape[0] * x.shape[1] <= _MOST_ROWS and _are_plain(linears)
    if may_join and (joined := _joined_product([each._buffers for each in linears], x)) is not None:
        return joined.chunk(len(linears), -1)
    return [each(x) for each in linears]


def _are_plain(linears: Sequence[W8A8B8O8Linear]) -> bool:
    """Whether nobody would notice that the modules are not called."""
    return not (hooks._global_forward_hooks or hooks._global_forward_pre_hooks) and all(
        type(each) is W8A8B8O8Linear and not (each._forward_hooks or each._forward_pre_hooks or "forward" in vars(each))
        for each in linears
    )


def _joined_product(parts: Sequence[dict[str, Any]], x: torch.Tensor) -> torch.Tensor | None:
    """None if a weight has been replaced or moved, or if a linear would refuse its buffers."""
    first = parts[0].get("weight")
    if type(first) is not torch.Tensor or not first.is_cpu or (block := _blocks.get(first.data_ptr())) is None:
        return None
    address, shape = first.data_ptr(), (len(block) // len(parts), block.shape[1])
    try:
        for part in parts:
            weight, bias = part["weight"], part["bias"]
            in_place = weight.data_ptr() == address and weight.shape == shape and weight.is_contiguous()
            if not (in_place and weight.dtype is bias.dtype is torch.int8 and bias.shape == shape[:1] and bias.is_cpu):
                return None
            address += shape[0] * shape[1]
        scales = [part[name].item() for name in ("a", "b") for part in parts]
        biases = b"".join([part["bias"].numpy().tobytes() for part in parts])
    except (KeyError, AttributeError):  # A buffer has become None or a parameter.
        return None
    if not math.isfinite(sum(scales)):
        return None
    alphas, scaled_biases = _by_output(biases, *scales)
    return w8a8_linear(x, torch.from_numpy(block), scaled_biases, alpha=alphas)


@functools.lru_cache(maxsize=256)
def _by_output(biases: bytes, *scales: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Each output's alpha, and its bias times beta. `scales` is the linears' alphas, then their betas."""
    alphas, betas = np.array(scales, np.float32).reshape(2, -1).repeat(2 * len(biases) // len(scales), 1)
    return torch.from_numpy(alphas), torch.from_numpy(np.frombuffer(biases, np.int8) * betas)
