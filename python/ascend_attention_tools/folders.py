"""Where the compiled parts of the package are."""

import functools
from importlib.util import find_spec
from pathlib import Path


@functools.cache
def native_folder() -> Path:
    """Where the compiled libraries and the simulator's headers are. An editable install keeps them apart."""
    spec = find_spec("ascend_attention")
    for folder in (spec and spec.submodule_search_locations) or ():
        if (Path(folder) / "_native" / "libop_runtime.so").exists():
            return Path(folder) / "_native"
    raise ImportError("ascend_attention's compiled libraries are missing: install the package with pip")


def card_folder() -> Path:
    """The simulated card's stand-in for the CANN toolkit."""
    return native_folder().with_name("_card")
