import copy
import io

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.linear import to_output
from support.backends import EACH_KIND, assert_refused, assert_same, copied_shapes, running_on
from support.opt_layer import PROMPT, assert_same_but_for_rare_flips, causal_mask, load_layer, random_tokens, recorded

each_kind = pytest.mark.parametrize("backend", EACH_KIND)


@pytest.fixture
def layer():
    return load_layer()


@pytest.mark.parametrize("hiding", [{"attention_mask": causal_mask(PROMPT)}, {"causal": True}], ids=["mask", "causal"])
def test_reproduces_tinychat(hiding, layer, backend):
    tokens = recorded("hidden_states", "i1", 1, PROMPT + 1, 128)
    with running_on(backend):
        prefill, probabilities, past = layer(tokens[:, :PROMPT], **hiding)
        decode = layer(tokens[:, PROMPT:], causal_mask(1, PROMPT), past)
    assert probabilities is None
    assert_same(past[0], recorded("past_key", "i1", 1, 2, PROMPT, 64))
    expected = [recorded(name, "<f4", 1, -1, 128) for name in ("prefill_out", "decode_out")]
    assert_same_but_for_rare_flips(torch.cat([prefill, decode.attn_output], 1), torch.cat(expected, 1))


def step_by_step(layer, tokens, mask):
    def project(part):
        y = aa.reference.w8a8_linear(tokens, part.weight, part.bias, alpha=part.a, beta=part.b)
        return y.unflatten(-1, (2, 64)).transpose(1, 2).float()

    query, key, value = map(project, (layer.q_proj, layer.k_proj, layer.v_proj))
    probabilities = (127 * (query @ key.mT * layer.qk_bmm.a + mask[:, None]).softmax(-1)).round()
    context = to_output(probabilities @ value * layer.pv_bmm.a, torch.int8).transpose(1, 2).flatten(2)
    last = layer.out_proj
    output = aa.reference.w8a8_linear(context, last.weight, last.bias, alpha=last.a, out_dtype=torch.float32)
    return output, probabilities.flatten(0, 1).char(), (key.char(), value.char())


def test_a_padded_batch_fed_in_pieces(layer, backend):
    tokens, mask = random_tokens(3, 150), causal_mask(150).repeat(3, 1, 1)
    mask[1, 9:, :9] = mask[2, 30:, :30] = -torch.inf
    expected, _, expected_past = step_by_step(layer, tokens, mask)
    outputs, past = [], None
    with running_on(backend):
        # The fourth piece outgrows the room that the first reserved.
        for start, end in ((0, 33), (33, 34), (34, 34), (34, 149), (149, 150)):
            output, _, past = layer(tokens[:, start:end], mask[:, start:end, :end], past)
            outputs.append(output)
    assert_same_but_for_rare_flips(torch.cat(outputs, 1), expected)
    for actual, whole in zip(past, expected_past, strict=True):
        assert_same(actual, whole)


@pytest.mark.parametrize(
    ("hiding", "mask"),
    [
        ({}, torch.zeros(1, 12, 12)),
        ({"causal": True}, causal_mask(12)),
        ({"attention_mask": causal_mask(7, 5)[None]}, causal_mask(12)),
        ({"attention_mask": causal_mask(7, 5).half()}, causal_mask(12)),
    ],
    ids=["no mask", "causal", "four axes", "fp16"],
)
def test_output_attentions(hiding, mask, layer):
    tokens = random_tokens(2, 12)
    expected, probabilities, _ = step_by_step(layer, tokens, mask)
    result = layer(tokens[:, 5:], past_key_value=layer(tokens[:, :5])[2], output_attentions=True, **hiding)
    assert_same(result.attn_probs_reshaped, probabilities[:, 5:])
    assert_same_but_for_rare_flips(result.attn_output, expected[:, 5:])


@each_kind
def test_a_decode_step_does_not_copy_the_past(layer, backend):
    token = random_tokens(2, 1)
    with running_on(backend):
        past = layer(random_tokens(2, 50), causal=True).past_key_value
        assert set(copied_shapes(lambda: layer(token, causal_mask(1, 50), past))) <= {(2, 1, 2, 64)}
        assert (2, 50, 2, 64) in copied_shapes(lambda: layer(token, causal_mask(1, 50), past))


def test_a_long_generation_moves_the_past_rarely(layer):
    token, past, moves = random_tokens(1, 1), None, 0
    for _ in range(700):
        before, past = past, layer(token, past_key_value=past).past_key_value
        moves += before is not None and before[0].data_ptr() != past[0].data_ptr()
    assert 0 < moves < 10


@each_kind
def test_two_calls_from_one_past_leave_each_other_intact(layer, backend):
    prompt, branches, last = random_tokens(1, 9), random_tokens(2, 1, seed=1), random_tokens(1, 1, seed=2)
    with running_on(backend):
        past = layer(prompt, causal=True).past_key_value
        pasts = [layer(branch[None], past_key_value=past).past_key_value for branch in branches]
        results = [layer(last, past_key_value=each) for each in pasts]
    for branch, branch_past, result in zip(branches, pasts, results, strict=True):
        expected, _, expected_past = step_by_step(layer, torch.cat([prompt, branch[None], last], 1), causal_mask(11))
        assert_same(result.attn_output, expected[:, -1:])
        for index, whole in enumerate(expected_past):
            assert_same(past[index], whole[:, :, :9])
            assert_same(branch_past[index], whole[:, :, :10])
            assert_same(result.past_key_value[index], whole)


