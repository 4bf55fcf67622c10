"""Autograd for the operators: a backward pass where there is one, and a clear error where there is none."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from ascend_attention._torch import private


class Backward(NamedTuple):
    gradients: Callable[..., Mapping[str, torch.Tensor]]
    """Takes the results, their gradients, and the call's arguments by name. Gives gradients by parameter name."""
    keeps: Collection[int] = ()
    """The results that it needs. The others come as None, and the caller may change them in place."""
    statistics: str | None = None
    """A flag among the arguments, which is turned on for its sake. The results after the first depend on that flag, and
    a caller who had it off still gets them with the shape [0]."""
    constants: Collection[int] = ()
    """The results that have no gradient."""
    refuses: Callable[[Mapping[str, Any]], str | None] = lambda _: None
    """From the arguments to those of them that rule a gradient out, in words that follow "with"."""


def follow_deterministic_mode(given: dict[str, Any]) -> None:
    """For an operator's `adjust`, which runs with the kernel. So a graph that was traced earlier follows it too."""
    given["deterministic"] = given["deterministic"] or torch.are_deterministic_algorithms_enabled()


def empty_gradients(query: torch.Tensor, *others: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
    """The fake of a backward pass of attention, whose last result is delta."""
    gradients = (query.new_empty((0,) if each is None else each.shape) for each in (query, *others))
    return *gradients, query.new_empty(query.shape[:-1], dtype=torch.float32)


def _has_no_backward(name: str) -> RuntimeError:
    return RuntimeError(f"{name} has no backward pass: detach its inputs, or call it under torch.no_grad()")


# An operator, because torch.compile traces the backward pass even if nobody will run it.
@torch.library.custom_op("ascend_attention_backward::refuse", mutates_args=())
def _refuse(name: str, gradient: torch.Tensor, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    raise _has_no_backward(name)


@_refuse.register_fake
def _(name: str, gradient: torch.Tensor, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    return gradient.new_empty(shape, dtype=dtype)


class _Refusal:
    """Makes a tensor that an operator has written depend on the operator's inputs."""

    @staticmethod
    def forward(ctx: Any, written: torch.Tensor, name: str, *sources: torch.Tensor) -> torch.Tensor:
        ctx.mark_dirty(written)
        ctx.operator_name = name
        ctx.sources = [(each.shape, each.dtype) for each in (written, *sources)]
        return written

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        own, *others = (_refuse(ctx.operator_name, gradient, *source) for source in ctx.sources)
        return own, None, *others


class _NoBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, result: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
        ctx.operator_name, ctx.sources = name, [(each.shape, each.dtype) for each in sources]
        return result.clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        return None, None, *[_refuse(ctx.operator_name, gradient, *source) for source in ctx.sources]


def without_backward(name: str, result: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
    """Makes a result that was computed from detached sources refuse a backward pass."""
    needs_gradient = torch.is_grad_enabled() and any(each.requires_grad for each in sources)
    return _NoBackward.apply(name, result, *sources) if needs_gradient else result  # type: ignore[no-untyped-call]


class _LastDerivative(torch.autograd.Function):
    """Makes a gradient depend on its sources. With `once_differentiable`, torch.func would take the next to be 0."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        raise RuntimeError("trying to differentiate twice an operator of ascend-attention: it has no second derivative")


def _place_of(tensor: torch.Tensor, tensors: list[torch.Tensor]) -> int:
    if all(each is not tensor for each in tensors):
        tensors.append(tensor)
    return [each is tensor for each in tensors].index(True)


class _Differentiable:
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], backward: Backward, names: Sequence[str], *values: Any) -> Any:
        # An outer transform must still see the call, and a Function's forward has both kinds of gradient turned off.
        with torch.enable_grad(), private.set_forward_grad_enabled(True):
            results = run()
        given = dict(zip(names, values, strict=True))
        # By identity, so that a value that is the key is still so when checkpointing has unpacked it.
        tensors: list[torch.Tensor] = []
        ctx.places = {name: _place_of(each, tensors) for name, each in given.items() if isinstance(each, torch.Tensor)}
        kept = (each if index in backward.keeps else None for index, each in enumerate(_as_tuple(results)))
        ctx.save_for_backward(*tensors, *kept)
        ctx.backward_pass, ctx.tensor_count = backward.gradients, len(tensors)
        ctx.given = given | dict.fromkeys(ctx.places)
        if backward.statistics is not None and not given[backward.statistics]:
            results = (results[0], *(each.new_empty(0) for each in results[1:]))
        ctx.mark_non_differentiable(*(results[index] for index in backward.constants))
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        saved, count = ctx.saved_tensors, ctx.tensor_count
        given = ctx.given | {name: saved[place] for name, place in ctx.places.items()}
        with torch.no_grad():
            found = ctx.backward_pass(saved[count:], gradients, **given)
        if torch.is_grad_enabled():
            mark = _LastDerivative.apply
            found = {name: mark(each, *saved[:count], *gradients) for name, each in found.items()}  # type: ignore[no-untyped-call]
        return None, None, None, *map(found.get, given)


@functools.cache
def _function(passes: type) -> Any:
    """Under torch.func the dispatcher calls us once for each transform, so a Function must serve one level only."""
    return type(
        passes.__name__, (private.SingleLevelFunction,), {name: vars(passes)[name] for name in ("forward", "backward")}
    )


def _as_tuple(results: Any) -> tuple[torch.Tensor, ...]:
    return results if isinstance(results, tuple) else () if results is None else (results,)


def _has_tangent(value: object) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    return forward_ad.unpack_dual(value).tangent is not None  # type: ignore[no-untyped-call]


def autograd_kernel(
    name: str, overload: Any, signature: inspect.Signature, in_place: Sequence[str], backward: Backward | None
) -> Callable[..., Any]:
    def below_autograd(keys: Any, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
        with private.below_autograd():
            return overload.redispatch(keys & private.after_autograd_keys, *arguments, **named)

    def kernel(keys: Any, *arguments: Any, **named: Any) -> Any:
        if private.in_forward_mode() and any(map(_has_tangent, (*arguments, *named.values()))):
            raise RuntimeError(f"{name} has no forward-mode derivative: detach its inputs")
        if not (torch.is_grad_enabled() and private.any_requires_grad(*arguments, **named)):
            return overload.redispatch(keys & private.after_autograd_keys, *arguments, **named)
        with private.allow_single_level_functions():
            return recorded(keys, arguments, named)

    def recorded(keys: Any, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
        bound = signature.bind(*arguments, **named)
        bound.apply_defaults()
        given = bound.arguments
        obstacle = None if backward is None else backward.refuses(given)
        if backward is not None and obstacle is None:
            if backward.statistics is not None:
                arguments, named = (), given | {backward.statistics: True}
            return _function(_Differentiable).apply(
                lambda: below_autograd(keys, arguments, named), backward, list(given), *given.values()
            )
        refused = name if obstacle is None else f"{name} with {obstacle}"
        written = [given[each] for each in in_place if given[each] is not None]
        if any(each.requires_grad and private.base_of(each).is_leaf for each in written):
            raise _has_no_backward(name)
        sources = [each for each in given.values() if isinstance(each, torch.Tensor) and each.requires_grad]
        results = below_autograd(keys, arguments, named)
        for tensor in (*_as_tuple(results), *written):
            if tensor.is_floating_point():
                others = (each for each in sources if each is not tensor)
                _function(_Refusal).apply(tensor, refused, *others)
        return results

    return kernel
