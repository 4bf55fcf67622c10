"""Puts the card's kernels in the place of torch_npu's."""

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ascend_attention._torch import private
from ascend_attention.nn.caches.eager import never_compiled

DEVICE, AUTOGRAD = "PrivateUse1", "AutogradPrivateUse1"

Kernel = Callable[..., Any]

_libraries: dict[str, Any] = {}


def schemas(namespace: str) -> Iterator[tuple[str, Any]]:
    """Each operator of the dispatcher, by a name such as `aten::add.Tensor`."""
    known = set(private.dispatcher_operators())
    for schema in private.all_schemas():
        name = f"{schema.name}.{schema.overload_name}".rstrip(".")
        if name.startswith(f"{namespace}::") and name in known:
            yield name, schema


def replace(name: str, key: str, make: Callable[[Any], Kernel]) -> None:
    """`make` gets the overload at the first call, since there are thousands and a program uses few."""
    namespace, _, short_name = name.partition("::")

    @functools.cache
    def made() -> Kernel:
        packet, _, overload = short_name.partition(".")
        return make(getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default"))

    def kernel(*positional: Any, **named: Any) -> Any:
        return made()(*positional, **named)

    if namespace not in _libraries:
        _libraries[namespace] = torch.library.Library(namespace, "IMPL")  # type: ignore[no-untyped-call]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        private.override_kernel(_libraries[namespace], short_name, key, never_compiled(kernel))


def lacking(overload: Any) -> Kernel:
    def refuse(*_: Any, **__: Any) -> None:
        raise RuntimeError(f"the simulated card lacks the built-in operator {overload}")

    return refuse
