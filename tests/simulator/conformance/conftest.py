"""Small kernels that pin the simulator to the vendor's reference, examples and measurements."""

from pathlib import Path

import pytest
import torch

import ascend_attention as aa

PROBES = [
    "widen_in_place",
    "reduce",
    "helpers",
    "int8_product",
    "float_product",
    "through_ub",
    "repeated_add",
    "stream",
    "rows_to_l1",
    "plain_loop",
    "inherit_mask",
]


@pytest.fixture(params=["ascend910b", "ascend950"])
def generation(request):
    return request.param


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """Runs a kernel of the probe operator into `out`, and returns the launch."""
    operator = aa.build_operators(Path(__file__).parent / "probe", cache=tmp_path_factory.mktemp("probe"))["Probe"]

    def run(soc, name, inputs, out, options=(), blocks=1, **settings):
        with aa.simulate(soc, auto_sync=False, **settings) as simulation:
            operator(
                *(tensor.flatten().view(torch.uint8) for tensor in inputs),
                out=out.view(-1).view(torch.uint8),
                kind=PROBES.index(name),
                blocks=blocks,
                **{f"option{index}": int(value) for index, value in enumerate(options)},
            )
        return simulation.launches[0]

    return run


@pytest.fixture
def integers():
    """Seeded whole numbers, whose sums and products are exact."""
    generator = torch.Generator().manual_seed(0)
    return lambda *shape, dtype, bound=8: torch.randint(-bound, bound, shape, generator=generator).to(dtype)
