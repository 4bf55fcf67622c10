"""CPU calls of equal shapes and arguments share a plan. No call may get another's answer, or miss a check."""

import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
import torch

import ascend_attention as aa
from ascend_attention._backends import cpu
from ascend_attention.bench.harness import use_threads
from ascend_attention.workloads import attention_inputs, indexer_inputs, linear_inputs
from support.backends import EACH_KIND, LEVELS, assert_refused, assert_same
from support.operator_samples import SAMPLES, SMALL, as_list, function_of, tensors_of


@pytest.fixture(autouse=True)
def _no_plans():
    cpu.plans.clear()


def plan_count():
    return len(cpu.plans)


def unplanned(function, **inputs):
    with patch.object(cpu, "plans", {}):
        return function(**inputs)


def small_attention():
    return attention_inputs(requests=1, rows=3, keys=20, heads=2, key_heads=2, head_dim=16)


def small_indexer():
    return indexer_inputs(requests=1, rows=2, keys=32, heads=4, head_dim=32, page_size=16) | {"sparse_count": 8}


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_plan_serves_other_data(sample):
    def other_inputs():
        inputs = SAMPLES[sample](SMALL)
        for name, each in tensors_of(inputs).items():
            if name in ("query", "x", "rows", "features"):
                each.copy_(each.flip(-1))
        return inputs

    function, ours, theirs = function_of(sample), other_inputs(), other_inputs()
    function(**SAMPLES[sample](SMALL))
    before = plan_count()
    actual = [*as_list(function(**ours)), *tensors_of(ours).values()]
    expected = [*as_list(unplanned(function, **theirs)), *tensors_of(theirs).values()]
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    assert plan_count() == before > 0


def test_a_tensor_given_twice_does_not_stand_for_two():
    inputs = small_attention()
    aa.int8_attention(**inputs | {"value": inputs["key"], "value_scale": inputs["key_scale"]})
    assert_same(aa.int8_attention(**inputs), unplanned(aa.int8_attention, **inputs))
    assert plan_count() == 1


def test_strides_and_dtypes_have_their_own_plans():
    wide = torch.arange(64.0).view(8, 8)
    for x in (wide, wide.T, wide[:1].expand(8, 8), wide.half(), wide.repeat(2, 1)[::2], wide.T):
        assert_same(aa.quantize(x).values, aa.reference.quantize(x)[0])


def test_page_strides_have_their_own_plans():
    inputs = small_indexer()
    expected = aa.lightning_indexer(**inputs)[0]
    for gap in (2, 3):
        key = inputs["key"].repeat_interleave(gap, 0)[::gap]
        assert_same(aa.lightning_indexer(**inputs | {"key": key})[0], expected)


def test_the_two_zeros_are_different_arguments():
    ones = torch.ones(1, 16, dtype=torch.int8)
    signs = [aa.w8a8_linear(ones, ones, alpha=each, out_dtype=torch.float32).signbit().item() for each in (0.0, -0.0)]
    assert signs == [False, True]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_values_are_checked_at_every_call(dtype):
    inputs = small_indexer()
    table = inputs["block_table"] = inputs["block_table"].to(dtype)
    expected = aa.lightning_indexer(**inputs)[0]
    table += 2
    with pytest.raises(ValueError, match="block_table"):
        aa.lightning_indexer(**inputs)
    table -= 2
    assert_same(aa.lightning_indexer(**inputs)[0], expected)


def test_rows_that_lie_in_the_cache_are_read_first():
    cache = torch.arange(4.0)[:, None].repeat(1, 8)
    aa.set_rows(cache.clone(), torch.tensor([1, 2]), cache[:2])
    version = cache._version
    aa.set_rows(cache, torch.tensor([1, 2]), cache[:2])
    assert cache[:, 0].tolist() == [0, 0, 1, 3]
    assert cache._version > version


@pytest.mark.parametrize(
    ("cache", "rows", "slots", "expected"),
    [
        (slice(None), slice(2), [1, 2], [0, 0, 1, 3, 4, 5]),
        (slice(1, None), slice(2), [0, 1], [0, 0, 1, 3, 4, 5]),
        (slice(None, None, 2), slice(3, 5), [2, 0], [4, 1, 2, 3, 3, 5]),
    ],
    ids=["same start", "rows begin before", "last of strided pages"],
)
def test_rows_in_another_storage_of_the_same_memory_are_read_first(cache, rows, slots, expected):
    memory = torch.arange(6.0)[:, None].repeat(1, 8).numpy()
    aa.set_rows(dst=torch.from_numpy(memory[cache]), indices=slots, rows=torch.from_numpy(memory[rows]))
    assert memory[:, 0].tolist() == expected


