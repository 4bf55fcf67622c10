"""Qwen2.5's key biases reach several hundred, and rope turns them. The int8 modes must not lose the other channels."""

import copy
import io

import pytest
import torch

import ascend_attention as aa
from support.tiny_models import after, cache_of, relative_error, stock_model, token_ids

INT8_MODES = ["int8", "sparse_int8"]
SIZES = {"hidden_size": 256, "head_dim": 128, "num_attention_heads": 2, "num_key_value_heads": 1}
SIZES |= {"num_hidden_layers": 1, "initializer_range": 1 / 16, "max_position_embeddings": 4096}
IDS = token_ids(2, 40)
# By channel. Over 1500 tokens the first turns by 0.2 radians, and the second several times round.
BIASES = {"slow": {63: 300.0}, "fast": {30: 300.0}, "several": {62: 600.0, 125: -500.0, 45: 40.0}}


def biased(kind="llama", biases=BIASES["several"]):
    model = stock_model(kind, **SIZES, attention_bias=True).requires_grad_(False)
    for channel, bias in biases.items():
        model.model.layers[0].self_attn.k_proj.bias[channel] = bias
    return model


def ours(model, mode, sparse_count=2048):
    made = aa.nn.LlamaForCausalLM(model.config, mode, sparse_count)
    made.load_state_dict({name.replace("model.", "decoder."): each for name, each in model.state_dict().items()})
    return made


def attention_out(model, ids):
    outs = []
    layer = next(each for name, each in model.named_modules() if name.endswith("o_proj"))
    with layer.register_forward_pre_hook(lambda _, given: outs.append(given[0])), torch.no_grad():
        model(ids)
    return torch.cat(outs, 1)


@pytest.mark.parametrize("mode", INT8_MODES)
@pytest.mark.parametrize("biases", BIASES)
def test_attention_stays_within_5_percent_while_rope_turns_the_bias(biases, mode):
    model, ids = biased(biases=BIASES[biases]), token_ids(1, 1500)
    expected = attention_out(model, ids)
    for each in (ours(model, mode, 1400), aa.hf.enable(model, mode, 1400)):
        if mode == "sparse_int8":  # The late rows select, so they are set beside the same selection in 16 bits.
            expected[:, 1400:] = attention_out(ours(biased(biases=BIASES[biases]), "sparse", 1400), ids)[:, 1400:]
        actual = attention_out(each, ids)
        assert relative_error(actual, expected) < 0.05
        assert relative_error(actual[:, -100:], expected[:, -100:]) < 0.05


@pytest.mark.parametrize("kind", ["qwen2", "qwen3", "gpt2"])
def test_each_way_to_a_huge_channel_is_found(kind):
    model = stock_model(kind, **SIZES | ({"num_key_value_heads": 2} if kind == "gpt2" else {})).requires_grad_(False)
    if kind == "gpt2":
        model.transformer.h[0].attn.c_attn.bias[256 + 63] = 300
    else:
        attention = model.model.layers[0].self_attn
        (attention.k_norm.weight if kind == "qwen3" else attention.k_proj.bias)[63] = 60 if kind == "qwen3" else 300
    expected = model(IDS).logits
    assert relative_error(aa.hf.enable(model)(IDS).logits, expected) < 0.02


@pytest.mark.parametrize("mode", INT8_MODES)
def test_steps_change_only_rounding_and_a_saved_past_goes_on(mode):
    model = ours(biased(), mode, 16)
    whole, first = model(IDS), model(IDS[:, :10])
    second = model(IDS[:, 10:30], first.past_keys, first.past_values)
    torch.save(second, file := io.BytesIO())
    _, keys, values = torch.load(io.BytesIO(file.getvalue()))
    assert isinstance(keys[0], aa.nn.SplitPast) and keys[0].shape == values[0].shape == (2, 1, 30, 128)
    steps = torch.cat([first.logits, second.logits, model(IDS[:, 30:], keys, values).logits], 1)
    assert relative_error(steps, whole.logits) < 5e-3


@pytest.mark.parametrize(("before", "now"), [("float", "int8"), ("int8", "float"), ("sparse_int8", "sparse")])
def test_a_past_moves_between_modes(before, now):
    model = ours(biased(), "float")
    expected = model(IDS)
    model.decoder.set_attention(before)
    _, keys, values = model(IDS[:, :30])
    model.decoder.set_attention(now)
    assert relative_error(model(IDS[:, 30:], keys, values).logits, expected.logits[:, 30:]) < 0.02


def test_an_int8_past_that_was_stored_unsplit_goes_on():
    model = ours(biased(biases={63: 12.0}), "float")
    expected, first = model(IDS).logits[:, 30:], model(IDS[:, :30])
    pasts = ([aa.nn.PackedPast(*aa.quantize(each[0]))] for each in (first.past_keys, first.past_values))
    model.decoder.set_attention("int8")
    assert relative_error(model(IDS[:, 30:], *pasts).logits, expected) < 0.03


@pytest.mark.parametrize("mode", INT8_MODES)
def test_transformers_caches_are_cut_cropped_and_padded(mode):
    model, mask = aa.hf.enable(biased("qwen2"), mode, 16), (torch.arange(40) >= torch.tensor([[0], [7]])).long()
    whole = model(IDS, attention_mask=mask)
    cache = copy.deepcopy(cache_of(whole))
    assert isinstance(cache.layers[0].pasts[1][0], aa.nn.SplitPast)
    cache.crop(-10)
    assert relative_error(model(IDS[:, 30:], attention_mask=mask, **after(cache)).logits, whole.logits[:, 30:]) < 5e-3
    options = {"attention_mask": mask, "max_new_tokens": 3}
    assert torch.equal(model.generate(IDS, **options, cache_implementation="static"), model.generate(IDS, **options))


def test_the_kernels_agree_with_the_cpu():
    model = ours(biased(), "sparse_int8", 16)
    expected = model(IDS).logits
    with aa.simulate():
        assert relative_error(model(IDS).logits, expected) < 5e-3
