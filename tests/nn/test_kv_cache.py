import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.record import BF16, FP16, FP32, INT8
from support.backends import EACH_KIND, ROOT, assert_same, running_on


def pieces(*lengths, dtype=FP32):
    generator = torch.Generator().manual_seed(0)
    return [(torch.randn(2, length, 3, 16, generator=generator) * 20).to(dtype) for length in lengths]


def filled(length, **options):
    cache = aa.nn.KVCache(**options)
    cache.append(*pieces(length))
    return cache


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(("given", "stored"), [(BF16, None), (FP32, FP16), (INT8, INT8)], ids=str)
def test_append_is_concatenation_and_earlier_results_stay(given, stored, backend):
    cache, rows = aa.nn.KVCache(8, dtype=stored), pieces(0, 5, 1, 2, 1, 0, 90, 1, dtype=given)
    with running_on(backend):
        results = [cache.append(each) for each in rows]
    for count, result in enumerate(results, 1):
        assert_same(result, torch.cat(rows[:count], 1).to(stored or given))
    assert (cache.length, cache.scales) == (100, None)


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("scale_dtype", [FP32, FP16], ids=str)
def test_int8_quantises_each_token_and_head(scale_dtype, backend):
    cache, rows = aa.nn.KVCache(dtype=INT8, scale_dtype=scale_dtype), pieces(5, 1, 90)
    with running_on(backend):
        for each in rows:
            cache(each)
    values, scales = aa.reference.quantize(torch.cat(rows, 1))
    assert_same(cache.values, values)
    assert_same(cache.scales, scales.to(scale_dtype))


def test_the_past_is_moved_a_constant_number_of_times_for_each_token():
    cache, moved = filled(1), 0
    (row,) = pieces(1)
    for _ in range(1500):
        before = cache.buffer
        cache.append(row)
        moved += cache.length - 1 if cache.buffer is not before else 0
    assert 0 < moved < 5 * cache.length


def test_a_capacity_that_suffices_is_kept():
    cache = filled(4, capacity=10)
    buffer = cache.buffer
    cache.append(*pieces(6))
    assert cache.buffer is buffer
    assert buffer.shape[1] == 10


def test_truncate_and_reset():
    cache = filled(5)
    cache.truncate(2)
    assert_same(cache.append(*pieces(1)), torch.cat([pieces(5)[0][:, :2], *pieces(1)], 1))
    with pytest.raises(ValueError, match=r"length is 4; allowed: 0\.\.3"):
        cache.truncate(4)
    cache.reset()
    assert cache.append(torch.ones(1, 1, 4)).shape == (1, 1, 4)


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (torch.zeros(1, 200, 3, 16), ValueError, r"allowed: \[2, tokens, 3, 16\]"),
        (torch.zeros(2, 200, 16, 3), ValueError, "rows has shape"),
        (torch.zeros(2, 200), ValueError, "rows has shape"),
        (torch.zeros(2, 200, 3, 16).double(), TypeError, "rows"),
        (torch.zeros(2, 200, 3, 16, dtype=INT8), TypeError, "rows"),
        (torch.zeros(2, 200, 3, 16, device="meta"), ValueError, "rows is on meta"),
        (None, TypeError, "rows"),
    ],
)
@pytest.mark.parametrize("dtype", [FP16, INT8], ids=str)
def test_bad_rows_change_nothing(dtype, rows, error, message):
    cache = filled(3, dtype=dtype)
    with pytest.raises(error, match=message):
        cache.append(rows)
    assert_same(cache.values, filled(3, dtype=dtype).values)


def test_it_works_across_inference_mode_and_keeps_no_graph():
    with torch.inference_mode():
        cache = filled(3)
    assert not cache.append(pieces(1)[0].requires_grad_()).requires_grad
    assert not cache.buffer.is_inference()


@pytest.mark.parametrize("dtype", [FP16, INT8], ids=str)
def test_a_state_dict_holds_the_filled_part_and_replaces_what_was_there(dtype):
    saved, loaded = filled(3, capacity=1000, dtype=dtype), filled(70, dtype=dtype)
    state = saved.state_dict()
    assert state["values"].untyped_storage().nbytes() == saved.values.nbytes
    loaded.load_state_dict(state)
    assert_same(loaded.append(*pieces(2)), saved.append(*pieces(2)))
    loaded.load_state_dict(aa.nn.KVCache().state_dict())
    assert loaded.length == 0


def test_a_stored_state_dict_loads_and_a_foreign_one_does_not():
    state, cache = torch.load(ROOT / "tests/data/caches_v1.pt")["kv_cache"], aa.nn.KVCache()
    cache.load_state_dict(state)
    assert (cache.values[0, :, 0].tolist(), cache.scales.flatten().tolist()) == ([[127, 64], [-127, 0]], [1, 2])
    with pytest.raises(TypeError, match=r"values has dtype torch\.int8; allowed: torch\.float16"):
        aa.nn.KVCache(dtype=FP16).load_state_dict(state)
    with pytest.raises(RuntimeError, match="Unexpected key"):
        cache.load_state_dict({"weight": torch.zeros(1)})
    state._metadata[""]["version"] = 2
    with pytest.raises(ValueError, match="has version 2"):
        cache.load_state_dict(state)
    assert cache.length == 2
