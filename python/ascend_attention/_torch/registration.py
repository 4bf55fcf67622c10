"""The one statement that declares a torch operator. docs/internals/adding_an_operator.md says what follows from it."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ascend_attention import arguments
from ascend_attention._backends import launch
from ascend_attention._torch import autocast, gradients
from ascend_attention.runtime import dtypes, package
from ascend_attention.runtime.operator import Call, Operator

Arguments = dict[str, Any]

_LIBRARY = torch.library.Library("ascend_attention", "FRAGMENT")  # type: ignore[no-untyped-call]
_TENSORS = (torch.Tensor, torch.Tensor | None)
_STRIDED = torch.strided
# By a parameter's annotation.
_COERCIONS: dict[object, Callable[[str, Any], object]] = {
    int: arguments.integer,
    float: arguments.real,
    float | None: arguments.optional_real,
    bool: arguments.flag,
    str: arguments.text,
}


def if_paged(layout: str, *caches: str) -> Callable[[Arguments], Collection[str]]:
    """For `paged`: these inputs, if the argument `layout` says that they are paged."""
    return lambda given: caches if given[layout].upper() == "PA_BSND" else ()


@functools.cache
def _code_of(name: str, dtype: torch.dtype, allowed: tuple[torch.dtype, ...]) -> int:
    return dtypes.code_of(name, arguments.out_dtype(name, dtype, allowed))


@dataclass
class TorchOperator:
    """Use `torch_operator` to make one."""

    name: str
    cann_type: str
    signature: inspect.Signature
    in_place: Sequence[str]
    paged: Callable[[Arguments], Collection[str]]
    renamed: Mapping[str, str]
    adjust: Callable[[Arguments], None] | None
    backward: gradients.Backward | None
    out_dtypes: tuple[torch.dtype, ...]

    def __post_init__(self) -> None:
        parameters = self.signature.parameters
        self._names = [self.renamed.get(name, name) for name in parameters]
        self._dtype_names = [name for name, each in parameters.items() if each.annotation is torch.dtype]

    @property
    def public_name(self) -> str:
        return self.name.partition(".")[0]

    @property
    def overload(self) -> Any:
        packet, _, overload = self.name.partition(".")
        return getattr(getattr(torch.ops.ascend_attention, packet), overload or "default")

    @functools.cached_property
    def operator(self) -> Operator:
        """Its arguments must be the OpDef's, which also has the strides of pages."""
        found = package.operator(self.cann_type)
        declared = {each.name for each in found.definition.inputs} | set(found.defaults)
        if differing := {name for name in declared ^ set(self._names) if not name.endswith("_page_stride")}:
            raise RuntimeError(
                f"{self.name} and the OpDef of {self.cann_type} differ in {', '.join(sorted(differing))}"
            )
        return found

    @functools.cached_property
    def _defaults(self) -> Arguments:
        own = {name: each.default for name, each in zip(self._names, self.signature.parameters.values(), strict=True)}
        # An output is None, unless it has the name of an input and so is written in place.
        return dict.fromkeys(each.name for each in self.operator.parameters) | self.operator.defaults | own

    @functools.cached_property
    def _in_op_def_order(self) -> Callable[[Arguments], Any]:
        return operator.itemgetter(*(each.name for each in self.operator.parameters), *self.operator.defaults)

    def by_op_def_name(self, positional: Sequence[Any], named: Mapping[str, Any]) -> Arguments:
        """The dispatcher leaves out the last arguments if they have their defaults."""
        given = self._defaults.copy()
        given.update(zip(self._names, positional, strict=False))
        for name, value in named.items():
            given[self.renamed.get(name, name)] = value
        for name in self._dtype_names:
            given[name] = _code_of(name, given[name], self.out_dtypes)
        if self.adjust is not None:
            self.adjust(given)
        return given

    def call_of(self, given: Arguments) -> Call:
        values, count = self._in_op_def_order(given), len(self.operator.parameters)
        return Call(list(values[:count]), values[count:])

    def results_of(self, outputs: Sequence[Any]) -> Any:
        """What the torch operator returns: the OpDef's outputs that are not written in place."""
        if self.in_place:
            pairs = zip(outputs, self.operator.definition.overwritten, strict=True)
            outputs = [each for each, slot in pairs if slot is None]
        return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None

    def kernel(self, *positional: Any, **named: Any) -> Any:
        """What the dispatcher calls, on every device."""
        given = self.by_op_def_name(positional, named)
        return self.results_of(launch(self.operator, self.call_of(given), lambda: self.paged(given)))


OPERATORS: dict[str, TorchOperator] = {}
_converted: set[str] = set()


def _offer_converters() -> None:
    """torchair runs an operator's fake before it looks for the converter. Importing it ourselves would patch torch."""
    # torch_npu puts a placeholder under the name torchair, so only a submodule shows that it is in use.
    if "torchair.npu_fx_compiler" not in sys.modules:
        return
    from ascend_attention._torch import converter

    for name in OPERATORS.keys() - _converted:
        converter.register(OPERATORS[name])
        _converted.add(name)


