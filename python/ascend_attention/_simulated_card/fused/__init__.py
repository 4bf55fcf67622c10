"""The fused operators in plain PyTorch. Each has its vendor's name, and the options of it that the card offers."""

from collections.abc import Callable
from typing import Any

from ascend_attention._simulated_card.fused import layers, memory, quantizing

DEFINITIONS: dict[str, Callable[..., Any]] = {
    name: each
    for module in (layers, memory, quantizing)
    for name, each in vars(module).items()
    if name.startswith(("npu_", "batch_"))
}