def saved_and_loaded(past):
    file = io.BytesIO()
    torch.save(past, file)
    return torch.load(io.BytesIO(file.getvalue()))


HANDLINGS = {
    "contiguous": lambda past: [each.contiguous() for each in past],
    "beams reordered": lambda past: tuple(each[[1, 0]] for each in past),
    "cut short": lambda past: tuple(each[:, :, :4] for each in past),
    "emptied": lambda past: tuple(each[:, :, :0] for each in past),
    "only the key copied": lambda past: (past[0].clone(), past[1]),
    "only the value copied": lambda past: (past[0], past[1].clone()),
    "one tensor as both": lambda past: (past[0], past[0]),
    "edited in place": lambda past: tuple(each.neg_() for each in past),
    "deep copy": copy.deepcopy,
    "saved and loaded": saved_and_loaded,
}


@pytest.mark.parametrize("name", HANDLINGS)
def test_the_past_behaves_as_plain_tensors(name, layer):
    original = layer(random_tokens(2, 9)).past_key_value
    past = HANDLINGS[name](original)
    before, plain = [each.clone() for each in original], [each.clone() for each in past]
    actual, expected = (layer(random_tokens(2, 2, seed=1), past_key_value=each) for each in (past, plain))
    assert_same(actual.attn_output, expected.attn_output)
    for one, other in zip([*actual.past_key_value, *original], [*expected.past_key_value, *before], strict=True):
        assert_same(one, other)


def test_a_past_from_inference_mode_works_outside_it(layer):
    tokens = random_tokens(1, 6)
    with torch.inference_mode():
        past = layer(tokens[:, 4:5], past_key_value=layer(tokens[:, :4])[2]).past_key_value
    assert_same(layer(tokens[:, 5:], past_key_value=past).attn_output, layer(tokens).attn_output[:, 5:])


@each_kind
@pytest.mark.parametrize(("batch", "rows"), [(0, 3), (2, 0)])
def test_zero_sizes(batch, rows, layer, backend):
    with running_on(backend):
        output, probabilities, (key, _) = layer(random_tokens(batch, rows), causal_mask(rows), output_attentions=True)
    assert output.shape == (batch, rows, 128)
    assert probabilities.shape == (batch * 2, rows, rows)
    assert key.shape == (batch, 2, rows, 64)


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.int8)


PAST = zeros(2, 2, 5, 64)
REFUSALS = [
    (
        {"hidden_states": torch.zeros(2, 3, 128)},
        TypeError,
        "hidden_states has dtype torch.float32; allowed: torch.int8",
    ),
    ({"hidden_states": [[1]]}, TypeError, "hidden_states is of type list"),
    ({"hidden_states": zeros(3, 128)}, ValueError, r"hidden_states has shape \[3, 128\]; allowed: \[B, S, 128\]"),
    ({"hidden_states": zeros(2, 3, 64)}, ValueError, r"hidden_states has shape \[2, 3, 64\]"),
    ({"attention_mask": causal_mask(3)}, ValueError, r"attention_mask has shape \[1, 3, 3\]; .*\[2 or 1, 3, 8\]"),
    ({"attention_mask": causal_mask(3, 6)}, ValueError, r"attention_mask has shape \[1, 3, 9\]"),
    ({"attention_mask": torch.zeros(3, 3, 8)}, ValueError, r"attention_mask has shape \[3, 3, 8\]"),
    ({"attention_mask": torch.ones(2, 8).long()}, TypeError, "attention_mask has dtype torch.int64; .*additive"),
    ({"attention_mask": causal_mask(3, 5).to("meta")}, ValueError, "attention_mask is on meta"),
    ({"past_key_value": PAST}, TypeError, "past_key_value is not a pair"),
    ({"past_key_value": (PAST, None)}, TypeError, r"past_key_value\[1\] is of type NoneType"),
    ({"past_key_value": (PAST.float(), PAST)}, TypeError, r"past_key_value\[0\] has dtype torch.float32"),
    ({"past_key_value": (PAST[0], PAST)}, ValueError, r"past_key_value\[0\] has shape \[2, 5, 64\]"),
    ({"past_key_value": (zeros(2, 4, 5, 32),) * 2}, ValueError, r"\[2, 4, 5, 32\]; allowed: \[2, 2, past, 64\]"),
    ({"past_key_value": (PAST, PAST[:, :, 1:])}, ValueError, r"past_key_value\[1\] has shape \[2, 2, 4, 64\]"),
]


@pytest.mark.parametrize(("change", "error", "message"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusal(change, error, message, layer):
    arguments = {"hidden_states": zeros(2, 3, 128), "past_key_value": (PAST, PAST)} | change
    assert_refused("ascend910b", error, message, lambda: layer(**arguments))


def test_it_takes_the_keywords_of_smoothquants_decoder_layer():
    layer, tokens = load_layer(), random_tokens(1, 5)
    named = {"past_key_value": None, "attention_mask": causal_mask(5)[None], "output_attentions": False}
    output, _, _ = layer(hidden_states=tokens, layer_head_mask=None, **named)
    assert_same(output, layer(tokens, causal=True).attn_output)
    for name in ("layer_head_mask", "key_value_states"):
        with pytest.raises(ValueError, match=f"{name} is given; allowed: None"):
            layer(tokens, **{name: torch.ones(2)})
