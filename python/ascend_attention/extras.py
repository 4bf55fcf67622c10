"""The packages of the `models` extra, which are imported only when they are used."""

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError):
    """A package of an optional extra is not installed."""


def require(module: str) -> Any:
    """Import a module that the `models` extra installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{error}; install the models extra: pip install 'ascend-attention[models]'") from error
