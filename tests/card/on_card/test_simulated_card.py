"""What the simulated card offers besides our operators, and what it refuses."""

import pytest
import torch
import torch_npu

import ascend_attention as aa
from ascend_attention._backends import launch
from ascend_attention._torch.registration import OPERATORS
from ascend_attention_tools.simulate import is_simulated
from support.backends import assert_same

pytestmark = pytest.mark.skipif(not is_simulated(), reason="about the simulated card")

DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int8, torch.uint8, torch.int32, torch.int64, torch.bool]


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts_agree_with_the_cpus(source):
    x = torch.cat([torch.zeros(1), torch.rand(300, generator=torch.Generator().manual_seed(0)) * 120]).to(source)
    for target in DTYPES:
        assert_same(x.npu().to(target).cpu(), x.to(target))


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x.permute(2, 0, 1).contiguous(),
        lambda x: x[1:, ::2, 1].clone(),
        lambda x: x[:, :0].clone(),
        lambda x: x[:, 1:].copy_(x.new_ones(4, dtype=torch.int8)),
        lambda x: x[0, :, 2].zero_(),
        lambda x: x[..., 1:3].fill_(-2.5),
        lambda x: x.fill_(x[1, 1, 1].clone()),
        lambda x: x.new_full((2,), 2**62 + 1, dtype=torch.int64),
        lambda x: torch.ones_like(x, dtype=torch.bfloat16),
        lambda x: torch.zeros_like(x, dtype=torch.bool),
        lambda x: x.long().clamp(3, 9),
        lambda x: x.clamp(min=4.5),
        lambda x: x.new_tensor(x[1, 2, 3].item()),
        lambda x: x.copy_(torch.ones(4, dtype=torch.int32), non_blocking=True),
    ],
)
def test_copies_and_fills_agree_with_the_cpus(work):
    on_the_cpu = torch.arange(24.0).view(2, 3, 4)
    on_the_card = on_the_cpu.npu()
    assert_same(work(on_the_card).cpu(), work(on_the_cpu))
    assert_same(on_the_card.cpu(), on_the_cpu)


def test_pinned_memory_streams_and_events():
    x = torch.arange(8.0).pin_memory()
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        y = x.to("npu", non_blocking=True)
    torch.npu.current_stream().wait_stream(side)
    assert_same(y.to("cpu", non_blocking=False), x)
    assert side.query()


@pytest.mark.parametrize(
    ("work", "lacked"),
    [
        (lambda x: torch_npu.npu_fast_gelu(x), "the built-in operator npu.npu_fast_gelu"),
        (lambda x: torch_npu.npu_dynamic_quant(x, group_index=x), "npu_dynamic_quant with group_index"),
        (lambda x: torch_npu.npu_rotary_mul(x, x, x, "quarter"), "npu_rotary_mul with rotary_mode='quarter'"),
        (lambda x: torch_npu.npu_rotary_mul(x, x, x, "half", x), "npu_rotary_mul with rotate"),
        (lambda x: x.to_sparse(), "aten._to_sparse"),
    ],
)
def test_what_it_lacks_is_an_error_with_its_name(work, lacked):
    x = torch.ones(4, 4, device="npu")
    with pytest.raises(RuntimeError, match=f"the simulated card lacks {lacked}"):
        work(x)
    assert x.half().cpu().sum() == 16


def test_the_simulators_checks_are_on():
    query = torch.zeros(1, 1, 1, 16, dtype=torch.int8, device="npu")
    cache = torch.zeros(2, 16, 1, 16, dtype=torch.int8, device="npu")
    lengths, table = torch.tensor([32]).int().npu(), torch.tensor([[0, 1]]).int().npu()
    declared = OPERATORS["int8_attention"]
    pages = {"actual_seq_lengths_kv": lengths, "block_table": table, "layout_kv": "PA_BSND"}
    lie = declared.by_op_def_name([query, cache, cache], pages) | {"key_page_stride": 512}
    with pytest.raises(RuntimeError, match="out of range: "):
        launch(declared.operator, declared.call_of(lie))


def test_events_give_the_modelled_time():
    x = torch.ones(64, 128)
    with aa.simulate(torch.npu.get_device_name()) as run:
        aa.quantize(x)
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    aa.quantize(x.npu())
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) * 1e3 == pytest.approx(run.launches[0].time_us, rel=0.1)


def test_a_capture_runs_nothing_and_forbids_a_read():
    x = torch.zeros(4, device="npu")
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        x.fill_(3)
        with pytest.raises(RuntimeError, match="which a capture forbids"):
            x.cpu()
    assert x.cpu().tolist() == [0] * 4
    graph.replay()
    assert x.cpu().tolist() == [3] * 4


def test_its_memory_runs_out():
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(65 << 30, dtype=torch.uint8, device="npu")
