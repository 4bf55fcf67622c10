"""How a benchmark names the vendor's operator that does the same job as ours."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ascend_attention.bench.mirror import Mirror
from ascend_attention.samples.record import Inputs

VendorCall = Callable[[], object]


def same_arguments(peer: Any, arguments: Inputs) -> VendorCall:
    return partial(peer, **Mirror(arguments).arguments)


class Vendor(NamedTuple):
    function: str
    """Of torch_npu."""
    prepare: Callable[[Any, Inputs], VendorCall] = same_arguments
    """Takes that function and our torch operator's arguments, on the CPU."""
