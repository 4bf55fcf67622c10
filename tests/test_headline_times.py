"""The modelled times that the README leads with are deterministic, so the docs and the simulator must agree on them."""

import re

import pytest

import ascend_attention as aa
from ascend_attention.bench.operator_calls import WORKLOADS
from ascend_attention.simulator.run import OPTIONAL_CHECKS
from backends import ROOT

# The operator and its options; the README's row; and the page, row and column that the figure stands in.
HEADLINES = {
    "indexer prefill": (
        ("lightning_indexer", {"rows": 1024, "keys": 8192}),
        "prefill, 1024 rows, 8K keys",
        ("indexer_kernel.md", "Prefill, 1024 rows, 8K keys", 2),
    ),
    "indexer decode": (
        ("lightning_indexer", {"keys": 131072}),
        "decode, 1 request, 128K keys",
        ("indexer_kernel.md", "Decode, 1 request of 128K keys", 2),
    ),
    "int8 attention": (
        ("int8_attention", {"requests": 16, "page_size": 128}),
        "decode, 16 requests of 8192 keys",
        ("kernels.md", "Decode, 16 requests of 8192 paged keys", 4),
    ),
    "sparse attention": (
        ("sparse_flash_attention", {"requests": 64, "heads": 16}),
        "decode, 64 requests, 16 heads",
        ("kernels.md", "Decode, 64 requests", 4),
    ),
}


def figure(page, row, column):
    (line,) = (line for line in page.read_text().splitlines() if line.startswith("|") and row in line.split("|")[1])
    return re.search(r"[\d.]+", line.split("|")[1 + column])[0]


@pytest.mark.parametrize("name", HEADLINES)
def test_the_docs_give_the_simulators_time(name):
    (operator, options), in_the_readme, (page, *place) = HEADLINES[name]
    with aa.simulate("Ascend910B3", skip_checks=OPTIONAL_CHECKS) as run:
        WORKLOADS[operator].call(**WORKLOADS[operator].options | options)
    for written in (figure(ROOT / "README.md", in_the_readme, 1), figure(ROOT / "docs" / page, *place)):
        assert written == f"{run.launches[-1].time_us:.{len(written.partition('.')[2])}f}"
