"""Argument types that several commands share."""

import argparse

from ascend_attention_tools.simulate import add_soc as add_soc


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
