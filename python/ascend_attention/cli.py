"""The `ascend-attention` command. It lives outside this package, whose import needs a working torch."""

from ascend_attention_tools.entry import main

__all__ = ["main"]
