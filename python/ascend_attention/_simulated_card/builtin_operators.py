"""Chooses how the card answers each of torch's own operators."""

import functools
import re
from typing import Any

import torch
from torch import Tensor

from ascend_attention._simulated_card import kernels
from ascend_attention._simulated_card.host import HostOperator
from ascend_attention._simulated_card.kernels import AUTOGRAD, DEVICE, Kernel
from ascend_attention._torch import private

_ON_THE_CPU = ("CPU", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
# Besides the views, these compute nothing: they allocate, or look at a tensor's shape and place.
_LEFT_ALONE = re.compile(
    r"aten::((new_)?empty.*|_?resize.*|set_|(as_strided|detach|squeeze|unsqueeze|t|transpose)_|_?unsafe_(view|split.*)"
    r"|_to_copy|_copy_from.*|_?pin_memory|is_(pinned|set_to|same_size)|record_stream|lift|_lazy_clone|_has_same.*"
    r"|_efficientzerotensor|_new_zeros_with_same_feature_meta|_assert_tensor_metadata|_?(sparse|nested)_.*|sym_.*)"
)


def _lstm_cell(
    from_input: Tensor, from_hidden: Tensor, cell: Tensor, bias: Tensor | None = None, other_bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    gates = from_input + from_hidden + sum(each for each in (bias, other_bias) if each is not None)
    let_in, keep, new, let_out = gates.chunk(4, -1)
    cell = keep.sigmoid() * cell + let_in.sigmoid() * new.tanh()
    return let_out.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(
    from_input: Tensor, from_hidden: Tensor, state: Tensor, bias: Tensor | None = None, other_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    ours = (from_input if bias is None else from_input + bias).chunk(3, -1)
    theirs = (from_hidden if other_bias is None else from_hidden + other_bias).chunk(3, -1)
    new = (ours[2] + (ours[0] + theirs[0]).sigmoid() * theirs[2]).tanh()
    return torch.lerp(new, state, (ours[1] + theirs[1]).sigmoid()), new


def _with_wider_result(product: Kernel) -> Kernel:
    return lambda *given, **named: product(*(each.to(given[-1]) for each in given[:-1]), **named)


# torch has these only for accelerators.
_DEFINITIONS: dict[str, Kernel] = {
    "aten::_thnn_fused_lstm_cell": _lstm_cell,
    "aten::_thnn_fused_gru_cell": _gru_cell,
    **{f"aten::{name}.dtype": _with_wider_result(getattr(torch, name)) for name in ("mm", "bmm", "addmm", "baddbmm")},
}


def _decomposed(overload: Any) -> Kernel:
    """Tracing needs the Python decompositions, which take symbolic sizes. Otherwise the CPU's own code runs."""
    native = functools.partial(private.call_kernel, overload, "CompositeImplicitAutograd")
    return lambda *given, **named: (overload.decompose if torch.compiler.is_compiling() else native)(*given, **named)


def _with_torchs_gradient(overload: Any) -> Kernel:
    return functools.partial(private.call_kernel, overload, "Autograd")


def register() -> None:
    for name, schema in kernels.schemas("aten"):
        has = functools.partial(private.has_kernel, name)
        is_view = any(each.alias_info is not None and not each.alias_info.is_write for each in schema.arguments)
        if name in _DEFINITIONS:
            for key in (DEVICE, AUTOGRAD):
                kernels.replace(name, key, lambda _, name=name: _DEFINITIONS[name])  # type: ignore[misc]
        elif has("CompositeImplicitAutograd") and not (has("Autograd") and any(map(has, _ON_THE_CPU))):
            for key in (DEVICE, AUTOGRAD) if has(DEVICE) or has(AUTOGRAD) else ():
                kernels.replace(name, key, _decomposed)
        elif not is_view and not _LEFT_ALONE.fullmatch(schema.name):
            if any(map(has, _ON_THE_CPU)):
                kernels.replace(name, DEVICE, HostOperator)
            elif has(DEVICE):
                kernels.replace(name, DEVICE, kernels.lacking)
            if has(AUTOGRAD) and has("Autograd"):  # torch_npu's gradients call its fused operators.
                kernels.replace(name, AUTOGRAD, _with_torchs_gradient)
