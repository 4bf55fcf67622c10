"""Cases that take an attention operator through autograd."""

import functools
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

import ascend_attention as aa
from ascend_attention.samples import sparse_attn_sharedkv, sparse_flash_attention
from ascend_attention.samples.batches import DENSE
from ascend_attention.samples.record import FP16
from ascend_attention.samples.sparse_flash_attention import LATENT
from ascend_attention.samples.sparse_flash_attention_grad import PACKED


@dataclass(frozen=True, eq=False)
class Training:
    """Each list repeats its first pick, and the first row's is all -1."""

    case: Any
    outliers: float = 1.0  # Multiplies one channel of the keys, and divides the queries'.
    through_lse: bool = False

    @property
    def is_listed(self):
        return isinstance(self.case, sparse_flash_attention.Case)

    @property
    def operator(self):
        return aa.sparse_flash_attention if self.is_listed else aa.sparse_attn_sharedkv

    @property
    def names(self):
        listed = ("query", "key", "value", "query_rope", "key_rope", "sinks")
        return listed if self.is_listed else ("q", "ori_kv", "cmp_kv", "sinks")

    def leaves(self, dtype=None, device="cpu"):
        inputs = self.case.inputs()
        shares = "value" in inputs and inputs["value"] is inputs["key"]
        if (picks := inputs.get("sparse_indices", inputs.get("cmp_sparse_indices"))) is not None:
            picks[..., 1] = picks[..., 0]
            picks.flatten(0, -3)[0] = -1
        inputs[self.names[0]][..., 3] /= self.outliers
        inputs[self.names[1]][..., 3] *= self.outliers
        inputs = {name: each.to(device) if torch.is_tensor(each) else each for name, each in inputs.items()}
        for name in inputs.keys() & self.names:
            inputs[name] = inputs[name].to(dtype or inputs[name].dtype).requires_grad_()
        return inputs | ({"value": inputs["key"]} if shares else {})

    def gradients(self, operator=None, dtype=None, device="cpu"):
        inputs = self.leaves(dtype, device)
        out, *statistics = (operator or self.operator)(**inputs)
        generator = torch.Generator().manual_seed(5)
        loss = (out * torch.randn(out.shape, generator=generator).bfloat16().to(device)).sum()
        if self.through_lse:
            lse = statistics[0] + statistics[1].log() if self.is_listed else statistics[0]
            loss = loss + (lse * torch.randn(lse.shape, generator=generator).to(device)).sum()
        loss.backward()
        return {name: inputs[name].grad.cpu() for name in self.names if name in inputs}

    @functools.cached_property
    def expected(self):
        return self.gradients(getattr(aa.reference, self.operator.__name__), torch.float64)


def assert_near(found, expected):
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        limit = 0.003 if FP16 in (each.dtype for each in found.values()) else 0.015
        error = (found[name] - wanted).norm() / wanted.norm()
        assert error < limit, f"the gradient of {name} is off by {error:.2%}"


@contextmanager
def deterministic_mode():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


_RAGGED = [(4, 90), (0, 10), (2, 0), (5, 3), (3, 40)]
_listed = functools.partial(sparse_flash_attention.Case, sinks=True, spare_rows=1, spread=2)
_shared = functools.partial(sparse_attn_sharedkv.Case, _RAGGED, DENSE, window=(9, 0), spare_rows=1, spread=2)

TRAINING_CASES = {
    "MLA": Training(_listed(_RAGGED, width=LATENT, group=4, shared=True)),
    "MLA with values of their own": Training(_listed(_RAGGED, PACKED, width=LATENT, dtype=FP16)),
    "grouped heads": Training(_listed(_RAGGED, PACKED, key_heads=2, group=3)),
    "blocks": Training(_listed(_RAGGED, block=4, k=9, sinks=False, dtype=FP16)),
    "outlier channels": Training(_listed(_RAGGED, key_heads=2, width=64), outliers=64),
    "outlier channels in the values too": Training(_listed(_RAGGED, width=LATENT, shared=True), outliers=32),
    "a loss on the log-sum-exp": Training(_listed([(5, 60)], dtype=FP16, sinks=False), through_lse=True),
    "a window": Training(_shared(dtype=FP16)),
    "all entries": Training(_shared(ratio=4), outliers=8),
    "picked entries": Training(_shared(ratio=4, k=12)),
    "entries with a loss on the log-sum-exp": Training(_shared(ratio=4, dtype=FP16), through_lse=True),
}
