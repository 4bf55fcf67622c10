import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.reference.sparse_bounds import sparse_bounds
from ascend_attention.samples.batches import LAYOUT_PAIRS
from ascend_attention.samples.record import BF16, FP16
from ascend_attention.samples.sparse_flash_attention import LATENT
from ascend_attention.workloads import indexer_inputs, sparse_inputs
from ops.sparse_flash_attention.cases import CASES, Case
from support.backends import LEVELS, SOCS, running_on, running_on_cores


@pytest.mark.parametrize("name", CASES)
def test_is_within_the_bounds(name, backend):
    with running_on(backend):
        CASES[name].check()


@pytest.mark.parametrize("count", [64, 300])
def test_reads_the_indexers_picks_as_they_come(count, backend):
    sizes = {"requests": 2, "rows": 3, "keys": 301, "page_size": 48}
    inputs = sparse_inputs(**sizes, heads=4, sparse_count=1)
    with running_on(backend):
        inputs["sparse_indices"], _ = aa.lightning_indexer(**indexer_inputs(**sizes, heads=4), sparse_count=count)
        assert sparse_bounds(inputs).mismatch(aa.sparse_flash_attention(**inputs)) is None


@st.composite
def random_cases(draw):
    absorbed, block = draw(st.booleans()), draw(st.sampled_from([1, 1, 1, 2, 8, 32, 128]))
    keys = st.integers(0, 70) | st.integers(0, 900)
    reach = st.just(2**63 - 1) | st.integers(0, 300)
    return Case(
        lengths=draw(st.lists(st.tuples(st.integers(0, 4), keys), min_size=1, max_size=3)),
        layouts=draw(st.sampled_from(LAYOUT_PAIRS)),
        k=draw(st.integers(1, 700 // block)),
        group=draw(st.integers(1, 8) | st.integers(1, 128)),
        key_heads=1 if absorbed else draw(st.integers(1, 3)),
        width=LATENT if absorbed else 16 * draw(st.integers(1, 16)),
        dtype=draw(st.sampled_from([BF16, FP16])),
        shared=draw(st.booleans()),
        block=block,
        page_size=max(block, 16) * draw(st.integers(1, 5)),
        spare_rows=draw(st.integers(0, 3)),
        sinks=draw(st.booleans()),
        spread=draw(st.sampled_from([3, 0.3, 30])),
        options={
            "sparse_mode": draw(st.sampled_from([3, 0])),
            "pre_tokens": draw(reach),
            "next_tokens": draw(reach),
            "return_softmax_lse": draw(st.booleans()),
        },
        seed=draw(st.integers(0, 99)),
    )


@settings(max_examples=40)
@given(random_cases(), st.sampled_from([1, 2, 3, 7]))
def test_random_cases_on_the_cpu(case, threads):
    for level in LEVELS:
        with running_on_cores(level, threads):
            case.check()


@settings(max_examples=20)
@given(random_cases(), st.sampled_from(SOCS), st.sampled_from([1, 2, 3, 7, 20]))
def test_random_cases_on_the_simulator(case, soc, cores):
    with running_on_cores(soc, cores):
        case.check()


@pytest.mark.parametrize("count", [1, 3, 20])
def test_the_same_call_gives_the_same_bits(count, backend):
    case = Case([(1, 3000), (2, 300)], k=2048, group=20, sinks=True)
    with running_on_cores(backend, count):
        first, second = (aa.sparse_flash_attention(**case.inputs()) for _ in range(2))
    assert case.bounds.mismatch(first) is None
    assert all(map(torch.equal, first, second))
