"""Input past a stated limit is refused at once."""

import mmap
import resource
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

import ascend_attention as aa
from support.backends import EACH_KIND, assert_refused

MOST_KEYS = 2**22
HALF, INT8 = torch.float16, torch.int8


@contextmanager
def memory_cap(spare_bytes):
    before = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (mapped + spare_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def repeated(*shape, dtype=HALF):
    """It takes no memory until something copies it."""
    return torch.zeros((), dtype=dtype).expand(shape)


def _indexer_call(keys=MOST_KEYS, heads=64, width=256, count=8192):
    query, key = repeated(1, 2**20, heads, width), repeated(1, keys, 1, width)
    return lambda: aa.lightning_indexer(query, key, query[..., 0], sparse_count=count)


def _quant_indexer_call(keys=MOST_KEYS, heads=64, width=256, count=8192):
    query, key = repeated(1, 2**20, heads, width, dtype=INT8), repeated(1, keys, 1, width, dtype=INT8)
    weights = repeated(1, 2**20, heads)
    return lambda: aa.quant_lightning_indexer(query, key, weights, weights, repeated(1, keys, 1), sparse_count=count)


def _int8_call(keys=MOST_KEYS, heads=64, width=256):
    query, key = repeated(1, 2**20, heads, width, dtype=INT8), repeated(1, keys, 1, width, dtype=INT8)
    return lambda: aa.int8_attention(query, key, key, 1.0, 1.0, 1.0)


def _sparse_call(keys=MOST_KEYS, heads=128, width=256, count=2048, dtype=torch.int32):
    query, key = repeated(1, 2**20, heads, width), repeated(1, keys, 1, width)
    return lambda: aa.sparse_flash_attention(query, key, key, repeated(1, 2**20, 1, count, dtype=dtype), 1.0)


def _listed_int8_call():
    query, key = repeated(1, 2**20, 1, 272, dtype=INT8), repeated(1, 16, 1, 272, dtype=INT8)
    picks = repeated(1, 2**20, 1, 2048, dtype=torch.int64)
    return lambda: aa.int8_attention(query, key, key, 1.0, 1.0, 1.0, sparse_indices=picks)


def _rows_from_the_cache_call():
    cache = torch.zeros(4, 8)
    return lambda: aa.set_rows(cache, [0], cache[0].expand(2**28, 8))


def _linear_call(inputs, outputs):
    return lambda: aa.w8a8_linear(repeated(2**20, inputs, dtype=INT8), repeated(outputs, inputs, dtype=INT8), alpha=1.0)


PAST_A_LIMIT = {
    f"{call.__name__} with {name} of {value}": (call(**{name: value}), message)
    for call in (_indexer_call, _quant_indexer_call, _int8_call, _sparse_call)
    for name, value, message in [("keys", MOST_KEYS + 1, "4194305 keys"), ("width", 272, "272"), ("heads", 129, "129")]
} | {
    "k of the indexer": (_indexer_call(count=8193), "sparse_count is 8193"),
    "k of the int8 indexer": (_quant_indexer_call(count=8193), "sparse_count is 8193"),
    "k of sparse attention": (_sparse_call(count=MOST_KEYS + 1), "4194305"),
    "k of sparse attention, in int64": (_sparse_call(count=MOST_KEYS + 1, dtype=torch.int64), "4194305"),
    "width of int8 attention, with int64 indices": (_listed_int8_call(), "272"),
    "too many rows, which lie in the cache": (_rows_from_the_cache_call(), "rows has shape"),
    "inputs of a linear": (_linear_call(2**17, 2**20), "131072"),
    "outputs of a linear": (_linear_call(4096, 2**29), "536870912"),
    "width to quantise": (lambda: aa.quantize(repeated(64, 2**29)), "536870912"),
}


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_before_it_takes_memory(name, backend):
    call, message = PAST_A_LIMIT[name]
    with memory_cap(256 << 20):
        assert_refused(backend, ValueError, message, call)
