"""What a serving process does to a library: threads, fork, signals and many calls."""

import ctypes
import gc
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ops.int8_attention import cases as attention_cases
from ops.lightning_indexer import cases as indexer_cases
from ops.quant_lightning_indexer.cases import QUANT_CASES
from ops.quantize.cases import QUANTIZE_CASES
from ops.set_rows.cases import SET_ROWS_CASES
from ops.sparse_flash_attention import cases as sparse_cases
from ops.uniform_causal_attention.cases import MEAN_CASES
from ops.w8a8_linear import cases as linear_cases
from support.backends import LEVELS, SOCS, running_on
from support.operator_samples import SAMPLES, SMALL, as_list, function_of

# Each is large enough to be shared among threads.
PARALLEL_CASES = {
    "lightning_indexer": indexer_cases.CASES["one row on every core"],
    "quant_lightning_indexer": QUANT_CASES["one row on every core"],
    "int8_attention": attention_cases.CASES["one row on every core"],
    "sparse_flash_attention": sparse_cases.CASES["one row on every core"],
    "w8a8_linear": linear_cases.CASES["OPT-125M prefill"],
    "quantize": QUANTIZE_CASES["many rows"],
    "set_rows": SET_ROWS_CASES["a paged latent cache, on many cores"],
    "uniform_causal_attention": MEAN_CASES["wider than a tile or a task"],
}


def bits_of(results):
    return [bytes(each.contiguous().flatten().view(torch.uint8).numpy()) for each in as_list(results)]


def sample_calls():
    return [(function_of(name), sample(SMALL)) for name, sample in SAMPLES.items()]


def test_threads_on_different_backends_keep_their_own_results_and_errors():
    def work(backend, calls):
        with running_on(backend):
            for function, inputs in calls:
                yield bits_of(function(**inputs))
                with pytest.raises(ValueError, match=f"sparse_count is -{threading.get_native_id()};"):
                    aa.lightning_indexer(*tiny, tiny[0][..., 0], sparse_count=-threading.get_native_id())

    tiny = [torch.zeros(1, 1, 1, 16).half()] * 2
    jobs = [(backend, sample_calls()) for backend in [*LEVELS, *LEVELS, SOCS[0], SOCS[-1]]]
    alone = [list(work(*job)) for job in jobs]
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert list(pool.map(lambda job: list(work(*job)), jobs)) == alone


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_does_not_wait_for_its_parents_threads():
    def run_all():
        return [as_list(getattr(aa, name)(**given)) for name, given in inputs.items()]

    inputs = {name: case.inputs() for name, case in PARALLEL_CASES.items()}
    with use_threads(1):
        expected = list(map(bits_of, run_all()))
    with use_threads(2):
        run_all()
        if (child := os.fork()) == 0:
            is_right = False
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(60)  # A hang becomes a failure.
                is_right = list(map(bits_of, run_all())) == expected
                with aa.simulate():
                    is_right &= aa.quantize(torch.ones(16)).values.tolist() == [127] * 16
            finally:
                os._exit(not is_right)
    assert os.waitpid(child, 0)[1] == 0


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "f", "g", "in_use", "i", "j")]


def held_memory():
    """Bytes that malloc has handed out, Python's objects, and mappings. Unlike the resident size, these are exact."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    info = mallinfo()
    mappings = Path("/proc/self/maps").read_text().count("\n")
    return torch.tensor([info.mapped + info.in_use, sys.getallocatedblocks(), mappings])


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.parametrize(("backend", "count"), [(LEVELS[-1], 10_000), (SOCS[0], 60)])
def test_memory_does_not_grow_with_calls_or_refusals(backend, count):
    def make_calls(count):
        for number in range(count):
            function, inputs = calls[number % len(calls)]
            with running_on(backend):
                function(**inputs)
                with pytest.raises(ValueError, match="indices holds"):
                    aa.set_rows(torch.zeros(2, 4), [number + 2], torch.zeros(4))

    calls = sample_calls()
    with use_threads(1):
        make_calls(2 * len(calls))
        before = held_memory()
        make_calls(count)
        growth = held_memory() - before
    # A leak of one smallest block for each of 10,000 calls is 320,000 bytes.
    assert (growth < torch.tensor([100_000, 1000, 20])).all(), growth
