"""Argument types that several commands share."""

import argparse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def add_soc(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--soc", default="ascend910b", help="a chip or family to simulate (default: %(default)s)")
