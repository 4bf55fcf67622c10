"""The tuned CPU kernels. A plan serves every call with the same shapes, dtypes, attributes, SIMD level and threads."""

import ctypes
import functools
import marshal
import math
import struct
import threading
from collections.abc import Callable, Sequence

import torch

from ascend_attention import cpu
from ascend_attention.runtime import interface
from ascend_attention.runtime.operator import Call, Operator

READS_ANY_PAGE_STRIDE = True
MOST_PLANS = 4096

_CPU = torch.device("cpu")
# Scratch up to this size is kept for each thread, since allocating it costs more than a tiny call.
_KEPT_SCRATCH_BYTES = 1 << 20
_MOST_MODEL_ELEMENTS = 1024


class _KeptScratch(threading.local):
    @functools.cached_property
    def memory(self) -> torch.Tensor:
        return torch.empty(_KEPT_SCRATCH_BYTES, dtype=torch.uint8, device=_CPU)


_kept = _KeptScratch()


def _allocator(shape: Sequence[int], dtype: torch.dtype) -> Callable[[], torch.Tensor]:
    allocate = functools.partial(torch.empty, size=shape, dtype=dtype, device=_CPU)
    # `empty_like` is a quarter quicker, but its model takes memory.
    return functools.partial(torch.empty_like, allocate()) if math.prod(shape) <= _MOST_MODEL_ELEMENTS else allocate


class Plan:
    """It holds none of a caller's tensors, and any number of threads may run it at once."""

    def __init__(self, operator: Operator, call: Call, level: str, threads: int) -> None:
        self._runtime, self._executor, size = interface.library(), ctypes.c_void_p(), ctypes.c_uint64()
        self._packed = operator.pack(call)  # The executor points into it.
        self._runtime.op_runtime_plan_on_host(*self._packed, cpu.LEVELS.index(level), threads, size, self._executor)
        self._scratch_bytes = size.value
        self._first_output = operator.input_count
        outputs = {slot: self._packed.spec(slot) for slot in range(operator.input_count, len(call.tensors))}
        self._is_empty = all(0 in shape for shape, _ in outputs.values())
        self._allocators = [(slot, _allocator(*spec)) for slot, spec in outputs.items() if call.tensors[slot] is None]
        self._pack_addresses = struct.Struct(f"{len(call.tensors)}P").pack

    def __del__(self) -> None:
        self._runtime.op_runtime_destroy(self._executor)

    def run(self, call: Call) -> list[torch.Tensor]:
        tensors = list(call.tensors)
        for slot, allocate in self._allocators:
            tensors[slot] = allocate()
        is_large = self._scratch_bytes > _KEPT_SCRATCH_BYTES and not self._is_empty
        scratch = torch.empty(self._scratch_bytes, dtype=torch.uint8, device=_CPU) if is_large else _kept.memory
        addresses = self._pack_addresses(*[0 if each is None else each.data_ptr() for each in tensors])
        self._runtime.op_runtime_run_on_host(self._executor, addresses, scratch.data_ptr())
        if not self._is_empty:
            cpu.note_scratch(self._scratch_bytes)
        return tensors[self._first_output :]


plans: dict[tuple[object, ...], Plan] = {}


def plan(operator: Operator, call: Call) -> Plan:
    level, threads = cpu.simd_level(), torch.get_num_threads()
    # As bytes, since 0.0 and -0.0 are equal keys. This version of the format has no back references.
    facts: list[object] = [operator, level, threads, marshal.dumps(tuple(call.attributes), 2)]
    for tensor in call.tensors:
        facts += (None,) if tensor is None else (tensor.shape, tensor.dtype, tensor.is_contiguous() or tensor.stride())
    if (found := plans.get(key := tuple(facts))) is None:
        if len(plans) >= MOST_PLANS:
            plans.clear()
        found = plans[key] = Plan(operator, call, level, threads)
    return found