@pytest.mark.parametrize("backend", EACH_KIND)
def test_a_freed_storage_is_refused(backend):
    inputs = linear_inputs(rows=1, in_features=16, out_features=1)
    aa.w8a8_linear(**inputs)
    inputs["weight"].untyped_storage().resize_(0)
    assert_refused(backend, ValueError, "weight has elements but no memory", lambda: aa.w8a8_linear(**inputs))


@pytest.mark.filterwarnings("ignore:Sparse CSR", "ignore:The PyTorch API of nested")
def test_a_planned_call_still_notices_what_its_tensors_are():
    x = torch.tensor([[1.0, -127.0]])
    aa.quantize(x)
    assert aa.quantize(torch._neg_view(x)).values.tolist() == [[-1, 127]]
    assert aa.quantize(torch._efficientzerotensor(1, 2)).values.tolist() == [[0, 0]]
    assert torch._from_functional_tensor(aa.quantize(torch._to_functional_tensor(x)).values).tolist() == [[1, -127]]
    assert aa.quantize(x.to("meta")).values.is_meta
    assert aa.quantize(x.clone().requires_grad_()).scale.requires_grad
    for odd in (x.to_sparse(), x.to_sparse_csr(), torch.nested.nested_tensor([x[0]])):
        with pytest.raises(TypeError, match="x is a sparse or nested tensor"):
            aa.quantize(odd)
    with pytest.raises(TypeError, match="x is of type NoneType"):
        aa.quantize(None)


def test_a_plan_from_inference_mode_gives_ordinary_tensors_outside_it():
    x = torch.ones(1, 8)
    with torch.inference_mode():
        first = aa.quantize(x)
    second = aa.quantize(-x)
    assert (first.values.is_inference(), second.values.is_inference()) == (True, False)
    assert (first.values[0, 0], second.values[0, 0]) == (127, -127)


def test_the_settings_in_force_are_followed(monkeypatch):
    def scratch():
        with aa.cpu.record_scratch() as sizes:
            aa.lightning_indexer(**inputs)
            unplanned(aa.lightning_indexer, **inputs)
        assert sizes[0] == sizes[1]
        return sizes[0]

    inputs = small_indexer()
    with use_threads(1):
        alone = scratch()
    with use_threads(2):
        assert scratch() > alone
        for level in LEVELS:
            monkeypatch.setenv("ASCEND_ATTENTION_SIMD", level)
            scratch()
    assert plan_count() == 1 + len(LEVELS)
    monkeypatch.setenv("ASCEND_ATTENTION_SIMULATE", "no such chip")
    with pytest.raises(ValueError, match="ASCEND_ATTENTION_SIMULATE"):
        aa.lightning_indexer(**inputs)


def test_plans_are_bounded_and_keep_no_tensor_alive():
    inputs = linear_inputs(rows=1, in_features=16, out_features=1)
    for number in range(cpu.MOST_PLANS + 10):
        aa.w8a8_linear(**inputs | {"alpha": 1.0 + number})
        assert 0 < plan_count() <= cpu.MOST_PLANS
    weight = weakref.ref(inputs.pop("weight"))
    assert weight() is None


def test_threads_share_a_plan_while_it_is_thrown_away():
    def work(seed, inputs, expected):
        for number in range(100):
            assert_same(aa.int8_attention(**inputs), expected)
            if number % 10 == seed:
                cpu.plans.clear()

    sizes = {"requests": 1, "rows": 8, "keys": 300, "heads": 2, "key_heads": 2, "head_dim": 16}
    cases = [attention_inputs(**sizes, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4), cases, [unplanned(aa.int8_attention, **each) for each in cases]))


def test_the_torch_operator_shares_its_plans_with_the_function():
    x = torch.ones(2, 16, dtype=torch.int8)
    assert torch.ops.ascend_attention.w8a8_linear(x, x).tolist() == [[16, 16]] * 2
    assert aa.w8a8_linear(x, x, alpha=1.0).tolist() == [[16, 16]] * 2
    assert plan_count() == 1
