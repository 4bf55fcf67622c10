"""The layer that TinyChatEngine's outputs were recorded for, and those outputs."""

import numpy as np
import torch

import ascend_attention as aa
from support.backends import ROOT

FOLDER = ROOT / "tests/data/tinychat_opt_attention"
PROMPT = 40


def recorded(name, dtype, *shape):
    return torch.from_numpy(np.fromfile(FOLDER / f"{name}.bin", dtype)).view(shape)


def load_layer():
    return aa.nn.Int8OPTAttention.from_tinychat(FOLDER / "self_attn", num_heads=2)


def random_tokens(batch, rows, seed=0):
    return torch.randint(-128, 128, (batch, rows, 128), generator=torch.Generator().manual_seed(seed)).char()


def causal_mask(rows, past=0):
    return torch.full((1, rows, past + rows), torch.finfo(torch.float32).min).triu(past + 1)


def assert_same_but_for_rare_flips(actual, expected):
    """Where exp rounds differently a probability may move one step, which shifts its row a little."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    differing_rows = (actual != expected).any(-1)
    assert differing_rows.sum() <= differing_rows.numel() // 20
    assert (actual - expected).abs().max() <= 0.02 * expected.abs().max()
