"""The one way to define a torch operator. Eager calls, tracing and the torchair converter all follow from it.

    def _operator() -> Operator:
        return package.operator("AddToRows", "add_to_rows")

    def _call(cache: torch.Tensor, slots: torch.Tensor, gain: float = 1.0) -> Call:
        return Call([cache, slots], {"gain": gain}, paged=["cache"])

    def _fake(cache: torch.Tensor, **_: object) -> None: ...

    _add_to_rows = registration.define("add_to_rows", _operator, _call, _fake, in_place=["cache"])

`_call` has the torch operator's parameters and says how they become the OpDef's inputs and attributes. The converter
runs it too, on dense tensors without data, and CPU calls run it only once for equal shapes and arguments. So it may
look at shapes, strides and dtypes but at no element or other state, and it hands dense tensors on as they are. Casts,
reshapes and lists belong in the public function, where they are traced.

`_fake` gets every argument by name and gives empty results: the OpDef's outputs that are not in place, in order.
Its return annotation is the operator's: `None`, a tensor, or a tuple of so many tensors.

Every operator gets the following, and needs no code for it.

- Tensors are all on the CPU or all on one NPU. No element of an NPU tensor is read on the host.
- An int64 tensor is narrowed where the OpDef takes int32 and not int64.
- If only the first axis of a tensor in `paged` is strided, it is not copied, and its stride goes into the attribute
  `<input>_page_stride`. The OpDef declares the input IgnoreContiguous and gives that attribute the default -1, dense.
- An OpDef output named like an input is in place. `in_place` lists the parameters that become such inputs. They are
  written whatever their strides, and their version counters advance. They are no result of the torch operator.
  They cannot be optional: CANN's generator then writes C++ that does not compile, and torchair fails on None. Let an
  empty tensor stand for none, and give the default overload to `define_wrapper`.
- Without a `backward`, asking for a gradient is an error that says so.

An attribute is a constant of a GE graph. A number that changes with every call is better given as a tensor.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ascend_attention.ops import dispatch, gradients
from ascend_attention.ops.arguments import require_tensors
from ascend_attention.ops.call import Call, Launcher
from ascend_attention.runtime.operator import Operator

__all__ = ["OPERATORS", "Call", "TorchOperator", "define", "define_wrapper"]

_LIBRARY = torch.library.Library("ascend_attention", "FRAGMENT")  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class TorchOperator:
    overload: Any
    operator: Callable[[], Operator]
    call: Callable[..., Call]
    in_place: Sequence[str]
    has_backward: bool
    direct: dispatch.DirectCalls


OPERATORS: dict[str, TorchOperator] = {}
_converted: set[str] = set()


def _offer_converters() -> None:
    """torchair runs an operator's fake before it looks for the converter. Importing it ourselves would patch torch."""
    # torch_npu puts a placeholder under the name torchair, so only a submodule shows that it is in use.
    if "torchair.npu_fx_compiler" not in sys.modules:
        return
    from ascend_attention.graph import converter

    for name in OPERATORS.keys() - _converted:
        each = OPERATORS[name]
        converter.register(each.overload, each.operator().definition, each.call)
        _converted.add(name)


def _schema(call: Callable[..., Call], fake: Callable[..., Any], in_place: Sequence[str]) -> str:
    def prototype() -> None: ...

    results = inspect.signature(fake).return_annotation
    prototype.__signature__ = inspect.signature(call).replace(return_annotation=results)  # type: ignore[attr-defined]
    return torch.library.infer_schema(prototype, mutates_args=in_place)


def define(
    name: str,
    operator: Callable[[], Operator],
    call: Callable[..., Call],
    fake: Callable[..., Any],
    *,
    in_place: Sequence[str] = (),
    backward: gradients.Backward | None = None,
) -> Any:
    """Define `torch.ops.ascend_attention.<name>`. The name may have an overload: `set_rows.scaled`.

    Returns a function for the public one to call. It checks the tensors' types and devices, and takes the other
    arguments as checked. Given all of them, in order, it costs a fraction of a call to a `torch.library.custom_op`.
    """
    signature = inspect.signature(call)
    packet, _, overload_name = name.partition(".")
    launcher = functools.cache(lambda: Launcher(operator()))
    direct = dispatch.DirectCalls(call, launcher)

    def fake_by_name(*arguments: Any, **named: Any) -> Any:
        _offer_converters()
        bound = signature.bind(*arguments, **named)
        bound.apply_defaults()
        return fake(**bound.arguments)

    qualified = f"ascend_attention::{name}"
    torch.library.define(qualified, _schema(call, fake, in_place), lib=_LIBRARY, tags=torch.Tag.pt2_compliant_tag)
    overload = getattr(getattr(torch.ops.ascend_attention, packet), overload_name or "default")
    _LIBRARY.impl(name, direct.kernel, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
    torch.library.register_fake(qualified, fake_by_name, lib=_LIBRARY)
    kernel = gradients.autograd_kernel(packet, overload, signature, in_place, backward)
    _LIBRARY.impl(name, kernel, "Autograd", with_keyset=True)  # type: ignore[no-untyped-call]
    OPERATORS[name] = TorchOperator(overload, operator, call, in_place, backward is not None, direct)

    names = list(signature.parameters)
    required = [each for each in names if signature.parameters[each].annotation is torch.Tensor]
    tensors = [each for each in names if signature.parameters[each].annotation in (torch.Tensor, torch.Tensor | None)]

    def run(*arguments: Any, **named: Any) -> Any:
        if not torch.compiler.is_compiling() and (results := direct.run(arguments, named)) is not dispatch.NOT_TAKEN:
            return results
        given = dict(zip(names, arguments, strict=False)) | named
        require_tensors(**{each: given[each] for each in tensors if each in required or given.get(each) is not None})
        return overload(*arguments, **named)

    return run


def define_wrapper(name: str, wrapper: Callable[..., Any], *, in_place: Sequence[str]) -> None:
    """Define the default overload as a function that calls another. Graphs hold what it calls.

    Define it first: torch tries overloads in that order, and lets None pass for a tensor.
    """
    schema = torch.library.infer_schema(wrapper, mutates_args=in_place)
    torch.library.define(f"ascend_attention::{name}", schema, lib=_LIBRARY, tags=torch.Tag.pt2_compliant_tag)
    _LIBRARY.impl(name, wrapper, "CompositeImplicitAutograd")  # type: ignore[no-untyped-call]
