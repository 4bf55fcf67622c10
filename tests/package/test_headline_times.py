"""The docs and the simulator must agree on the modelled times that the README leads with."""

import re

import pytest

import ascend_attention as aa
from ascend_attention import samples
from ascend_attention.runtime.interface import native_folder
from ascend_attention.simulator.run import OPTIONAL_CHECKS
from support.backends import ROOT

# The operator and its options; the README's row; and the performance page's row and column.
HEADLINES = {
    "indexer prefill": (
        ("lightning_indexer", {"rows": 1024, "keys": 8192, "unordered": True}),
        "prefill, 1024 rows, 8K keys",
        ("Prefill, 1024 rows, 8K keys", 2),
    ),
    "indexer decode": (
        ("lightning_indexer", {"keys": 131072, "unordered": True}),
        "decode, 1 request, 128K keys",
        ("Decode, 1 request of 128K keys", 2),
    ),
    "int8 attention": (
        ("int8_attention", {"requests": 16, "page_size": 128}),
        "decode, 16 requests of 8192 keys",
        ("Decode, 16 requests of 8192 paged keys", 4),
    ),
    "sparse attention": (
        ("sparse_flash_attention", {"requests": 16, "heads": 16}),
        "decode, 16 requests, 16 heads",
        ("Decode of 16 requests, 16 heads", 2),
    ),
}


def figure(page, row, column):
    (line,) = (line for line in page.read_text().splitlines() if line.startswith("|") and row in line.split("|")[1])
    return float(re.search(r"[\d.]+", line.split("|")[1 + column])[0])


def tolerance():
    """The model counts the compiler's basic blocks, and the docs' times are from GCC 12."""
    binary = (native_folder() / "kernels" / "set_rows-2201.so").read_bytes()
    return 0.02 if re.search(rb"GCC: \([^)]*\) 12\.", binary) and b"clang version" not in binary else 0.25


@pytest.mark.parametrize("name", HEADLINES)
def test_the_docs_give_the_simulators_time(name):
    (operator, options), in_the_readme, place = HEADLINES[name]
    with aa.simulate("Ascend910B3", skip_checks=OPTIONAL_CHECKS) as run:
        samples.call(operator, **options)
    for written in (figure(ROOT / "README.md", in_the_readme, 1), figure(ROOT / "docs/performance.md", *place)):
        assert run.launches[-1].time_us == pytest.approx(written, rel=tolerance())
