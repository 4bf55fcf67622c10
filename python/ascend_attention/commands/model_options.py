"""The options of the commands that run a language model."""

import argparse

from ascend_attention.nn.llama.pretrained import DEFAULT_MODEL


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a Llama's folder, or its name on the hub (default: %(default)s)"
    )


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8-sig", help="of the file, such as utf-16 (default: UTF-8)")
