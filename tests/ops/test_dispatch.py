"""Every call goes through torch's dispatcher, so modes, the profiler and vmap see it."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import ascend_attention as aa

X = torch.tensor([[1.0, -2.0, 0.5, 127.0]])
QUANTIZE = torch.ops.ascend_attention.quantize.default


def test_modes_see_the_operator():
    seen = []

    class Dispatching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), named=None):
            seen.append(function)
            return function(*arguments, **(named or {}))

    class Calling(TorchFunctionMode):
        __torch_function__ = Dispatching.__torch_dispatch__

    for mode in (Dispatching, Calling):
        seen.clear()
        with mode():
            aa.quantize(X)
        assert QUANTIZE in seen


def test_the_profiler_sees_the_operator():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        aa.quantize(X)
    assert "ascend_attention::quantize" in [event.name for event in profile.events()]


def test_lazy_tensors_are_worked_out_first():
    assert aa.quantize(torch._neg_view(X)).values.tolist() == [[-1, 2, 0, -127]]
    assert aa.quantize(torch._efficientzerotensor(1, 4)).values.tolist() == [[0, 0, 0, 0]]


def test_vmap_maps_the_operator():
    values, _ = torch.vmap(lambda x: tuple(aa.quantize(x)))(torch.stack([X, -X]))
    assert values.tolist() == [[[1, -2, 0, 127]], [[-1, 2, 0, -127]]]
