"""Build this folder's operator against the simulator, and call it."""

from pathlib import Path

import torch

import ascend_attention as aa

scaled_relu = aa.build_operators(Path(__file__).parent)["ScaledRelu"]
x = torch.randn(1000, 333)
with aa.simulate("ascend910b") as run:
    y = scaled_relu(x, scale=0.5)

torch.testing.assert_close(y, x.relu() * 0.5, rtol=0, atol=0)
print(f"{scaled_relu} matches PyTorch; {run.launches[0].time_us:.1f} us modelled on {run.soc}")
