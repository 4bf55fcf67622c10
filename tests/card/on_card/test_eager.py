"""Eager calls on NPU tensors. The tables of cases check the results; these check the way there."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch_npu

import ascend_attention as aa
from ascend_attention._backends import aclnn
from ascend_attention.bench.mirror import Mirror
from ascend_attention.picks import expand_picks
from ascend_attention.runtime import package
from ascend_attention.samples.batches import PAGED
from ascend_attention.workloads import attention_inputs
from ascend_attention_tools import packages
from ops.lightning_indexer.cases import Case
from support.backends import assert_same, running_on
from support.variations import offset, strided

CASE = Case([(2, 300), (1, 70)], 40, PAGED)


def on_card(inputs):
    return Mirror(inputs).arguments


def peak_bytes(call):
    """Of torch's allocator, beyond what it held before."""
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    call()
    return torch.npu.max_memory_allocated() - before


@pytest.mark.skipif(os.environ.get("TASK_QUEUE_ENABLE") == "0", reason="needs TASK_QUEUE_ENABLE=1")
def test_a_launch_keeps_its_place_in_the_task_queue():
    x, slow = torch.zeros(4, 32, device="npu"), torch.zeros(1024, 512, device="npu")
    scales = []
    for step in range(1, 11):
        slow.t().contiguous()
        x.fill_(127.0 * step)
        scales.append(aa.quantize(x)[1])
        x.zero_()
    assert [scale.cpu().tolist() for scale in scales] == [[step] * 4 for step in range(1, 11)]


def test_picks_are_expanded_on_the_card():
    pools, positions = torch.tensor([[[1, 0]], [[0, -1]]], dtype=torch.int32), torch.tensor([6, 2])
    assert_same(expand_picks(pools.npu(), positions.npu(), 3).cpu(), expand_picks(pools, positions, 3))


def test_a_call_from_another_thread_and_stream():
    def work():
        with torch.npu.stream(torch.npu.Stream()):
            return aa.lightning_indexer(**on_card(CASE.inputs()))[0].cpu()

    with ThreadPoolExecutor(2) as pool:
        for result in [pool.submit(work) for _ in range(2)]:
            assert_same(result.result(), CASE.expected[0])


def test_the_workspace_comes_from_torchs_allocator():
    with aa.simulate(torch.npu.get_device_name()) as run:
        aa.lightning_indexer(**CASE.inputs())
    inputs = on_card(CASE.inputs())
    assert peak_bytes(lambda: aa.lightning_indexer(**inputs)) >= run.launches[0].workspace_bytes > 100_000


def test_tiling_follows_a_streams_limit_on_cores():
    inputs = on_card(Case([(64, 600)], 8, width=16).inputs())
    calls = [lambda: aa.lightning_indexer(**inputs)[0], lambda: torch_npu.npu_lightning_indexer(**inputs)[0]]
    limited = torch.npu.Stream()
    limited.wait_stream(torch.npu.current_stream())
    with_all_cores, expected = peak_bytes(calls[0]), calls[0]().cpu()
    torch.npu.set_stream_limit(limited, cube_num=2, vector_num=4)
    try:
        for call in calls * 2:
            with torch.npu.stream(limited):
                assert peak_bytes(calls[0]) < with_all_cores
                assert_same(calls[0]().cpu(), expected)
            assert peak_bytes(call) >= with_all_cores
    finally:
        torch.npu.reset_stream_limit(limited)


@pytest.mark.parametrize("return_values", [False, True])
def test_a_c_caller_may_leave_out_values_that_it_does_not_ask_for(return_values):
    case = Case([(2, 300)], 40)
    inputs = on_card(case.inputs())
    indices = torch.empty(case.expected[0].shape, dtype=torch.int32, device="npu")
    tensors = [aclnn._create_tensor("", each) for each in (inputs["query"], inputs["key"], inputs["weights"], indices)]
    library = ctypes.CDLL(str(packages.find_package("LightningIndexer") / packages.API_LIBRARY))
    plan, launch = library.aclnnLightningIndexerGetWorkspaceSize, library.aclnnLightningIndexer
    plan.argtypes = aclnn.parameter_types(package.library().definitions["LightningIndexer"])
    launch.argtypes = [ctypes.c_void_p, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_void_p]
    size, executor = ctypes.c_uint64(), ctypes.c_void_p()
    attributes = (b"BSND", b"BSND", 40, 3, 2**63 - 1, 2**63 - 1, return_values)
    status = plan(*tensors[:3], None, None, None, *attributes, tensors[3], None, size, executor)
    assert (status != 0) == return_values
    if not return_values:
        workspace = torch.empty(size.value, dtype=torch.uint8, device="npu")
        assert launch(workspace.data_ptr(), size, executor, torch.npu.current_stream().npu_stream) == 0
        assert_same(indices.cpu(), case.expected[0])


