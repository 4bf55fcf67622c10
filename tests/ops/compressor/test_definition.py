"""The reference against a worked example and against transformers."""

import math

import pytest
import torch

import ascend_attention as aa
from ops.compressor.cases import Case


def test_a_worked_example():
    """The second token's gate is log 3, so the mean of 1 and 5 is 4. The last pair is turned by a right angle."""
    x, state = torch.tensor([[[1.0] * 8, [5.0] * 8]]).half(), torch.zeros(2, 2, 16)
    ape, weights = torch.tensor([[0.0] * 8, [math.log(3)] * 8]), torch.eye(8).half()
    arguments = (x, weights, 0 * weights, state, ape, torch.arange(8.0), torch.ones(1, 1, 2), torch.zeros(1, 1, 2))
    for function in (aa.reference.compressor, aa.compressor):
        state.zero_()
        entries = function(*arguments, [[1]], rope_head_dim=2, cmp_ratio=2, norm_eps=48.0)
        assert entries.tolist() == [[[0, 0.5, 1, 1.5, 2, 2.5, -3.5, 3]]]
        assert torch.equal(state[1], torch.cat([x[0], ape], 1))


@pytest.mark.parametrize(("ratio", "coff"), [(4, 2), (128, 1)])
def test_it_matches_transformers(ratio, coff):
    model = pytest.importorskip("transformers.models.deepseek_v4.modeling_deepseek_v4")
    if not hasattr(model, "compress_kv"):
        pytest.skip("needs a newer transformers")
    tokens = 3 * ratio
    inputs = Case([(0, tokens)] * 2, ratio, coff, packed=False).inputs()
    values, gates = (inputs["x"].float() @ inputs[name].float().T for name in ("wkv", "wgate"))
    counts = torch.arange(tokens + 1).expand(2, -1)
    pooled = model.compress_kv(values, gates, inputs["ape"], counts, overlap_groups=coff - 1)[0][:, :3]
    norm = model.DeepseekV4RMSNorm(pooled.shape[-1])
    norm.weight.data = inputs["norm_weight"]
    expected = model.apply_rotary_pos_emb(norm(pooled)[:, None], inputs["rope_cos"], inputs["rope_sin"])[:, 0]
    torch.testing.assert_close(aa.reference.compressor(**inputs | {"x": inputs["x"].float()}), expected)
