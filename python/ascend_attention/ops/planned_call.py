"""The way from a torch operator's tensors to a host kernel that has been planned for their shapes."""

import functools
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ascend_attention.ops import arguments
from ascend_attention.ops.call import Call, Launcher, as_results, bytes_spanned
from ascend_attention.runtime.host_plan import HostPlan

_Copy = Callable[[torch.Tensor], torch.Tensor]
_NO_SOURCE = -1


class PlannedCall:
    """Positions count the operator's tensor arguments, given or not."""

    def __init__(
        self,
        plan: HostPlan,
        sources: Sequence[int],
        copies: Sequence[tuple[int, _Copy]],
        written: Sequence[int],
        spans: Mapping[int, int],
    ) -> None:
        """`sources` has a position for each of the OpDef's inputs and outputs, and `spans` each tensor's bytes."""
        self._plan, self._copies = plan, copies
        self._in_kernel_order = operator.itemgetter(*sources)
        self.written = written
        # Two tensors may overlap if one address less the other lies between these bounds.
        self._overlaps = [
            (source, target, -spans[source], spans[target])
            for source, target in itertools.product(spans, written)
            if source not in written and spans[target]
        ]

    def reads_what_it_writes(self, addresses: Sequence[int]) -> bool:
        for source, target, low, high in self._overlaps:  # noqa: SIM110
            if low < addresses[source] - addresses[target] < high:
                return True
        return False

    def run(self, tensors: Sequence[Any], addresses: list[int]) -> Any:
        copies = []  # Alive until the kernel has run.
        for position, copy in self._copies:
            copies.append(copy(tensors[position]))
            addresses[position] = copies[-1].data_ptr()
        addresses.append(0)  # At _NO_SOURCE.
        results = self._plan.run([*self._in_kernel_order(addresses)])
        if self.written:
            torch.autograd.graph.increment_version([tensors[position] for position in self.written])
        return as_results(results)


def _narrowed(name: str, tensor: torch.Tensor) -> torch.Tensor:
    return arguments.as_int32(name, tensor).contiguous()


def plan_call(launcher: Launcher, call: Call, tensors: Sequence[torch.Tensor | None]) -> PlannedCall | None:
    """`call` was made from `tensors`, which are distinct objects. None if only `launcher.launch` can serve it."""
    positions = dict(zip(map(id, tensors), itertools.count()))
    positions[id(None)] = _NO_SOURCE
    try:
        sources = [positions[id(each)] for each in call.inputs]
    except KeyError:  # An input was derived from an argument.
        return None
    wide = launcher.wide_inputs(call.inputs)
    if (plan := launcher.plan_on_host(call, wide)) is None:
        return None
    copies: list[tuple[int, _Copy]] = [(sources[slot], torch.Tensor.contiguous) for slot in plan.copied]
    for slot in wide:
        copies.append((sources[slot], functools.partial(_narrowed, launcher.definition.inputs[slot].name)))
    outputs = [_NO_SOURCE if slot is None else sources[slot] for slot in launcher.overwritten]
    spans = {position: bytes_spanned(each) for position, each in enumerate(tensors) if each is not None}
    return PlannedCall(plan, [*sources, *outputs], copies, [each for each in outputs if each != _NO_SOURCE], spans)
