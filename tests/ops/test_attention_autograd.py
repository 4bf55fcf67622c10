"""Both attention operators under autograd, against float64 autograd on the reference."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import ascend_attention as aa
from ascend_attention._torch import registration
from ascend_attention.samples import sparse_attn_sharedkv, sparse_flash_attention
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import FP8, FP16
from support.attention_autograd import TRAINING_CASES, Training, assert_near, deterministic_mode
from support.backends import EACH_KIND, SOCS, running_on, running_on_cores, scratch_bytes
from support.operator_samples import start_compiling_afresh

each_operator = pytest.mark.parametrize("name", ["MLA", "picked entries"])


def assert_same_bits(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", TRAINING_CASES)
def test_the_gradients_are_those_of_the_reference(name, backend):
    case = TRAINING_CASES[name]
    with running_on(backend):
        assert_near(case.gradients(), case.expected)


@each_operator
def test_a_caller_who_asks_for_no_statistics_gets_none(name):
    case = TRAINING_CASES[name]
    out, *statistics = case.operator(**case.leaves() | {"return_softmax_lse": False})
    assert out.requires_grad and all(each.shape == (0,) for each in statistics)


def test_results_that_are_merged_by_their_statistics_have_the_gradients_of_the_whole():
    def merged(sparse_indices, **inputs):
        parts = [aa.sparse_flash_attention(**inputs, sparse_indices=half) for half in sparse_indices.chunk(2, -1)]
        lse = torch.stack([(part.softmax_max + part.softmax_sum.log())[:, 0] for part in parts])
        return (sum(part.attention_out * share[..., None] for part, share in zip(parts, lse.softmax(0), strict=True)),)

    case = Training(sparse_flash_attention.Case([(4, 90)], k=40, dtype=FP16, options={"sparse_mode": 0}))
    assert_near(case.gradients(merged), case.expected)


@each_operator
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_changes_no_bit(name, reentrant):
    case = TRAINING_CASES[name]

    def checkpointed(**inputs):
        names = [
            name for name in case.names if name in inputs and (name != "value" or inputs[name] is not inputs["key"])
        ]

        def call(*tensors):
            given = inputs | dict(zip(names, tensors, strict=True))
            return case.operator(**given | ({"value": given["key"]} if "key" in given else {}))[0]

        return (checkpoint(call, *map(inputs.get, names), use_reentrant=reentrant),)

    assert_same_bits(case.gradients(checkpointed), case.gradients())


@each_operator
def test_a_compiled_graph_changes_no_bit(name):
    case = TRAINING_CASES[name]
    with start_compiling_afresh():
        compiled = torch.compile(case.operator, fullgraph=True, backend="aot_eager")
        assert_same_bits(case.gradients(compiled), case.gradients())


@each_operator
def test_autocast_gives_fp32_leaves_the_gradients_of_their_casts(name):
    case = TRAINING_CASES[name]
    with torch.autocast("cpu", torch.bfloat16):
        found = case.gradients(dtype=torch.float32)
    assert_same_bits(found, {name: each.float() for name, each in case.gradients().items()})


def test_the_deterministic_mode_reaches_the_kernel_compiled_or_not(monkeypatch):
    case, flags, launch = TRAINING_CASES["MLA"], [], registration.launch

    def recording(operator, call, paged):
        flags.append(dict(zip(operator.defaults, call.attributes, strict=True)).get("deterministic"))
        return launch(operator, call, paged)

    monkeypatch.setattr(registration, "launch", recording)
    case.gradients()
    with start_compiling_afresh(), deterministic_mode():
        case.gradients()
        case.gradients(torch.compile(case.operator, fullgraph=True, backend="aot_eager"))
    assert flags == [None, False, None, True, None, True]


def _cancelling_rows():
    """Each row adds one number to the only key's gradient. In fp32, their order decides which small ones survive."""
    out_grad = torch.tensor([2.0**30, 1, -(2.0**30), 1] * 12)[
        torch.randperm(48, generator=torch.Generator().manual_seed(0))
    ]
    zeros = torch.zeros(1, 48, 1, 16).bfloat16()
    saved = {"out": zeros, "softmax_lse": torch.zeros(1, 48, 1), "out_grad": zeros + out_grad.bfloat16()[:, None, None]}
    picks = torch.zeros(1, 48, 1, 1).int()
    return out_grad, lambda: aa.sparse_flash_attention_grad(
        zeros, zeros[:, :1], None, picks, 1.0, sparse_mode=0, **saved
    )


@pytest.mark.parametrize("backend", [EACH_KIND[0], SOCS[0], SOCS[-1]])
@pytest.mark.parametrize("cores", [1, 3, 7])
def test_the_deterministic_mode_adds_short_rows_in_their_order(backend, cores):
    terms, call = _cancelling_rows()
    in_order = torch.zeros(())
    for term in terms:
        in_order += term
    with running_on_cores(backend, cores), deterministic_mode():
        assert call().key_grad.unique().tolist() == [in_order]
    assert in_order != terms.double().sum()


@pytest.mark.parametrize("backend", EACH_KIND)
def test_scratch_does_not_grow_with_rows_or_picks(backend):
    def scratch(rows, k):
        query, picks = torch.zeros(1, rows, 1, 16).half(), torch.full((1, rows, 1, k), -1)
        saved = {"out": query, "out_grad": query, "softmax_lse": query[..., 0].float()}
        with running_on_cores(EACH_KIND[0], 1):
            key = query.new_zeros(1, 64, 1, 16)
            return scratch_bytes(backend, lambda: aa.sparse_flash_attention_grad(query, key, None, picks, 1.0, **saved))

    assert scratch(64, 2048) == scratch(70, 2304)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (
            sparse_flash_attention.Case([(2, 20)], PAGED),
            "sparse_flash_attention with layout_kv PA_BSND has no backward",
        ),
        (sparse_attn_sharedkv.Case([(2, 20)]), "sparse_attn_sharedkv with layout_kv PA_ND has no backward"),
        (sparse_attn_sharedkv.Case([(2, 20)], dtype=FP8), "sparse_attn_sharedkv with packed rows has no backward"),
    ],
)
def test_pages_and_packed_rows_are_refused_once_a_gradient_is_asked_for(case, message):
    inputs = case.inputs()
    inputs["query" if "query" in inputs else "q"].requires_grad_()
    out = Training(case).operator(**inputs)[0]
    with pytest.raises(RuntimeError, match=message):
        out.sum().backward()


@each_operator
def test_a_second_derivative_is_refused(name):
    case = TRAINING_CASES[name]
    inputs = case.leaves()
    query = inputs[case.names[0]]
    (first,) = torch.autograd.grad(case.operator(**inputs)[0].sum(), query, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        first.sum().backward()
