"""Kernels for the 950's register API. They read and write rows, each the size of a register."""

from pathlib import Path

import pytest
import torch

import ascend_attention as aa

KERNELS = [
    *("loads", "stores", "by_index", "masks"),
    *("arithmetic", "real_functions", "long_arithmetic", "pairs", "casts", "merged_cast"),
    *("reductions", "shuffles", "histograms", "squeeze"),
    *("hazard", "faulty", "repeat", "free_scalars"),
]
ROW_BYTES = 256
UNTOUCHED = 0xEE


def raw(tensor):
    return tensor.contiguous().view(-1).view(torch.uint8)


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Runs a kernel, and returns its rows and the launch."""
    operator = aa.build_operators(Path(__file__).parent, cache=tmp_path_factory.mktemp("registers"))["Probe"]

    def run(name, given, rows, *options):
        out = torch.empty(rows, ROW_BYTES, dtype=torch.uint8)
        chosen = {f"option{index}": int(value) for index, value in enumerate(options)}
        with aa.simulate("ascend950", auto_sync=False) as simulation:
            operator(raw(given), out=raw(out), kind=KERNELS.index(name), blocks=1, **chosen)
        return out, simulation.launches[0]

    return run


@pytest.fixture
def expect(launch):
    """Checks a kernel's results bit for bit. Each starts a row, and what is left of its last must be untouched."""

    def check(name, given, results, *options):
        rows = {}
        for label, result in results.items():
            padded = torch.nn.functional.pad(raw(result), (0, -result.nbytes % ROW_BYTES), value=UNTOUCHED)
            rows[label] = padded.view(-1, ROW_BYTES)
        counts = [len(each) for each in rows.values()]
        out, _ = launch(name, given, sum(counts), *options)
        for (label, wanted), got in zip(rows.items(), out.split(counts), strict=True):
            assert got.tolist() == wanted.tolist(), label

    return check


@pytest.fixture
def noise():
    """Rows of seeded random bits."""
    generator = torch.Generator().manual_seed(0)
    return lambda rows, dtype: torch.randint(256, (rows, ROW_BYTES), generator=generator, dtype=torch.uint8).view(dtype)