@pytest.mark.parametrize("form", [torch.Tensor.tolist, lambda table: table.long().npu()], ids=["lists", "int64"])
def test_other_forms_of_lengths_and_page_tables(form):
    inputs = CASE.inputs()
    integers = {name: form(inputs[name]) for name in inputs if name.startswith(("actual", "block"))}
    assert_same(aa.lightning_indexer(**on_card(inputs) | integers)[0].cpu(), CASE.expected[0])


@pytest.mark.parametrize("vary", [offset, lambda x: strided(x, 0), lambda x: strided(x, x.dim() - 1)])
def test_views(vary):
    inputs = {name: vary(value) if torch.is_tensor(value) else value for name, value in CASE.inputs().items()}
    assert_same(aa.lightning_indexer(**on_card(inputs))[0].cpu(), CASE.expected[0])


def test_a_cache_with_strided_pages_is_not_copied():
    inputs = attention_inputs(requests=1, rows=1, keys=1024, heads=2, key_heads=2, head_dim=64, page_size=128)
    dense = on_card(inputs)
    sparse = on_card(inputs | {name: strided(inputs[name], 0) for name in ("key", "value", "key_scale")})
    assert_same(aa.int8_attention(**sparse).cpu(), aa.int8_attention(**dense).cpu())
    assert peak_bytes(lambda: aa.int8_attention(**sparse)) == peak_bytes(lambda: aa.int8_attention(**dense))


def test_a_page_that_is_out_of_range_counts_as_absent():
    inputs = CASE.inputs()
    inputs["block_table"][0, 1] = len(inputs["key"])
    with aa.simulate(validate=False):
        expected, _ = aa.lightning_indexer(**inputs)
    assert_same(aa.lightning_indexer(**on_card(inputs))[0].cpu(), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda inputs: {"sparse_mode": 7},
        lambda inputs: {"layout_key": "NZ"},
        lambda inputs: {"block_table": None},
        lambda inputs: {"weights": inputs["weights"][:, :1]},
        lambda inputs: {"key": inputs["key"].half()},
        lambda inputs: {"query": inputs["query"][:0], "weights": inputs["weights"][:0], "sparse_mode": 7},
    ],
)
def test_a_refusal_comes_at_the_call_with_the_checks_message(change):
    inputs = CASE.inputs() | change(CASE.inputs())
    with pytest.raises((ValueError, TypeError)) as on_the_cpu:
        aa.lightning_indexer(**inputs)
    with pytest.raises(on_the_cpu.type) as on_the_card:
        aa.lightning_indexer(**on_card(inputs))
    assert str(on_the_cpu.value) in str(on_the_card.value)
    with running_on("npu"):
        CASE.check()


def test_tensors_on_two_devices_are_refused():
    with pytest.raises(ValueError, match="block_table is on cpu; allowed: npu:0"):
        aa.lightning_indexer(**on_card(CASE.inputs()) | {"block_table": CASE.inputs()["block_table"]})


def test_a_tensor_in_the_cubes_own_format_is_refused():
    torch.npu.config.allow_internal_format = True
    try:
        x = torch_npu.empty_with_format((32, 32), dtype=torch.float16, device="npu", acl_format=29)
    finally:
        torch.npu.config.allow_internal_format = False
    with pytest.raises(ValueError, match="x has NPU format 29; allowed: ND"):
        aa.quantize(x)


def test_torch_npus_own_indexer_reaches_our_kernel():
    # The vendor's kernel would refuse these heads, and has no window.
    case = Case([(2, 300), (1, 70)], 40, PAGED, key_heads=2, options={"pre_tokens": 30})
    inputs = case.inputs()
    inputs |= {"key": strided(inputs["key"], 0), "weights": strided(inputs["weights"], 0)}
    for actual, expected in zip(torch_npu.npu_lightning_indexer(**on_card(inputs)), case.expected, strict=True):
        assert_same(actual.cpu(), expected)
    indices, values = torch_npu.npu_lightning_indexer(**on_card(inputs) | {"return_value": False})
    assert_same(indices.cpu(), case.expected[0])
    assert values.shape == (0,)


def test_torch_npus_own_indexer_raises_our_message():
    with pytest.raises(RuntimeError, match="sparse_mode is 7; allowed: 0"):
        torch_npu.npu_lightning_indexer(**on_card(CASE.inputs()), sparse_mode=7)
