"""Defines torch operators. A call costs a fraction of `torch.library.custom_op`'s, which a decode step would feel."""

import inspect
from collections.abc import Callable
from typing import Any, NoReturn

import torch

_LIBRARY = torch.library.Library("ascend_attention", "FRAGMENT")  # type: ignore[no-untyped-call]


def define(name: str, launch: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """The operator has `launch`'s signature. `fake` gets every argument by name, defaults included."""
    signature = inspect.signature(launch)

    def fake_by_name(*arguments: Any, **named: Any) -> Any:
        call = signature.bind(*arguments, **named)
        call.apply_defaults()
        return fake(**call.arguments)

    def refuse_backward(*_: Any) -> NoReturn:
        raise RuntimeError(f"{name} has no backward pass: detach its inputs, or call it under torch.no_grad()")

    qualified = f"ascend_attention::{name}"
    schema = torch.library.infer_schema(launch, mutates_args=())
    torch.library.define(qualified, schema, lib=_LIBRARY, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(qualified, "default", launch, lib=_LIBRARY)
    torch.library.register_fake(qualified, fake_by_name, lib=_LIBRARY)
    torch.library.register_autograd(qualified, refuse_backward, lib=_LIBRARY)
    return getattr(torch.ops.ascend_attention, name).default
