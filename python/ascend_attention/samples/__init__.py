"""Each operator's sample calls. The benchmarks, the profiler, the random run and the graph tests find them here.

Every operator has a module of its name in this package, and that module has a `SAMPLES`.
"""

from importlib import import_module
from typing import Any

import ascend_attention
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.samples.record import Samples

SAMPLES: dict[str, Samples] = {
    name: import_module(f"{__name__}.{name}").SAMPLES
    for name in sorted({each.public_name for each in OPERATORS.values()})
}


def call(name: str, **options: Any) -> Any:
    """Make an operator's typical call, with these of its options changed."""
    return getattr(ascend_attention, name)(**SAMPLES[name].inputs(**options))