def _define(name: str, function: Callable[..., Any], in_place: Sequence[str]) -> None:
    schema = torch.library.infer_schema(function, mutates_args=in_place)
    torch.library.define(f"ascend_attention::{name}", schema, lib=_LIBRARY, tags=torch.Tag.pt2_compliant_tag)


def _caller(declared: TorchOperator, lists: Collection[str]) -> Callable[..., Any]:
    parameters, overload = declared.signature.parameters, declared.overload
    first = next(iter(parameters))
    tensors = [
        (name, each.annotation is torch.Tensor) for name, each in parameters.items() if each.annotation in _TENSORS
    ]
    coercions = _COERCIONS | {torch.dtype: functools.partial(arguments.out_dtype, allowed=declared.out_dtypes)}
    others = [
        (name, coercions[each.annotation], each.default)
        for name, each in parameters.items()
        if each.annotation not in _TENSORS
    ]
    # torch parses positional arguments several times faster.
    positional = [name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY]

    def call(**given: Any) -> Any:
        for name, is_required in tensors:
            if (value := given[name]) is None and not is_required:
                continue
            if not isinstance(value, torch.Tensor) or value.layout is not _STRIDED or value.is_nested:
                if name in lists:
                    given[name] = arguments.required_integers(name, value, **{first: given[first]})
                else:
                    arguments.require_tensors(**{name: value})
        for name, coerce, default in others:
            if (value := given[name]) is not default:
                given[name] = coerce(name, value)
        values = list(map(given.pop, positional))
        return overload(*values, **given)

    return call


def torch_operator(
    name: str,
    cann_type: str,
    *,
    lists: Collection[str] = (),
    paged: Callable[[Arguments], Collection[str]] = lambda _: (),
    in_place: Sequence[str] = (),
    autocasts: Collection[str] = (),
    renamed: Mapping[str, str] | None = None,
    adjust: Callable[[Arguments], None] | None = None,
    backward: gradients.Backward | None = None,
    out_dtypes: tuple[torch.dtype, ...] = arguments.OUT_DTYPES,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Define `torch.ops.ascend_attention.<name>` from its fake, whose signature becomes the schema.

    Each parameter is the OpDef's input or attribute of the same name. The decorated name becomes the function that the
    public one calls, with every argument by name. It checks and coerces them as their annotations say.

    Args:
        name: It may have an overload, as in `set_rows.scaled`.
        cann_type: The OpDef.
        lists: The tensors that a caller may give as lists of ints.
        paged: From the arguments to the caches whose first axis may be strided.
        in_place: The tensors that are written.
        autocasts: The tensors that autocast casts from fp32.
        renamed: The OpDef's name for a parameter, where a released schema has another.
        adjust: Changes arguments that the OpDef spells in another way. It may read no tensor's elements.
        backward: Without one, asking for a gradient is an error that says so.
        out_dtypes: What a parameter of type `torch.dtype` may be.
    """

    def declare(fake: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(fake)
        if unknown := {*lists, *in_place, *autocasts, *(renamed or ())} - set(signature.parameters):
            raise TypeError(f"{name} has no parameter {', '.join(sorted(unknown))}")
        declared = TorchOperator(
            name, cann_type, signature, in_place, paged, renamed or {}, adjust, backward, out_dtypes
        )

        def checked_fake(*positional: Any, **named: Any) -> Any:
            given = dict(zip(signature.parameters, positional, strict=False)) | named
            arguments.require_tensors(**{key: each for key, each in given.items() if isinstance(each, torch.Tensor)})
            _offer_converters()
            return fake(*positional, **named)

        _define(name, fake, in_place)
        torch.library.register_fake(f"ascend_attention::{name}", checked_fake, lib=_LIBRARY)
        implement: Any = _LIBRARY.impl
        implement(name, declared.kernel, "CompositeExplicitAutograd")
        autograd = gradients.autograd_kernel(declared.public_name, declared.overload, signature, in_place, backward)
        implement(name, autograd, "Autograd", with_keyset=True)
        for device_type, key in autocast.KEYS.items() if autocasts else ():
            implement(
                name,
                autocast.autocast_kernel(declared.overload, list(signature.parameters), autocasts, device_type),
                key,
            )
        OPERATORS[name] = declared
        return _caller(declared, lists)

    return declare


def define_wrapper(name: str, wrapper: Callable[..., Any], *, in_place: Sequence[str]) -> None:
    """Define the default overload as a function that calls another. Graphs hold what it calls.

    Define it first: torch tries overloads in that order, and lets None pass for a tensor.
    """
    _define(name, wrapper, in_place)
    _LIBRARY.impl(name, wrapper, "CompositeImplicitAutograd")  # type: ignore[no-untyped-call]
