"""Runs any operator on NPU tensors with torch's CPU kernel. The card's memory is the host's."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from ascend_attention._simulated_card import report
from ascend_attention._simulated_card.runtime import CurrentStream
from ascend_attention._torch import private

_CPU, _META = torch.device("cpu"), torch.device("meta")
_ALL_MEMORY = ctypes.c_char * (1 << 48)
_NEED_THE_DATA = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
# The parameters that may be CPU tensors on a card too. So may any tensor without axes.
_MAY_BE_ON_THE_HOST = {"indices", "lengths", "input_lengths", "target_lengths", "batch_sizes", "scalars"}
_drawing = threading.RLock()


def mapped(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {name: mapped(change, each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        changed = [mapped(change, each) for each in value]
        return changed if isinstance(value, list) else tuple(changed)
    return value


def _tensors(value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    mapped(found.append, value)
    return found


class HostViews:
    """Gives a CPU tensor over an NPU tensor's memory. Views of one storage share one, so torch sees their overlap."""

    def __init__(self) -> None:
        self._storages: dict[int, torch.UntypedStorage] = {}

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.device.type != "npu":
            return tensor
        if tensor.numel() == 0:
            return torch.empty(tensor.shape, dtype=tensor.dtype, device=_CPU)
        storage = tensor.untyped_storage()
        if (address := storage.data_ptr()) not in self._storages:
            memory = torch.frombuffer(_ALL_MEMORY.from_address(address), dtype=torch.uint8, count=storage.nbytes())
            self._storages[address] = memory.untyped_storage()
        view = torch.empty(0, dtype=tensor.dtype, device=_CPU)
        view.set_(self._storages[address], tensor.storage_offset(), tensor.shape, tensor.stride())
        view = view.conj() if tensor.is_conj() else view
        return private.negated_view(view) if tensor.is_neg() else view


def _as_meta(tensor: torch.Tensor) -> torch.Tensor:
    is_number = tensor.is_cpu and tensor.dim() == 0
    return tensor if is_number else torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=_META)


@contextmanager
def _drawing_from(generator: Any) -> Iterator[None]:
    """The card's generator seeds the CPU's, which is then put back. Not every CPU kernel takes a generator."""
    if generator.device.type != "npu":
        raise RuntimeError(f"Expected a 'npu' device type for generator but found '{generator.device.type}'")
    with _drawing:
        state, offset = torch.default_generator.get_state(), generator.get_offset()
        generator.set_offset(offset + 4)  # An offset is a multiple of 4.
        torch.default_generator.manual_seed(hash((generator.initial_seed(),)) % 2**32 + offset // 4)
        try:
            yield
        finally:
            torch.default_generator.set_state(state)


class HostOperator:
    """The kernel of one overload for NPU tensors."""

    def __init__(self, overload: Any) -> None:
        self._overload, self._name = overload, str(overload.overloadpacket)
        schema = private.schema_of(overload)
        self._names = [each.name for each in schema.arguments]
        self._outs = [each.name for each in schema.arguments if each.is_out]
        self._only_writes = not self._outs and all(each.alias_info is not None for each in schema.returns)
        self._is_copy = overload is torch.ops.aten.copy_.default
        self._is_random = torch.Tag.nondeterministic_seeded in overload.tags

    def __call__(self, *positional: Any, **named: Any) -> Any:
        given, stream = dict(zip(self._names, positional, strict=False)) | named, CurrentStream()
        if self._needs_the_host(given):
            stream.wait(self._name)
        device = given.get("device") or torch.device("npu")
        if device.type != "npu":  # As in `zeros_like(x, device="cpu")`.
            return self._overload(*mapped(HostViews(), positional), **mapped(HostViews(), named))

        view_of = HostViews()

        def on_host(tensor: torch.Tensor) -> torch.Tensor:
            # A kernel takes a number by value, so a replay must not see it change.
            return tensor.clone() if tensor.is_cpu and tensor.dim() == 0 and not self._is_copy else view_of(tensor)

        viewed, count, name = mapped(on_host, given), len(positional), report.name_for(self._name)

        def compute() -> Any:
            report.note_host_call(name)
            return self._compute(viewed, count, _CPU)

        if self._only_writes:
            stream.submit(compute)
            return positional[0] if private.schema_of(self._overload).returns else None
        results = self._compute(mapped(_as_meta, given), count, _META) if stream.is_capturing else compute()
        if self._outs:
            targets = tuple(given[each] for each in self._outs)
            for target, result in zip(_tensors(targets), _tensors(results), strict=True):
                if target.shape != result.shape:
                    target.resize_(result.shape)
            targets = targets if len(targets) > 1 else targets[0]
        else:
            targets = mapped(self._allocate, results)
        places = list(map(HostViews(), _tensors(targets)))
        ready = None if stream.is_capturing else results

        def store() -> None:
            for place, result in zip(places, _tensors(compute() if ready is None else ready), strict=True):
                place.copy_(result)

        if places or stream.is_capturing:
            stream.submit(store)
        return targets if private.schema_of(self._overload).returns else None

    def _needs_the_host(self, given: dict[str, Any]) -> bool:
        """Whether a card would make the host wait. It refuses CPU tensors where a card does."""
        if self._is_copy:
            crosses = given["self"].is_cpu or given["src"].is_cpu
            return crosses and given["self"].numel() > 0 and not given.get("non_blocking")
        on_host = [name for name, value in given.items() if any(t.is_cpu and t.dim() for t in _tensors(value))]
        if refused := set(on_host) - _MAY_BE_ON_THE_HOST:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but {min(refused)} of {self._name} is on cpu, not npu"
            )
        if on_host:
            return True
        if self._overload is torch.ops.aten.index.Tensor:
            return any(each.dtype in (torch.bool, torch.uint8) for each in _tensors(given["indices"]))
        return given.get("output_size") is None and not _NEED_THE_DATA.isdisjoint(self._overload.tags)

    def _compute(self, given: dict[str, Any], positional_count: int, device: torch.device) -> Any:
        """With `out` tensors, the results are copies of those: a view of the card's memory cannot grow."""
        given = given | {name: mapped(torch.clone, given[name]) for name in self._outs}
        if "device" in self._names:
            given["device"] = device
        generator = given.get("generator")
        if generator is not None:
            given["generator"] = None
        with ExitStack() as stack:
            if torch.is_autocast_enabled("cpu"):
                stack.enter_context(torch.autocast("cpu", enabled=False))
            if self._is_random and device is _CPU:
                npu: Any = torch.get_device_module("npu")
                stack.enter_context(_drawing_from(generator or npu.default_generators[0]))
            results = self._overload(*[given.pop(name) for name in self._names[:positional_count]], **given)
        return [given[name] for name in self._outs] if self._outs else results

    def _allocate(self, result: torch.Tensor) -> torch.Tensor:
        """A card's results are contiguous, where the CPU's follow their inputs' strides."""
        if result.layout is not torch.strided or result.is_quantized or result.is_nested:
            raise RuntimeError(f"the simulated card lacks {self._name}, whose result is not a plain tensor")
        if "memory_format" not in self._names:
            return torch.empty(result.shape, dtype=result.dtype, device="npu")
        strides = torch.empty_like(result, device=_META).stride()
        return torch.empty_strided(result.shape, strides, dtype=result.dtype, device="npu")
