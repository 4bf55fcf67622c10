"""What happens to a form of call that our operators refuse."""

import functools
import logging
from collections.abc import Callable
from typing import Any

# Only the loggers below vLLM's own have its handlers.
log = logging.getLogger("vllm.ascend_attention")


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def ours_or_vendors(part: str, ours: Callable[[], Any], vendors: Callable[[], Any]) -> Any:
    try:
        return ours()
    except (TypeError, ValueError) as refusal:  # Our operators refuse before they launch anything.
        _warn_once(f"ascend-attention leaves a form of the {part} to vllm-ascend: {refusal}")
    return vendors()
