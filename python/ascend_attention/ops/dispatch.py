"""The way round torch's dispatcher and the checks of shapes, which take longer than a small operator does."""

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from ascend_attention import cpu
from ascend_attention.ops.call import Call, Launcher
from ascend_attention.ops.planned_call import PlannedCall, plan_call
from ascend_attention.simulator.run import current_run

MOST_PLANS = 512  # For each operator.
NOT_TAKEN = object()

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# Looking these up at each call would take as long as calling them.
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_has_transforms = torch._C._are_functorch_transforms_active
_is_tracing = torch._C._is_tracing
_is_profiling = torch._C._autograd._profiler_enabled


def _getter(positions: Sequence[int]) -> Callable[[Sequence[Any]], Any]:
    """Like `itemgetter`, but it gives a tuple for one position or none too."""
    if len(positions) > 1:
        return operator.itemgetter(*positions)
    return operator.itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


class DirectCalls:
    """Takes an operator's calls for which the dispatcher would only hand dense tensors to the CPU kernel.

    A call is planned once for all that the plan depends on: each tensor's shape, strides and dtype, every other
    argument, the SIMD level and the thread count. The tensors' values are checked at each call.
    """

    def __init__(self, call: Callable[..., Call], launcher: Callable[[], Launcher]) -> None:
        self._call, self._launcher = call, launcher
        parameters = list(inspect.signature(call).parameters.values())
        self._keywords = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
        self._positional_count = len(parameters) - len(self._keywords)
        self._defaults = tuple(each.default for each in parameters[: self._positional_count])
        self._keyword_defaults = {each.name: each.default for each in parameters[self._positional_count :]}

        def positions_of(*annotations: object) -> list[int]:
            return [position for position, each in enumerate(parameters) if each.annotation in annotations]

        self._tensor_positions = positions_of(torch.Tensor, torch.Tensor | None)
        self._tensors_of = _getter(self._tensor_positions)
        self._required_of = _getter(positions_of(torch.Tensor))
        self._others_of = _getter([each for each in range(len(parameters)) if each not in self._tensor_positions])
        self._reals_of = _getter(positions_of(float, float | None))
        self.plans: dict[tuple[object, ...], PlannedCall | None] = {}

    def run(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """The operator's results, or NOT_TAKEN. It takes every argument in order, and keywords only if it must."""
        if _dispatch_modes() or _has_function_mode() or _has_transforms() or _is_tracing() or _is_profiling():
            return NOT_TAKEN
        if forward_ad._current_level >= 0 or len(arguments) != self._positional_count or [*named] != self._keywords:
            return NOT_TAKEN
        values = (*arguments, *named.values()) if named else arguments
        tensors = self._tensors_of(values)
        facts = [self._others_of(values)]
        addresses = []
        wants_gradients = torch.is_grad_enabled()
        try:
            for tensor in tensors:
                if tensor is None:
                    facts.append(None)
                    addresses.append(0)
                    continue
                if (
                    type(tensor) not in _PLAIN_TYPES
                    or not tensor.is_cpu
                    or tensor.is_neg()
                    or (wants_gradients and tensor.requires_grad)
                    or (not (address := tensor.data_ptr()) and tensor.numel())
                ):
                    return NOT_TAKEN
                facts += tensor.shape, tensor.is_contiguous() or tensor.stride(), tensor.dtype
                addresses.append(address)
        except RuntimeError:  # A sparse tensor has no address, and a nested one no shape.
            return NOT_TAKEN

        if current_run() is None:
            if 0.0 in (reals := self._reals_of(values)):
                facts.append(repr(reals))  # As keys, 0.0 and -0.0 are equal.
            facts += cpu.simd_level(), torch.get_num_threads()
            plan = self.plans.get(key := tuple(facts))
            if plan is None and key not in self.plans and self._has_required(values):
                plan = self._remember(key, values)
            if plan is not None and not (plan.written and plan.reads_what_it_writes(addresses)):
                return plan.run(tensors, addresses)
        return self._launcher().launch(self._call(*arguments, **named)) if self._has_required(values) else NOT_TAKEN

    def kernel(self, *arguments: Any, **named: Any) -> Any:
        """What the dispatcher calls, for a compiled graph too. It leaves out arguments that have their defaults."""
        results = self.run(arguments + self._defaults[len(arguments) :], self._keyword_defaults | named)
        return self._launcher().launch(self._call(*arguments, **named)) if results is NOT_TAKEN else results

    def _has_required(self, values: Sequence[Any]) -> bool:
        return all(each is not None for each in self._required_of(values))

    def _remember(self, key: tuple[object, ...], given: Sequence[Any]) -> PlannedCall | None:
        # A tensor that is given twice gets an alias, since a later call with this key may give two.
        values, seen = list(given), set()
        for position in self._tensor_positions:
            if (tensor := values[position]) is not None:
                if id(tensor) in seen:
                    values[position] = tensor.detach()
                seen.add(id(tensor))
        count = self._positional_count
        call = self._call(*values[:count], **dict(zip(self._keywords, values[count:], strict=True)))
        plan = plan_call(self._launcher(), call, self._tensors_of(values))
        if len(self.plans) >= MOST_PLANS:
            self.plans.clear()
        self.plans[key] = plan
        return plan
