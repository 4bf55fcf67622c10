"""Looking at transformers' own layers, and putting our `forward` in the place of theirs."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch


def stock_module(module: Any) -> Any:
    return sys.modules[type(module).__module__]


def counts_tokens(module: Any) -> bool:
    """Whether its model has the form of transformers 5.26 and later, with running counts in the place of a mask."""
    return any(hasattr(stock_module(module), name) for name in ("prepare_indexer_keys", "prepare_compression_groups"))


def require_version(oldest: str, what: str = "") -> None:
    def numbers(text: str) -> list[int]:
        return [int(each) for each in re.findall(r"\d+", text)[:3]]

    if numbers(version := sys.modules["transformers"].__version__) < numbers(oldest):
        served = f"{what} in transformers" if what else "transformers"
        raise RuntimeError(f"aa.hf cannot serve {served} {version}; allowed: {oldest} or later")


def require_parameters(module: Any, ours: Callable[..., Any]) -> None:
    """Ours must have the parameters of the module's own `forward`, in their order."""
    own, known = (
        [name for name, each in inspect.signature(function).parameters.items() if each.kind != each.VAR_KEYWORD][1:]
        for function in (type(module).forward, ours)
    )
    own = ["cache" if name == "past_key_values" else name for name in own]
    if own != known[: len(own)]:
        name, version = type(module).__name__, sys.modules["transformers"].__version__
        raise RuntimeError(f"aa.hf does not know transformers {version}, whose {name} takes {', '.join(own)}")


def require_plain_linear(module: Any, name: str) -> None:
    """For a projection that we do not call, but whose weight we use."""
    linear = getattr(module, name)
    if type(linear) is not torch.nn.Linear or linear.weight.is_meta or linear.weight.itemsize < 2:
        raise ValueError(
            f"{name} is a {type(linear).__name__} whose weight cannot be used directly; allowed in a "
            f"{type(module).__name__}: a torch.nn.Linear that is neither quantised nor offloaded"
        )


def require_no_dropout(attention: Any) -> None:
    if attention.training and attention.attention_dropout:
        raise ValueError(f"the attention dropout is {attention.attention_dropout}; allowed: 0. Call model.eval()")


def replace_forward(module: Any, forward: Callable[..., Any], **options: Any) -> Callable[[], object]:
    """Returns what undoes it."""
    own = vars(module).get("forward")
    module.forward = partial(forward, module, **options)
    return partial(setattr, module, "forward", own) if own else partial(delattr, module, "forward")
