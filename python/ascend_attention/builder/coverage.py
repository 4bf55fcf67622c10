"""The names of the vendor's API, so that a gap in the simulator does not pass for a user's typo."""

import functools
import re
from collections.abc import Iterable
from importlib import resources
from typing import NamedTuple

# How GCC and Clang word an unknown name.
_QUOTED = r"[‘'](?:\w+::)*(\w+)[’']"  # noqa: RUF001
_UNKNOWN = re.compile(
    rf"{_QUOTED} (?:was not declared|has not been declared|is not a member|does not name|in namespace .* does not name)"
    rf"|(?:no member named|no template named|no type named|undeclared identifier|unknown type name) {_QUOTED}"
    rf"|no arguments to {_QUOTED}"
)


class VendorName(NamedTuple):
    name: str  # With its class or inner namespace, if it has one.
    section: str
    chips: list[str]


@functools.cache
def vendor_names() -> list[VendorName]:
    lines = resources.files(__package__).joinpath("vendor_names.txt").read_text().splitlines()
    rows = (line.split(" | ") for line in lines if not line.startswith("#"))
    return [VendorName(name, section, chips.split()) for section, chips, names in rows for name in names.split()]


def explain(errors: Iterable[str]) -> str:
    """What to add to a compiler's errors."""
    unknown = {name for line in errors for match in _UNKNOWN.findall(line) for name in match}
    chips: dict[str, set[str]] = {}
    for each in vendor_names():
        if (name := each.name.rpartition("::")[2]) in unknown:
            chips.setdefault(name, set()).update(each.chips)
    if not chips:
        return ""
    lacking = (name if len(own) > 1 else f"{name} (on the {min(own)} only)" for name, own in sorted(chips.items()))
    return f". The vendor's API has {', '.join(lacking)}, which the simulator lacks for this chip or in this scope"
