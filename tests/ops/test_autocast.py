"""Autocast casts the fp32 activations that an operator would refuse, and nothing else."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.record import BF16, FP16
from support.operator_samples import SAMPLES, SMALL, as_list, function_of, tensors_of

ACTIVATIONS = ("query", "key", "value", "query_rope", "key_rope")
SIXTEEN_BIT = [each for each in SAMPLES if each.startswith(("lightning_indexer/", "sparse_flash_attention/"))]


def assert_same_bits(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def converted(inputs, dtype, names=(*ACTIVATIONS, "weights")):
    return inputs | {name: inputs[name].to(dtype) for name in names if name in inputs}


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("dtype", [BF16, FP16], ids=str)
def test_a_call_that_works_without_it_keeps_its_bits(sample, dtype):
    def outcome(enabled):
        inputs = SAMPLES[sample](SMALL)
        with torch.autocast("cpu", dtype, enabled=enabled):
            return [*as_list(function_of(sample)(**inputs)), *tensors_of(inputs).values()]

    assert_same_bits(outcome(True), outcome(False))


@pytest.mark.parametrize("sample", SIXTEEN_BIT)
@pytest.mark.parametrize("dtype", [BF16, FP16], ids=str)
def test_fp32_activations_take_its_dtype(sample, dtype):
    function, wide = function_of(sample), converted(SAMPLES[sample](SMALL), torch.float32)
    with pytest.raises(TypeError, match="query has dtype float32"):
        function(**wide)
    with torch.autocast("cpu", dtype):
        actual = function(**wide)
    assert_same_bits(actual, function(**converted(wide, dtype, ACTIVATIONS)))


@pytest.mark.parametrize("sample", SIXTEEN_BIT)
def test_a_16_bit_cache_decides_the_dtype(sample):
    function, inputs = function_of(sample), converted(SAMPLES[sample](SMALL), FP16)
    with torch.autocast("cpu", BF16):
        actual = function(**converted(inputs, torch.float32, ["query", "query_rope"]))
    assert_same_bits(actual, function(**inputs))


def test_the_indexers_weights_keep_their_precision():
    query, key = torch.ones(1, 1, 2, 16), torch.ones(1, 1, 1, 16)
    with torch.autocast("cpu", BF16):
        _, scores = aa.lightning_indexer(
            query, key, torch.tensor([[[1025.0, -1024.0]]]), sparse_count=1, return_value=True
        )
    assert (scores.dtype, scores.item()) == (BF16, 16)


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_reach_fp32_leaves(compiled):
    def loss(query, key):
        with torch.autocast("cpu", BF16):
            return aa.lightning_indexer(query, key, torch.ones(1, 1, 2), sparse_count=1, return_value=True)[1].sum()

    query, key = torch.ones(1, 1, 2, 16, requires_grad=True), torch.ones(1, 1, 1, 16, requires_grad=True)
    (torch.compile(loss, fullgraph=True, backend="aot_eager") if compiled else loss)(query, key).backward()
    assert_same_bits([query.grad, key.grad], [torch.ones_like(query), 2 * torch.ones_like(key)])
