"""A PagedKVCache of packed rows, fp8 keys and small pages."""

import copy
import io
import pickle

import pytest
import torch

import ascend_attention as aa
from ascend_attention.nn import CacheFormat
from ascend_attention.reference.packed import pack_640, pack_656
from ascend_attention.samples.record import BF16, FP8, FP16, INT8
from support.backends import FP8_BACKENDS, assert_same, running_on

TENSORS = {
    "int8": CacheFormat((1, 576), INT8, packed=True),
    "fp8": CacheFormat((1, 576), FP8, packed=True),
    "v4": CacheFormat((1, 512), FP8, packed=True),
    "index_key": CacheFormat((1, 128), FP8),
}


def new_cache(page_size=4):
    return aa.nn.PagedKVCache(TENSORS, 8, page_size, dtype=BF16)


def rows_of(count):
    generator = torch.Generator().manual_seed(count)
    return {name: torch.randn(count, *each.shape, generator=generator).bfloat16() for name, each in TENSORS.items()}


def assert_holds(cache, request, *counts):
    rows = {name: torch.cat([rows_of(count)[name] for count in counts]) for name in TENSORS}
    expected = [pack_656(rows["int8"]), pack_656(rows["fp8"], FP8), pack_640(rows["v4"])]
    expected += aa.reference.quantize(rows["index_key"], FP8)
    for pool, wanted in zip([*(cache[name] for name in TENSORS), cache.scales("index_key")], expected, strict=True):
        assert_same(pool[cache.block_table([request])[0]].flatten(0, 1)[: sum(counts)], wanted)


@pytest.mark.parametrize("backend", FP8_BACKENDS)
@pytest.mark.parametrize("page_size", [2, 4, 8])
def test_rows_are_packed_as_they_are_written(page_size, backend):
    cache = new_cache(page_size)
    with running_on(backend):
        first, second = cache.add(**rows_of(3)), cache.add(**rows_of(5))
        cache.extend(first, **rows_of(6))
    assert_holds(cache, first, 3, 6)
    assert_holds(cache, second, 5)
    assert (cache["v4"].shape, cache.scales("v4")) == ((8, page_size, 1, 640), None)


@pytest.mark.parametrize(
    ("own", "given", "stored"), [(FP16, torch.float32, FP16), (BF16, torch.float32, BF16), (FP16, BF16, BF16)], ids=str
)
def test_the_rope_part_keeps_its_16_bits_and_fp32_takes_the_caches(own, given, stored, backend):
    cache, rows = aa.nn.PagedKVCache({"kv": TENSORS["int8"]}, 1, 2, dtype=own), rows_of(2)["int8"].to(given)
    with running_on(backend):
        cache.add(kv=rows)
    assert_same(cache["kv"][0], pack_656(rows.to(stored)))


@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_one_compiled_write_serves_other_counts(compiler):
    torch.compiler.reset()
    cache = new_cache()
    write = torch.compile(
        lambda slots, rows: cache.write(slots, **rows), backend=compiler, fullgraph=True, dynamic=True
    )
    request = cache.add()
    write(cache.reserve({request: 3}), rows_of(3))
    with torch.compiler.set_stance("fail_on_recompile"):
        write(cache.reserve({request: 6}), rows_of(6))
    assert_holds(cache, request, 3, 6)


def saved_and_loaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


def through_a_state_dict(cache):
    fresh = new_cache()
    fresh.load_state_dict(saved_and_loaded(cache.state_dict()))
    return fresh


COPIES = {
    "state dict": through_a_state_dict,
    "torch.save": lambda cache: saved_and_loaded(cache, weights_only=False),
    "pickle": lambda cache: pickle.loads(pickle.dumps(cache)),
    "deepcopy": copy.deepcopy,
    "half": lambda cache: cache.half(),
}


@pytest.mark.parametrize("way", COPIES)
def test_a_copy_goes_on_where_the_cache_stopped(way):
    cache = new_cache()
    first, second = cache.add(**rows_of(5)), cache.add(**rows_of(3))
    cache.free(first)
    copied = COPIES[way](cache)
    copied.extend(second, **rows_of(6))
    assert_holds(copied, second, 3, 6)


def test_fp8_pages_load_from_no_other_dtype_and_into_none():
    packed, plain = (aa.nn.PagedKVCache({"kv": each}, 1) for each in (TENSORS["v4"], (1, 640)))
    with pytest.raises(TypeError, match=r"kv_pages has dtype torch\.float16; allowed: torch\.float8_e4m3fn"):
        packed.load_state_dict(plain.state_dict())
    with pytest.raises(TypeError, match=r"kv_pages has dtype torch\.float8_e4m3fn; allowed: torch\.float16"):
        plain.load_state_dict(packed.state_dict())


def test_a_chip_without_fp8_refuses_before_any_tensor_is_written():
    cache = new_cache()
    with aa.simulate("ascend910b"), pytest.raises(TypeError, match="float8_e4m3fn; allowed on ascend910b"):
        cache.add(**rows_of(3))
    assert (cache.requests, cache["int8"].any()) == ([], False)


def test_rows_have_the_shape_before_packing():
    with pytest.raises(ValueError, match=r"v4 has shape \[2, 1, 640\]; allowed: \[2, 1, 512\]"):
        new_cache().write([0, 1], v4=torch.zeros(2, 1, 640))


@pytest.mark.parametrize(
    ("described", "error", "message"),
    [
        (CacheFormat((1, 656), INT8, packed=True), ValueError, r"allowed for packed rows: \(1, 576\), \(1, 512\)"),
        (CacheFormat((2, 576), INT8, packed=True), ValueError, r"the shape of kv is \(2, 576\)"),
        (CacheFormat((1, 576), packed=True), TypeError, "the dtype of the packed kv is torch.float16"),
        (CacheFormat((1, 512), INT8, packed=True), TypeError, "the dtype of the packed kv is torch.int8"),
        (CacheFormat((1, 576), INT8, FP16, packed=True), ValueError, "the scale_dtype of kv"),
    ],
)
def test_a_bad_description_is_refused(described, error, message):
    with pytest.raises(error, match=message):
        aa.nn.PagedKVCache({"kv": described}, 1)
