import copy

import pytest
import torch
from torch.testing import assert_close

import ascend_attention as aa
from support.backends import ROOT
from support.tiny_models import MODES, after, cache_of, our_model, relative_error, stock_model, token_ids

CHANGES = {
    "opt": {"ffn_dim": 80, "word_embed_proj_dim": 64, "init_std": 0.15},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "mixtral": {"num_local_experts": 2},
    "qwen3_moe": {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
}
IDS = token_ids(3, 14)
LEFT_PADDED = (torch.arange(14) >= torch.tensor([[0], [4], [11]])).long()


def generate(model, ids=IDS, mask=LEFT_PADDED, **options):
    return model.generate(ids, attention_mask=mask, max_new_tokens=6, **options)


@pytest.mark.parametrize("kind", aa.hf.LLAMA_FAMILY + aa.hf.GPT_FAMILY)
def test_each_family_keeps_its_logits(kind):
    model = stock_model(kind, **CHANGES.get(kind, {}))
    expected = model(IDS).logits
    for mode, limit in {"float": 1e-5, "sparse": 5e-3, "int8": 0.08, "sparse_int8": 0.08}.items():
        error = relative_error(aa.hf.enable(model, mode)(IDS).logits, expected)
        assert error < limit
        assert error > 0 or mode == "float"
    assert torch.equal(aa.hf.disable(model)(IDS).logits, expected)


@pytest.mark.parametrize("mode", MODES)
def test_it_agrees_with_our_decoder(mode, tmp_path):
    model = stock_model()
    model.save_pretrained(tmp_path)
    ours = aa.nn.LlamaForCausalLM.from_pretrained(tmp_path, mode, 6)
    theirs = aa.hf.enable(model, mode, 6)(IDS)
    assert relative_error(theirs.logits, ours(IDS).logits) < 5e-3
    assert cache_of(theirs).layers[0].pasts[0][0].dtype == ours(IDS).past_keys[0].dtype


@pytest.mark.parametrize("mode", MODES)
def test_a_padded_batch_generates_what_each_prompt_does_alone(mode):
    model = aa.hf.enable(stock_model(), mode, 6)
    together = generate(model)[:, 14:]
    for ids, mask, tokens in zip(IDS, LEFT_PADDED.bool(), together, strict=True):
        assert torch.equal(generate(model, ids[mask][None], None)[0, -6:], tokens)


@pytest.mark.parametrize(
    "options",
    [{}, {"num_beams": 3}, {"use_cache": False}, {"cache_implementation": "static"}, {"prefill_chunk_size": 5}],
    ids=str,
)
@pytest.mark.parametrize(
    "changes",
    [{}, {"kind": "mistral", "sliding_window": 5}, *({"kind": kind} | CHANGES[kind] for kind in aa.hf.GPT_FAMILY)],
    ids=["llama", "window", *aa.hf.GPT_FAMILY],
)
def test_float_generates_the_stock_tokens(options, changes):
    model = stock_model(**changes)
    expected = generate(model, **options), generate(model, mask=None, **options)
    aa.hf.enable(model, "float")
    assert_close((generate(model, **options), generate(model, mask=None, **options)), expected)


@pytest.mark.parametrize("mode", MODES)
def test_a_cache_can_be_copied_and_cropped(mode):
    model = aa.hf.enable(stock_model(), mode, 2)
    whole = model(IDS, attention_mask=LEFT_PADDED)
    cache = copy.deepcopy(cache_of(whole))
    cache.crop(-1)
    again = model(IDS[:, -1:], attention_mask=LEFT_PADDED, **after(cache)).logits
    assert relative_error(again, whole.logits[:, -1:]) < 5e-3
    assert cache_of(whole).get_seq_length() == cache.get_seq_length() == 14


def test_padding_may_stand_anywhere():
    model, mask = stock_model(), torch.ones(3, 14, dtype=torch.bool)
    mask[0, 9:] = mask[1, 3:6] = mask[2] = False
    expected = model(IDS, attention_mask=mask).logits
    logits = aa.hf.enable(model, "float")(IDS, attention_mask=mask).logits
    assert_close(logits[mask], expected[mask], atol=1e-4, rtol=0)
    assert logits.isfinite().all()


def test_a_stock_cache_goes_on_under_enable_but_not_the_other_way():
    model = stock_model()
    expected, stock_cache = model(IDS).logits[:, 10:], cache_of(model(IDS[:, :10]))
    aa.hf.enable(model, "int8")
    assert relative_error(model(IDS[:, 10:], **after(stock_cache)).logits, expected) < 0.08
    our_cache = cache_of(model(IDS[:, :10]))
    with pytest.raises(RuntimeError, match="only an enabled model"):
        aa.hf.disable(model)(IDS[:, 10:], **after(our_cache))


def test_other_models_are_untouched_and_disable_leaves_nothing():
    model = stock_model()
    config, sibling = model.config, type(model)(model.config).eval()
    expected, sibling_expected, names = model(IDS).logits, sibling(IDS).logits, set(vars(model.model))
    aa.hf.enable(model, "sparse", 4)
    assert torch.equal(sibling(IDS).logits, sibling_expected)
    assert torch.equal(aa.hf.disable(copy.deepcopy(model))(IDS).logits, expected)
    assert not torch.equal(model(IDS).logits, expected)
    aa.hf.disable(aa.hf.disable(model))
    assert model.config is config
    assert set(vars(model.model)) == names
    assert not any(module._forward_pre_hooks for module in model.modules())


def test_what_is_unsupported_is_refused_by_name():
    with pytest.raises(ValueError, match="Gemma2ForCausalLM is not supported"):
        aa.hf.enable(stock_model("gemma2"))
    with pytest.raises(ValueError, match="add_cross_attention"):
        aa.hf.enable(stock_model("gpt2", add_cross_attention=True))
    with pytest.raises(ValueError, match="set_attention changes its mode"):
        aa.hf.enable(our_model())
    with pytest.raises(ValueError, match="Linear is not supported"):
        aa.hf.enable(torch.nn.Linear(1, 1))
    with pytest.raises(ValueError, match="head_dim is 8"):
        aa.hf.enable(stock_model(head_dim=8))
    model = aa.hf.enable(stock_model(attention_dropout=0.1))
    with pytest.raises(ValueError, match="packed"):
        model(IDS, position_ids=torch.arange(14)[None] % 7, use_cache=False)
    with pytest.raises(ValueError, match="attention_mask has shape"):
        model(IDS, attention_mask=torch.zeros(3, 1, 14, 14))
    with pytest.raises(ValueError, match="as the cache holds"):
        model(IDS[:, :1], **after(cache_of(model(IDS, attention_mask=LEFT_PADDED))))
    with pytest.raises(RuntimeError, match="no backward pass"):
        model(IDS).logits.sum().backward()
    with pytest.raises(ValueError, match=r"model\.eval"):
        model.train()(IDS)


def test_an_older_transformers_is_refused_by_name(monkeypatch):
    model = stock_model()
    monkeypatch.setattr("transformers.__version__", "5.5.4")
    with pytest.raises(RuntimeError, match=r"cannot serve transformers 5\.5\.4; allowed: 5\.14\.1 or later"):
        aa.hf.enable(model)


@pytest.mark.parametrize("mode", MODES[1:])
def test_the_calls_do_not_grow_with_the_batch(mode):
    model = aa.hf.enable(stock_model(num_hidden_layers=1), mode, 6)

    def launches(batch):
        with aa.simulate() as run:
            model(IDS[batch], attention_mask=LEFT_PADDED[batch])
        return [launch.operator for launch in run.launches]

    assert launches([0, 1, 2, 1]) == launches([1])


@pytest.mark.parametrize("mode", MODES)
def test_long_padded_prompts_in_parts_equal_each_prompt_alone(mode, monkeypatch):
    monkeypatch.setattr("ascend_attention.hf.ragged_attention.ROWS_AT_ONCE", 4)
    model = aa.hf.enable(stock_model(num_hidden_layers=1), mode, 6)
    positions = (LEFT_PADDED.cumsum(1) - 1).clamp(min=0)
    together = model(IDS, attention_mask=LEFT_PADDED, position_ids=positions).logits
    monkeypatch.undo()
    for ids, mask, logits in zip(IDS, LEFT_PADDED.bool(), together, strict=True):
        assert relative_error(logits[mask], model(ids[mask][None]).logits[0]) < 5e-3


@pytest.mark.parametrize("second", MODES)
def test_a_cache_goes_on_in_another_mode(second):
    model = aa.hf.enable(stock_model(num_hidden_layers=1), "sparse", 6)
    cache = cache_of(model(IDS[:, :12], attention_mask=LEFT_PADDED[:, :12]))
    expected = aa.hf.enable(model, second, 20)(IDS, attention_mask=LEFT_PADDED).logits[:, 12:]
    assert relative_error(model(IDS[:, 12:], attention_mask=LEFT_PADDED, **after(cache)).logits, expected) < 0.02


def test_a_cache_that_the_first_release_pickled_goes_on():
    stored = torch.load(ROOT / "tests/data/released/9744d05_hf_layer.pt", weights_only=False)
    model = aa.hf.enable(stock_model(num_hidden_layers=1), "sparse", 6)
    model.model.layers[0].self_attn.load_state_dict(stored["attention"])
    model.model.embed_tokens.load_state_dict(stored["embedding"])
    model.model.layers[0].input_layernorm.load_state_dict(stored["norm"])
    cache = cache_of(model(IDS[:, :1]))
    cache.layers[0] = stored["layer"]
    expected = model(IDS, attention_mask=LEFT_PADDED).logits[:, 12:]
    assert relative_error(model(IDS[:, 12:], attention_mask=LEFT_PADDED, **after(cache)).logits, expected) < 5e-3
