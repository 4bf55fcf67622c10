"""Which of the vendor's names the simulator has."""

import functools
import re
from collections.abc import Iterable
from importlib import resources

_QUOTED = re.compile(r"[‘'](?:\w+::)*(\w+)[’']")  # noqa: RUF001 (GCC quotes so)
_UNKNOWN = re.compile(
    "not declared|not been declared|not a member|no member|does not name|undeclared|unknown type|no template"
)


@functools.cache
def vendor_names() -> dict[str, list[str]]:
    """The functions and types of the vendor's reference, by its sections."""
    lines = resources.files(__package__).joinpath("vendor_names.txt").read_text().splitlines()
    return {section: names.split() for section, _, names in (line.partition(": ") for line in lines if line[0] != "#")}


def explain(errors: Iterable[str]) -> str:
    """What to add to a compiler's errors, so that a gap in the simulator does not pass for a typo."""
    known = {name.rpartition("::")[2] for names in vendor_names().values() for name in names}
    unknown = (match[1] for line in errors if _UNKNOWN.search(line) and (match := _QUOTED.search(line)))
    if lacking := sorted(known.intersection(unknown)):
        return (
            f". The vendor's API has {', '.join(lacking)}, but the simulator lacks it for this chip or in this header"
        )
    return ""
