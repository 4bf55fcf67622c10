"""The part of CANN's Python interface that vllm-ascend imports."""

from . import rt

__all__ = ["rt"]
