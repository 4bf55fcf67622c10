"""A call of a host kernel whose shapes have been checked, and which can be repeated on any data of those shapes."""

import functools
import math
import struct
import threading
from collections.abc import Callable, Mapping, Sequence

import torch

from ascend_attention import cpu
from ascend_attention.runtime import interface

TensorSpec = tuple[Sequence[int], torch.dtype]

_CPU = torch.device("cpu")
# Scratch up to this size is kept for each thread, since allocating it costs more than a tiny call.
_KEPT_SCRATCH_BYTES = 1 << 20
_MOST_MODEL_ELEMENTS = 1024


class _KeptScratch(threading.local):
    address = 0

    def allocate(self) -> int:
        self._memory = torch.empty(_KEPT_SCRATCH_BYTES, dtype=torch.uint8, device=_CPU)
        self.address = self._memory.data_ptr()
        return self.address


_kept = _KeptScratch()


def _allocator(shape: Sequence[int], dtype: torch.dtype) -> Callable[[], torch.Tensor]:
    allocate = functools.partial(torch.empty, size=shape, dtype=dtype, device=_CPU)
    # `empty_like` is a quarter quicker, but its model takes memory.
    return functools.partial(torch.empty_like, allocate()) if math.prod(shape) <= _MOST_MODEL_ELEMENTS else allocate


class HostPlan:
    """It holds none of a caller's tensors, and any number of threads may run it at once."""

    def __init__(
        self, executor: interface.Executor, outputs: Mapping[int, TensorSpec], copied: Sequence[int], *, is_empty: bool
    ) -> None:
        """`outputs` are those that each run allocates, by their place among the inputs and outputs."""
        self.copied = copied
        """The inputs of which the kernel needs a dense copy."""
        self._executor = executor
        self._scratch_bytes = None if is_empty else executor.workspace_bytes
        self._allocators = [(slot, _allocator(*spec)) for slot, spec in outputs.items()]
        self._pack_addresses = struct.Struct(f"{len(executor.tensors)}P").pack
        self._run_on_host = interface.library().ascendsim_run_on_host

    def run(self, addresses: list[int]) -> list[torch.Tensor]:
        """Takes an address for each input and output, 0 where there is none yet. Gives the outputs it allocated."""
        results = []
        for slot, allocate in self._allocators:
            results.append(output := allocate())
            addresses[slot] = output.data_ptr()
        size = self._scratch_bytes
        if size is not None and size > _KEPT_SCRATCH_BYTES:
            scratch = torch.empty(size, dtype=torch.uint8, device=_CPU)
            workspace = scratch.data_ptr()
        else:
            workspace = _kept.address or _kept.allocate()
        self._run_on_host(self._executor.handle, self._pack_addresses(*addresses), workspace)
        if size is not None:
            cpu.note_scratch(size)
        return results
