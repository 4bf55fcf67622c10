"""The one way down from a torch operator: prepare the call, then let one of three backends plan and run it."""

from collections.abc import Callable, Collection
from typing import Any, Protocol

import torch

from ascend_attention import arguments
from ascend_attention._backends import cpu, npu, simulator
from ascend_attention._backends.prepare import prepare
from ascend_attention.runtime.operator import Call, Operator
from ascend_attention.simulator.run import current_run


class Plan(Protocol):
    def run(self, call: Call) -> list[torch.Tensor]:
        """Gives all of the OpDef's outputs."""


class Backend(Protocol):
    READS_ANY_PAGE_STRIDE: bool
    """Otherwise it reads strided pages only where the OpDef says IgnoreContiguous."""

    def plan(self, operator: Operator, call: Call) -> Plan:
        """Makes the checks that need no data."""


def _backend_for(operator: Operator, call: Call) -> Backend:
    for tensor in call.tensors:
        if tensor is not None and not tensor.is_cpu:
            break
    else:
        return cpu if current_run() is None else simulator
    pairs = zip(operator.parameters, call.tensors, strict=True)
    given = {parameter.name: each for parameter, each in pairs if each is not None}
    arguments.require_tensors(**given)
    if tensor.device.type != "npu":
        raise ValueError(f"{next(iter(given))} is on {tensor.device}; allowed: cpu, npu")
    return npu


def launch(operator: Operator, call: Call, paged: Callable[[], Collection[str]] = tuple) -> list[Any]:
    """Run the operator where its tensors are, and give all of the OpDef's outputs.

    `paged` names the inputs whose first axis may have any stride.
    """
    backend = _backend_for(operator, call)
    prepared = prepare(operator, call, paged, reads_any_page_stride=backend.READS_ANY_PAGE_STRIDE)
    outputs = backend.plan(operator, prepared).run(prepared)
    for slot in operator.written:
        if (target := call.tensors[slot]) is not None:
            if prepared.tensors[slot] is not target:
                target.copy_(prepared.tensors[slot])
            torch.autograd.graph.increment_version(target)
    return outputs
