"""The AscendC kernels on a card, for NPU tensors. Nothing here reads a tensor's data."""

import functools

import torch

from ascend_attention._backends import aclnn
from ascend_attention.runtime import interface
from ascend_attention.runtime.operator import Call, Operator

READS_ANY_PAGE_STRIDE = False


@functools.cache
def _functions(operator: Operator) -> aclnn.Functions:
    return aclnn.Functions(operator.definition)


class Plan:
    """aclnn takes its outputs ready made, so our own copy of op_host infers them."""

    def __init__(self, operator: Operator, call: Call) -> None:
        self._operator, self._packed = operator, operator.pack(call)
        interface.library().op_runtime_infer(*self._packed)

    def run(self, call: Call) -> list[torch.Tensor]:
        inputs = call.tensors[: self._operator.input_count]
        device = next(each.device for each in inputs if each is not None)
        outputs = self._packed.allocate_outputs(call, len(inputs), device)
        if not any(map(torch.Tensor.numel, outputs)):
            self._operator.check(call)  # CANN would skip the tiling, and the checks with it.
        _functions(self._operator).call(inputs, self._packed.attributes, outputs)
        return outputs


def plan(operator: Operator, call: Call) -> Plan:
    return Plan(operator, call)
