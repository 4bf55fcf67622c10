"""The table of int8_attention cases that drives every backend."""

import functools

import pytest
import torch

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.samples import int8_attention as samples
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED
from ascend_attention.samples.int8_attention import INT8_OUT, TENSORS
from ascend_attention.samples.record import BF16, FP16, FP32


class Case(samples.Case):
    @functools.cached_property
    def bounds(self):
        with use_threads(1):  # Its many small steps crawl when threads wait for each other on a busy machine.
            return attention_bounds(self.inputs())

    def check(self, attention=aa.int8_attention):
        if mismatch := self.bounds.mismatch(attention(**self.inputs())):
            pytest.fail(mismatch)


RAGGED = [(5, 1300), (0, 40), (1, 2100), (3, 0), (9, 6), (2, 513)]
SHORT = [(6, 700), (4, 33)]
STATIC = {"query_dtype": BF16, "per_token": (), "per_channel": ("key", "value")}  # As vllm-ascend's int8 cache.

CASES = {
    "one key": Case([(1, 1)], group=1),
    "one tile": Case([(16, 32)], group=1, per_token=()),
    **{f"{q} with {k}": Case(RAGGED, (q, k), spare_rows=2) for q, k in LAYOUT_PAIRS},
    **{f"causal {q} with {k}": Case(RAGGED, (q, k), key_heads=2, spare_rows=1, causal=True) for q, k in LAYOUT_PAIRS},
    **{f"groups of {group}": Case([(5, 600)], group=group, key_heads=2, causal=True) for group in (1, 3, 13, 64)},
    **{f"width {width}": Case([(19, 600), (1, 77)], width=width) for width in (16, 48, 64, 80, 128, 144, 256)},
    **{f"full blocks of width {width}": Case([(27, 6)], group=5, width=width) for width in range(144, 257, 16)},
    **{f"pages of {size}": Case([(2, 2500), (20, 47)], PAGED, page_size=size, key_heads=3) for size in (48, 128, 1024)},
    **{f"pages of {size}": Case([(2, 700), (3, 47)], PAGED, page_size=size, key_heads=2) for size in (2, 4, 8)},
    **{f"spread of {spread}": Case([(20, 1100), (1, 3000)], spread=spread) for spread in (0.3, 30)},
    **{f"only {name} scaled per token": Case(SHORT, PAGED, per_token=(name,)) for name in TENSORS},
    **{f"{dtype} out": Case(SHORT, spare_rows=1, options={"out_dtype": dtype}) for dtype in (FP16, BF16)},
    **{f"a full block of width {width}": Case([(130, 40)], group=1, width=width) for width in range(144, 257, 16)},
    **{f"two key heads of width {width}": Case([(70, 600)], key_heads=2, group=1, width=width) for width in (96, 128)},
    "int8 out": Case(SHORT, spare_rows=1, width=48, options=INT8_OUT),
    "no lse": Case(RAGGED, PAGED, spare_rows=3, options={"return_lse": False}),
    "softmax_scale": Case(SHORT, options={"softmax_scale": 0.4}),
    "negative softmax_scale": Case(SHORT, causal=True, options={"softmax_scale": -0.2}),
    "softmax_scale of 0": Case(SHORT, causal=True, mask=(FP32, "SK"), options={"softmax_scale": 0.0}),
    "block edges": Case([(2, keys) for keys in (31, 32, 63, 65, 127, 129, 511, 512, 513, 1024, 1025)], causal=True),
    "prefill from the start": Case([(600, 600)], group=1, key_heads=2, width=64, causal=True),
    "chunked prefill": Case([(150, 1200)], PAGED, group=4, width=128, page_size=128, causal=True),
    "more queries than keys": Case([(200, 45)], causal=True),
    "decode with 12 heads": Case([(1, 1500)], group=1, key_heads=12, width=64),
    "grouped decode": Case([(1, 4100), (1, 900)], PAGED, group=4, key_heads=2, width=128, page_size=128),
    "one row on every core": Case([(1, 30000)], width=16),
    "many requests": Case([(1 + i % 3, 17 * i) for i in range(70)], PAGED, width=16, causal=True),
    "key rows over 65535 elements apart": Case([(1, 20)], key_heads=257, group=1, width=256),
    **{f"{dtype} mask": Case(SHORT, key_heads=2, mask=(dtype, "BHSK")) for dtype in (torch.bool, FP32, FP16, BF16)},
    **{f"mask {axes}": Case(SHORT, mask=(FP32, axes)) for axes in ("K", "SK", "H1K", "B11K", "B1SK", "BHS1")},
    "mask narrower than the cache": Case(RAGGED, PAGED, spare_rows=2, mask=(torch.bool, "B1SK"), causal=True),
    "masked prefill": Case([(140, 650)], spare_rows=3, mask=(FP32, "SK")),
    **{f"sparse {q} with {k}": Case(RAGGED, (q, k), key_heads=2, spare_rows=1, k=100) for q, k in LAYOUT_PAIRS},
    **{f"k of {k}": Case([(2, 2500)], group=8, k=k) for k in (1, 33, 513, 2048)},
    "sparse and causal": Case([(40, 60), (3, 900)], PAGED, causal=True, k=48),
    "sparse and masked": Case(SHORT, key_heads=2, mask=(FP16, "BHSK"), k=70),
    "sparse with one scale each": Case(SHORT, width=80, per_token=(), k=600),
    **{f"global {q} with {k}": Case(RAGGED, (q, k), probs="global", spare_rows=1) for q, k in LAYOUT_PAIRS},
    **{f"static {q} with {k}": Case(RAGGED, (q, k), key_heads=2, spare_rows=1, **STATIC) for q, k in LAYOUT_PAIRS},
    **{f"static of width {width}": Case([(110, 530)], width=width, causal=True, **STATIC) for width in (16, 144, 256)},
    **{f"static groups of {group}": Case([(3, 600)], group=group, key_heads=3, **STATIC) for group in (1, 13, 64)},
    "static with the most heads and channels": Case([(3, 40)], group=64, width=256, **STATIC),
    "static decode": Case([(1, 4100), (1, 900)], PAGED, group=4, key_heads=4, width=128, page_size=128, **STATIC),
    "static and nearly one-hot": Case(SHORT, width=128, spread=30, **STATIC),
    "static, sparse and masked": Case(SHORT, key_heads=2, mask=(FP16, "BHSK"), k=70, options=INT8_OUT, **STATIC),
    **{f"{dtype} query": Case(SHORT, PAGED, causal=True, spare_rows=1, query_dtype=dtype) for dtype in (FP16, BF16)},
    **{f"{name} channels": Case(SHORT, key_heads=3, width=48, per_channel=(name,)) for name in ("key", "value")},
    "global with a 16-bit query": Case(SHORT, probs="global", query_dtype=FP16, per_channel=("key",)),
    "global causal prefill": Case([(150, 560)], probs="global", width=64, causal=True),
    "global decode": Case([(1, 9000)], probs="global", group=1, key_heads=2, spread=5),
    "global sparse": Case(SHORT, PAGED, probs="global", k=530),
    "global as in OPT": Case(SHORT, probs="global", group=1, per_token=(), mask=(FP32, "B1SK"), options=INT8_OUT),
}
