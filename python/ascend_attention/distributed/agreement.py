"""Before results are exchanged, the ranks learn whether all have succeeded, and whether all made the same call.

Only for CPU tensors. On a card this would stall the host, and no check there depends on a rank's data.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

import torch
import torch.distributed as dist

from ascend_attention.distributed.collectives import Group, gathered
from ascend_attention.distributed.shard import Shard

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_FAILED = -1  # In place of a digest.


def _may_be_on_the_cpu(given: Iterable[object], group: Group) -> bool:
    """Any one argument may be the wrong one, so all are asked. A tensor without axes is a number."""
    on_cpu = [each.is_cpu for each in given if isinstance(each, torch.Tensor) and each.dim()]
    return (any(on_cpu) or not on_cpu) and "cpu:" in dist.get_backend_config(group)


def _digests(own: int, group: Group) -> list[int]:
    return gathered(torch.tensor(own, device="cpu"), group).tolist()


def _raise_disagreement(own: dict[str, str], group: Group) -> None:
    everyones: list[Any] = [None] * dist.get_world_size(group)
    dist.all_gather_object(everyones, own, group)
    for name, first in everyones[0].items():
        for rank, facts in enumerate(everyones):
            if (other := facts.get(name)) != first:
                raise ValueError(f"{name} is {first} on rank 0 and {other} on rank {rank}; allowed: the same on all")


@contextmanager
def agreeing(function: str, given: Iterable[object], group: Group) -> Iterator[dict[str, Any]]:
    """If the block raises on one rank it raises on all, so that none waits in the next collective.

    The block fills the dict with what must be the same on every rank. `given` are the call's arguments.
    """
    Shard.of(group)  # Without a group that holds this process, there is nobody to tell.
    facts: dict[str, Any] = {"the function": function}
    if not _may_be_on_the_cpu(given, group):
        yield facts
        return
    try:
        yield facts
        texts = {name: str(each.tolist() if torch.is_tensor(each) else each) for name, each in facts.items()}
    except Exception:
        _digests(_FAILED, group)
        raise
    digests = _digests(int.from_bytes(hashlib.sha256(repr(texts).encode()).digest()[:7], "little"), group)
    if _FAILED in digests:
        raise RuntimeError(f"the call failed on rank {digests.index(_FAILED)}, whose own error names the cause")
    if len(set(digests)) > 1:
        _raise_disagreement(texts, group)


def on_every_rank(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function with an `agreeing` block, which a call that lacks an argument would never reach."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        try:
            signature.bind(*arguments, **named)
        except TypeError as error:
            group: Any = named.get("group")
            with agreeing(function.__name__, (*arguments, *named.values()), group):
                raise TypeError(f"{function.__name__}(): {error}") from None
        with torch.no_grad():
            return function(*arguments, **named)

    return call
