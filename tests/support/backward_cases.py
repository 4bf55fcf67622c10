"""A case of a backward pass of attention, with its check."""

import functools

import torch

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.samples import SAMPLES, backward

_NORM_LIMITS = {torch.bfloat16: 0.006, torch.float16: 0.001}


class BackwardCase(backward.BackwardCase):
    @functools.cached_property
    def expected(self):
        with use_threads(1):
            inputs = self.inputs()
            name = "sparse_flash_attention_grad" if "query" in inputs else "sparse_attn_sharedkv_grad"
            return name, inputs, SAMPLES[name].bounds(inputs), getattr(aa.reference, name)(**inputs)

    def check(self):
        """The bounds hold for each element, but they are loose on long sums, so the norms are compared too."""
        name, inputs, bounds, exact = self.expected
        result = getattr(aa, name)(**inputs)
        mismatch = bounds.mismatch(result)
        assert mismatch is None, mismatch
        for field, actual, wanted in zip(result._fields, result, exact, strict=True):
            error, size = (actual.double() - wanted).norm(), wanted.double().norm()
            assert error <= _NORM_LIMITS[inputs["out"].dtype] * size + 1e-4, f"{field} is off by {error / size:.2%}"
