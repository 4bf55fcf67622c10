import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.samples.batches import LAYOUT_PAIRS
from ascend_attention.samples.int8_attention import INT8_OUT, TENSORS
from ascend_attention.samples.record import BF16, FP16, FP32
from ascend_attention.workloads import attention_inputs, indexer_inputs
from ops.int8_attention.cases import CASES, Case
from support.backends import LEVELS, SOCS, running_on, running_on_cores


@pytest.mark.parametrize("name", CASES)
def test_is_within_the_bounds(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("page_size", [None, 48])
def test_reads_the_indexers_picks_as_they_come(page_size, backend):
    sizes = {"requests": 2, "rows": 5, "keys": 702, "head_dim": 32, "page_size": page_size}
    inputs = attention_inputs(**sizes, heads=6, key_heads=1) | {"return_lse": True}
    with running_on(backend):
        for count in (64, 700):
            inputs["sparse_indices"], _ = aa.lightning_indexer(**indexer_inputs(**sizes, heads=4), sparse_count=count)
            assert attention_bounds(inputs).mismatch(aa.int8_attention(**inputs)) is None
    assert (inputs["sparse_indices"] == -1).any()


@st.composite
def random_cases(draw):
    rows = st.integers(0, 5) | st.integers(0, 40)
    keys = st.integers(0, 70) | st.integers(500, 530) | st.integers(0, 1600)
    mask = st.tuples(st.sampled_from([torch.bool, FP32, FP16, BF16]), st.sampled_from(["K", "S1", "B1SK", "BHSK"]))
    output = st.sampled_from([INT8_OUT, *({"out_dtype": dtype} for dtype in (FP32, FP16, BF16))])
    return Case(
        lengths=draw(st.lists(st.tuples(rows, keys), min_size=1, max_size=3)),
        layouts=draw(st.sampled_from(LAYOUT_PAIRS)),
        group=draw(st.integers(1, 5) | st.integers(1, 20)),
        key_heads=draw(st.integers(1, 3)),
        width=16 * draw(st.integers(1, 3) | st.integers(1, 16)),
        page_size=16 * draw(st.integers(1, 9)),
        spare_rows=draw(st.integers(0, 3)),
        causal=draw(st.booleans()),
        probs=draw(st.sampled_from(["block", "global"])),
        per_token=tuple(name for name in TENSORS if draw(st.booleans())),
        spread=draw(st.sampled_from([3, 0.3, 30])),
        mask=draw(st.none() | mask),
        k=draw(st.none() | st.integers(1, 600)),
        options=draw(output) | {"return_lse": draw(st.booleans())},
        seed=draw(st.integers(0, 99)),
        query_dtype=draw(st.sampled_from([torch.int8, FP16, BF16])),
        per_channel=tuple(name for name in TENSORS[1:] if draw(st.booleans())),
    )


@settings(max_examples=30)
@given(random_cases(), st.sampled_from(SOCS), st.sampled_from([1, 2, 3, 7, 20]))
def test_random_cases(case, soc, cores):
    for backend in [*LEVELS, soc]:
        with running_on_cores(backend, cores):
            case.check()
