"""One module for each value of `bench --op`.

Each has `measure(settings) -> Iterator[Table]`. One that is too slow to run unasked sets `ON_REQUEST`. An operator
whose job the vendor does too names that operator in `VENDOR`.
"""

import pkgutil
from importlib import import_module

SUITES = {each.name: import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)}
