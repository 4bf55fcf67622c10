"""torch's own operators on NPU tensors, against the CPU."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
import torch_npu  # noqa: F401
import torchair
from torch.testing import assert_close

import ascend_attention as aa
from support.operator_samples import start_compiling_afresh

X = torch.randn(4, 16, generator=torch.Generator().manual_seed(0))


def seeded(kind, *sizes):
    def run(x):
        torch.manual_seed(0)
        return kind(*sizes).to(x.device)(x)[0]

    return run


def in_place(x):
    y = x.clone()
    y[1:, ::2] += y[:-1, 1::2].clone()
    y[y > 1] = 0
    return y.t_().relu_()


DIFFERENTIABLE = {
    "arithmetic": lambda x: (x + x * 2) / 3 % 0.7,
    "matmul": lambda x: x[None] @ x.t(),
    "attention": lambda x: F.scaled_dot_product_attention(*[x[None, None]] * 3, is_causal=True),
    "norm": lambda x: F.layer_norm(x, [16]).softmax(-1),
    "convolution": lambda x: F.conv1d(x[None], x[:2, :12].view(2, 4, 3)),
    "gather": lambda x: x.gather(1, x.argsort(1)),
    "lists": lambda x: torch.cat(x.topk(3).values.unbind()),
    "complex": lambda x: torch.fft.rfft(x).conj().imag * 2,
    "a mask's shape": lambda x: x[x > 0],
    "indices on the host": lambda x: x[torch.tensor([3, 0])],
    "in place": in_place,
    "lstm": seeded(torch.nn.LSTM, 16, 8),
    "gru": seeded(torch.nn.GRU, 16, 8),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_results_and_gradients(name):
    def results(x):
        out = DIFFERENTIABLE[name](x.requires_grad_())
        return out, *torch.autograd.grad(out.square().sum(), x)

    on_the_card = results(X.npu())
    assert all(each.is_npu for each in on_the_card)
    assert_close(on_the_card, results(X.clone()), check_device=False, atol=1e-4, rtol=1e-4)


def test_out_tensors_grow_and_factories_keep_their_device():
    out = torch.empty(0, device="npu")
    assert torch.add(X.npu(), 1, out=out) is out
    assert_close(out.cpu(), X + 1)
    assert torch.arange(3, device="npu").is_npu and torch.zeros_like(out, device="cpu").is_cpu
    assert_close(
        torch.mm(X.npu().half(), X.npu().half().t(), torch.float32).cpu(), X.half().float() @ X.half().float().t()
    )


def test_printing():
    assert str(torch.tensor([1.5, 2]).npu()) == "tensor([1.5000, 2.0000], device='npu:0')"


def test_it_keeps_a_cards_rules_for_devices_and_strides():
    with pytest.raises(RuntimeError, match=r"same device, but other of aten\.add is on cpu"):
        X.npu() + X
    assert (X.npu().t() * torch.tensor(2.0)).is_contiguous()


def test_random_numbers_come_from_the_cards_generators():
    def draw(**options):
        return torch.randn(8, device="npu", **options).tolist()

    before = torch.get_rng_state()
    torch.npu.manual_seed(1)
    first, second = draw(), draw()
    torch.npu.manual_seed(1)
    assert draw() == first != second
    assert draw(generator=torch.Generator("npu").manual_seed(1)) == first
    assert torch.equal(torch.get_rng_state(), before)


def step(cache, x):
    """Built-in operators before, between and after ours."""
    aa.set_rows(cache, x[:, 0].argsort().int(), F.silu(x) + cache.sum())
    values, scales = aa.quantize(cache * 2)
    return (values.t().float() * scales).t().reshape(-1)


def test_other_threads():
    with ThreadPoolExecutor(3) as pool:
        for out in pool.map(lambda _: step(X.npu(), X.npu()).cpu(), range(6)):
            assert_close(out, step(X.clone(), X))


def torchairs(mode):
    config = torchair.CompilerConfig()
    config.mode = mode
    return torchair.get_npu_backend(compiler_config=config)


@pytest.mark.parametrize("backend", ["inductor", "max-autotune", "reduce-overhead", "npugraph_ex"])
def test_compiled(backend):
    """The last three are torchair's GE mode, and its captured graphs under their two names."""
    cache, expected_cache = X.npu(), X.clone()
    with start_compiling_afresh():
        chosen = torchairs(backend) if "-" in backend else backend
        compiled = torch.compile(step, backend=chosen, fullgraph=True)
        for x in (X, X.flip(0), -X):
            assert_close(compiled(cache, x.npu()).cpu(), step(expected_cache, x))
    assert_close(cache.cpu(), expected_cache)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda inputs, attrs: ({"rows": inputs["x"]}, attrs), "it has rows; allowed: x"),
        (lambda inputs, attrs: ({"x": torchair.ge.Cast(inputs["x"], dst_type=3)}, attrs), "x has dtype int32"),
        (lambda inputs, attrs: (inputs, {"bits": torchair.ge.attr.Int(8)}), "its attribute bits is not declared"),
    ],
)
def test_a_node_that_does_not_fit_its_op_def_is_refused(change, message, monkeypatch):
    from ascend_attention._torch import private

    def wrong(node_type, *, inputs, outputs, attrs, add=private.ge_op):
        inputs, attrs = change(inputs, attrs)
        return add(node_type, inputs=inputs, outputs=outputs, attrs=attrs)

    monkeypatch.setattr(private, "ge_op", wrong)
    with start_compiling_afresh(), pytest.raises(RuntimeError, match=f"does not fit its OpDef: {message}"):
        torch.compile(aa.quantize, backend=torchairs("max-autotune"), fullgraph=True)(X.npu())


def test_a_replay_repeats_everything_in_order():
    cache, x, expected_cache, graph = X.npu(), X.npu(), X.clone(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        out, noise = step(cache, x), torch.rand(4, device="npu")
    drawn = set()
    for new in (X.flip(0), -X):
        x.copy_(new)
        graph.replay()
        assert_close(out.cpu(), step(expected_cache, new))
        drawn.add(tuple(noise.tolist()))
    assert len(drawn) == 2


@pytest.mark.parametrize("read", [lambda x: x.sum().item(), torch.nonzero, lambda x: x[x > 0], lambda x: x[[0, 1]]])
def test_a_capture_forbids_whatever_makes_the_host_wait(read):
    x = X.npu()
    with torch.npu.graph(torch.npu.NPUGraph()), pytest.raises(RuntimeError, match="which a capture forbids"):
        read(x)


def test_a_failure_in_a_replay_is_an_error():
    x, index, graph = X.npu(), torch.tensor([9]).npu(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        x.index_select(0, index)
    with pytest.raises(RuntimeError, match="out of range"):
        graph.replay()
