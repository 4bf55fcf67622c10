"""The small sample calls of every operator, for the tests that hold for all of them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import ascend_attention as aa
from ascend_attention import samples
from ascend_attention._torch.registration import OPERATORS

SMALL, LARGE = 3, 5
SAMPLES = {f"{name}/{kind}": make for name, each in samples.SAMPLES.items() for kind, make in each.small.items()}


def written_by(operator):
    return {name for each in OPERATORS.values() if each.public_name == operator for name in each.in_place}


def function_of(sample):
    return getattr(aa, sample.partition("/")[0])


def tensors_of(inputs):
    return {name: each for name, each in inputs.items() if torch.is_tensor(each)}


def as_list(results):
    return [] if results is None else [results] if torch.is_tensor(results) else list(results)


class Caller(torch.nn.Module):
    """A sample as a model, with its tensors as inputs and all else as constants."""

    def __init__(self, sample):
        super().__init__()
        inputs = SAMPLES[sample](SMALL)
        self.function = function_of(sample)
        self.constants = {name: each for name, each in inputs.items() if not torch.is_tensor(each)}

    def forward(self, tensors):
        return as_list(self.function(**tensors, **self.constants))


def start_compiling_afresh():
    torch.compiler.reset()
    # Sizes that happen to be equal would get one symbol, and a second graph when they part.
    return torch.fx.experimental._config.patch(use_duck_shape=False)


def assert_runs_as_eager(sample, size, run, device="cpu"):
    """The results have the same bits, and so have the inputs afterwards."""

    def outcome(function):
        tensors = {name: each.to(device) for name, each in tensors_of(SAMPLES[sample](size)).items()}
        return [each.cpu() for each in (*function(tensors), *tensors.values())]

    torch.testing.assert_close(outcome(run), outcome(Caller(sample)), rtol=0, atol=0, equal_nan=True)


@dataclass
class Reached:
    """The call of a torch operator that a sample leads to."""

    name: str
    arguments: tuple
    named: dict
    results: Any

    @property
    def registered(self):
        return OPERATORS[self.name]

    @property
    def given(self):
        return self.registered.by_op_def_name(self.arguments, self.named)

    @property
    def inputs(self):
        return [self.given[each.name] for each in self.definition.inputs]

    @property
    def attributes(self):
        return {each.name: self.given[each.name] for each in self.definition.attributes}

    @property
    def definition(self):
        return self.registered.operator.definition


def reach(sample, size=SMALL):
    names, found = {each.overload: name for name, each in OPERATORS.items()}, []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), named=None):
            results = function(*arguments, **(named or {}))
            if function in names:
                found.append(Reached(names[function], arguments, named or {}, results))
            return results

    inputs = SAMPLES[sample](size)
    with Recorder():
        function_of(sample)(**inputs)
    (only,) = found
    return only
