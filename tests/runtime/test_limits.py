"""At the stated limits. Huge tensors take memory only where they are touched."""

import math
import mmap
import re

import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples.batches import PAGED
from ops.int8_attention import cases as attention_cases
from ops.lightning_indexer import cases as indexer_cases
from ops.quant_lightning_indexer.cases import QuantCase
from ops.sparse_flash_attention import cases as sparse_cases
from support.backends import EACH_KIND, LEVELS, SOCS, assert_same, running_on

MAP_NORESERVE = 0x4000
MOST_KEYS = 2**22
HALF, INT8 = torch.float16, torch.int8


def untouched_zeros(shape, dtype):
    memory = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, mmap.MAP_PRIVATE | MAP_NORESERVE)
    return torch.frombuffer(memory, dtype=dtype).view(shape)


def at_the_end_of_a_huge_cache(inputs):
    """The same call, with its pages behind 2^32 elements of the narrowest cache."""
    caches = {name: each for name, each in inputs.items() if re.match("key|value", name) and torch.is_tensor(each)}
    before = 2**32 // min(each[0].numel() for each in caches.values() if each.dim() == 4) + 1
    moved = {"block_table": inputs["block_table"].long() + before}
    for name, cache in caches.items():
        moved[name] = untouched_zeros((before + len(cache), *cache.shape[1:]), cache.dtype)
        moved[name][before:] = cache
    return inputs | moved


_indexer = indexer_cases.Case([(2, 300)], 20, PAGED, width=128)
PAGED_CASES = {
    "lightning_indexer": _indexer,
    "quant_lightning_indexer": QuantCase(_indexer),
    "int8_attention": attention_cases.Case([(2, 300)], PAGED, width=128),
    "int8_attention with picks": attention_cases.Case([(2, 300)], PAGED, width=128, k=50),
    "sparse_flash_attention": sparse_cases.Case([(2, 300)], PAGED, width=128),
    "sparse_flash_attention with MLA": sparse_cases.mla([(2, 300)], PAGED),
}


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", PAGED_CASES)
def test_a_cache_past_2_to_the_32_elements_is_read(name, backend):
    with running_on(backend):
        PAGED_CASES[name].check(lambda **inputs: getattr(aa, name.split()[0])(**at_the_end_of_a_huge_cache(inputs)))


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(("slots", "width"), [(2**25 + 8, 128), (2**32 + 8, 1)])
@pytest.mark.parametrize("dtype", [HALF, INT8], ids=str)
def test_a_cache_past_2_to_the_32_elements_is_written(dtype, slots, width, backend):
    def written(set_rows, slots):
        dst = untouched_zeros((slots, width), dtype)
        scales = untouched_zeros((slots,), HALF) if dtype == INT8 else None
        set_rows(dst, [slots - 1, 2, slots - 5], torch.arange(1.0, 1 + 3 * width).view(3, width), scales=scales)
        return [torch.cat([each[:8], each[-8:]]) for each in (dst, scales) if each is not None]

    with running_on(backend):
        for pair in zip(written(aa.set_rows, slots), written(aa.reference.set_rows, 16), strict=True):
            assert_same(*pair)


@pytest.mark.parametrize(("backend", "keys"), [(LEVELS[-1], MOST_KEYS), (SOCS[0], 2**20)])
def test_the_few_keys_that_matter_are_found_among_millions(backend, keys):
    planted, query, ones = [keys - 1, 3, keys // 2 + 1], torch.ones(1, 1, 1, 16), torch.ones(1, 1, 1)
    key = torch.zeros(1, keys, 1, 16, dtype=INT8)
    key[0, planted, 0] = torch.tensor([[100], [90], [80]], dtype=INT8)
    wide, expected = key.half(), [*planted, 0, 1, 2, 4]
    with running_on(backend):
        picks, _ = aa.lightning_indexer(query.half(), wide, ones, sparse_count=7)
        quant_picks = aa.quant_lightning_indexer(query.char(), key, ones, ones, torch.ones(1, keys, 1), sparse_count=7)
        sparse, _, _ = aa.sparse_flash_attention(query.half(), wide, wide, picks, 0.0)
        dense = aa.int8_attention(query.char(), key, key, 1.0, 1.0, 1.0)
    assert picks.flatten().tolist() == quant_picks.flatten().tolist() == expected
    torch.testing.assert_close(sparse, (query * 270 / 7).half())
    torch.testing.assert_close(dense, (query * 100).half())
