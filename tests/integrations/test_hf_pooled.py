"""DeepSeek-V4 and GLM-5.3 under `aa.hf`, against their stock code."""

import copy
import pickle

import pytest
import torch

import ascend_attention as aa
from support.tiny_models import assert_alike, deepseek_v4, glm5, note_picks, relative_error, stock_model, token_ids

transformers = pytest.importorskip("transformers", reason="needs the models extra")

TOKENS = 43
IDS, PLACES = token_ids(3, TOKENS), torch.arange(TOKENS)
MASKS = {
    "whole": torch.ones(3, TOKENS).long(),
    "left": (torch.tensor([[0], [7], [41]]) <= PLACES).long(),
    "right": (torch.tensor([[TOKENS], [30], [0]]) > PLACES).long(),
    "gaps": torch.stack([PLACES % 5 != 0, (PLACES < 9) | (PLACES > 19), PLACES > 2]).long(),
}
STEPS = ((0, 3), (3, 14), (14, 15), (15, 16), (16, 17), (17, 42), (42, TOKENS))


@pytest.fixture(params=[deepseek_v4, glm5])
def model(request):
    return request.param()


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def assert_nearly_all_alike(actual, expected):
    assert_alike(actual, expected, limit=5e-3, share=0.95)


def in_steps(model, cache, mask, steps=STEPS, ids=IDS):
    parts = [model(ids[:, start:end], attention_mask=mask[:, :end], cache=cache).logits for start, end in steps]
    return torch.cat(parts, 1)


@pytest.mark.parametrize("mask", MASKS)
def test_the_picks_are_the_stock_ones(model, mask):
    noted, real = note_picks(model), MASKS[mask].bool()
    model(IDS, attention_mask=MASKS[mask])
    aa.hf.enable(model)(IDS, attention_mask=MASKS[mask])
    stock, ours = (picks.sort().values[real] for picks in noted)
    assert (stock == ours).all(1).float().mean() > 0.97


@pytest.mark.parametrize("attention", ["int8", "latent"])
@pytest.mark.parametrize("mask", MASKS)
def test_the_logits_are_the_stock_ones(model, mask, attention):
    expected, real = model(IDS, attention_mask=MASKS[mask]).logits, MASKS[mask].bool()
    logits = aa.hf.enable(model, attention)(IDS, attention_mask=MASKS[mask]).logits
    assert logits.isfinite().all()
    assert_nearly_all_alike(logits[real], expected[real])
    assert torch.equal(aa.hf.disable(model)(IDS, attention_mask=MASKS[mask]).logits, expected)
    assert not any("forward" in vars(module) for module in model.modules())


def test_a_left_padded_sequence_gets_what_it_does_alone(model):
    expected = model(IDS[1:2, 7:]).logits[0]
    assert_nearly_all_alike(aa.hf.enable(model, "latent")(IDS, attention_mask=MASKS["left"]).logits[1, 7:], expected)


def test_without_a_mask_or_a_cache(model):
    expected = model(IDS).logits
    assert_nearly_all_alike(aa.hf.enable(model, "latent")(IDS, use_cache=False).logits, expected)
    assert_nearly_all_alike(model(IDS[:, :1]).logits, expected[:, :1])


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize("mask", ["left", "gaps"])
def test_steps_equal_the_stock_ones(model, mask, is_static):
    def logits():
        config = model.config
        cache = transformers.StaticCache(config, TOKENS + 5) if is_static else transformers.DynamicCache(config=config)
        return in_steps(model, cache, MASKS[mask])[MASKS[mask].bool()]

    expected = logits()
    aa.hf.enable(model, "latent")
    assert_nearly_all_alike(logits(), expected)


@pytest.mark.parametrize("options", [{}, {"cache_implementation": "static"}, {"num_beams": 2}], ids=str)
def test_generate_with_a_padded_batch(model, options):
    options = {"attention_mask": MASKS["left"], "max_new_tokens": 6, **options}
    expected = model.generate(IDS, **options)
    assert torch.equal(aa.hf.enable(model, "latent").generate(IDS, **options), expected)


def test_speculation_rolls_the_cache_back(model):
    ids, options = IDS[:1, :9].repeat(1, 3), {"max_new_tokens": 10, "return_dict_in_generate": True}
    expected = model.generate(ids, output_logits=True, **options)
    ours = aa.hf.enable(model, "latent").generate(ids, output_logits=True, prompt_lookup_num_tokens=5, **options)
    assert_alike(torch.cat(ours.logits), torch.cat(expected.logits), limit=5e-3)


@pytest.mark.parametrize("starts_enabled", [True, False])
def test_a_cache_passes_between_an_enabled_model_and_a_stock_one(model, starts_enabled):
    mask, cache = MASKS["left"], transformers.DynamicCache(config=model.config)
    expected, enabled = model(IDS, attention_mask=mask).logits, aa.hf.enable(copy.deepcopy(model), "latent")
    first, second = (enabled, model) if starts_enabled else (model, pickle.loads(pickle.dumps(enabled)))
    in_steps(first, cache, mask, [(0, 22)])
    assert_nearly_all_alike(in_steps(second, cache, mask, [(22, 23), (23, TOKENS)])[:2], expected[:2, 22:])


def test_cropping_needs_the_recorded_past_as_in_the_stock_model():
    model, mask = aa.hf.enable(deepseek_v4(), "latent"), MASKS["left"][:2]
    whole = model(IDS[:2], attention_mask=mask)
    with pytest.raises(RuntimeError, match=r"past|history"):
        whole.cache.crop(-9)
    cache = transformers.DynamicCache(config=model.config)
    cache.activate_past_recording()
    in_steps(model, cache, mask, [(0, 20), (20, 39)], torch.cat([IDS[:2, :30], IDS[:2, :9]], 1))
    cache.crop(-9)
    assert_nearly_all_alike(in_steps(model, cache, mask, [(30, TOKENS)], IDS[:2]), whole.logits[:, 30:])


def test_deepseek_v4_with_its_real_widths_and_ratios():
    """The entries pass a page, and the window goes round its pages."""
    attention = {"head_dim": 512, "partial_rotary_factor": 0.125, "sliding_window": 128, "num_attention_heads": 2}
    model = deepseek_v4(**attention, compress_rates=None, index_head_dim=128, index_topk=16, initializer_range=0.05)
    ids, mask = token_ids(2, 300), (torch.arange(300) >= torch.tensor([[0], [39]])).long()
    expected, cache = model(ids, attention_mask=mask).logits, transformers.DynamicCache(config=model.config)
    steps = [(0, 254), *((start, start + 1) for start in range(254, 262)), (262, 300)]
    logits = in_steps(aa.hf.enable(model, "latent"), cache, mask, steps, ids)
    assert_nearly_all_alike(logits[mask.bool()], expected[mask.bool()])
    assert_alike(logits[:, 254:], expected[:, 254:])


@pytest.mark.parametrize("mask", ["left", "gaps"])
def test_deepseek_v4_with_only_windows(mask):
    model, real = deepseek_v4(num_hidden_layers=1), MASKS[mask].bool()
    expected, cache = model(IDS, attention_mask=MASKS[mask]).logits, transformers.DynamicCache(config=model.config)
    assert relative_error(in_steps(aa.hf.enable(model, "latent"), cache, MASKS[mask])[real], expected[real]) < 3e-3


def test_in_bf16(model):
    """Every row reads all its keys, so no pick can be swapped."""
    ids, cache = IDS[:, :15], transformers.DynamicCache(config=model.config)
    expected = model(ids).logits
    stock_error = relative_error(model.bfloat16()(ids).logits, expected)
    logits = in_steps(aa.hf.enable(model, "latent"), cache, MASKS["whole"], STEPS[:3])
    assert relative_error(logits, expected) < 1.5 * stock_error


@pytest.mark.parametrize("has_tail", [True, False])
def test_glm_with_packed_sequences(has_tail):
    model = glm5(num_hidden_layers=2, layer_types=["indexed_attention"] * 2, index_kpool_always_select_tail=has_tail)
    ends, noted = torch.tensor([0, 22, 22, 24, TOKENS], dtype=torch.int32), note_picks(model)
    options = {"cu_seq_lens_q": ends, "cu_seq_lens_k": ends, "use_cache": False}
    model(IDS[:1], **options)
    aa.hf.enable(model, "latent")(IDS[:1], **options)
    assert torch.equal(*(picks.sort().values.int() for picks in noted))


@pytest.mark.parametrize(
    ("make", "operators"),
    [
        (deepseek_v4, {"AaCompressor": 3, "LightningIndexer": 1, "AaSparseAttnSharedkv": 3, "SetRows": 3}),
        (glm5, {"LightningIndexer": 1, "IndexedFlashAttention": 2}),
    ],
)
def test_on_the_simulator(make, operators):
    model, mask, steps = make(), MASKS["left"][:2, :24], [(0, 23), (23, 24)]
    expected, cache = model(IDS[:2, :24], attention_mask=mask).logits, transformers.DynamicCache(config=model.config)
    with aa.simulate() as run:
        logits = in_steps(aa.hf.enable(model, "latent"), cache, mask, steps, IDS[:2])
    assert_nearly_all_alike(logits[mask.bool()], expected[mask.bool()])
    launched = [launch.operator for launch in run.launches]
    assert {name: launched.count(name) / len(steps) for name in launched} == operators


@pytest.mark.parametrize("name", ["sinks", "kv_proj.weight", "compressor.position_bias"])
def test_deepseek_v4_refuses_a_backward_pass(name):
    model = aa.hf.enable(deepseek_v4(), "latent").requires_grad_(False)
    model.model.layers[2].self_attn.get_parameter(name).requires_grad_()
    with torch.enable_grad(), pytest.raises(RuntimeError, match="no backward pass"):
        model(IDS).logits.sum().backward()


def test_what_does_not_fit_is_refused_by_name():
    model = deepseek_v4(attention_dropout=0.1)
    with pytest.raises(ValueError, match="attention is 'latent_int8' for a deepseek_v4 model"):
        aa.hf.enable(model, "latent_int8")
    with pytest.raises(ValueError, match="head_dim is 528"):
        aa.hf.enable(deepseek_v4(head_dim=528, partial_rotary_factor=1 / 33), "latent")
    with pytest.raises(ValueError, match="compress_rates has 256"):
        aa.hf.enable(deepseek_v4(compress_rate_hca=256), "latent")
    with pytest.raises(ValueError, match="index_kpool is 256"):
        aa.hf.enable(glm5(index_kpool=256, index_topk=256))
    aa.hf.enable(model, "latent")
    with pytest.raises(ValueError, match="packed"):
        model(IDS, position_ids=PLACES[None] % 7, use_cache=False)
    with pytest.raises(ValueError, match=r"model\.eval"):
        model.train()(IDS)
    compressor = model.model.layers[2].self_attn.compressor
    compressor.gate_proj = torch.nn.Sequential(compressor.gate_proj)
    with pytest.raises(ValueError, match="gate_proj is a Sequential"):
        aa.hf.enable(model, "latent")


@pytest.mark.parametrize("attention", ["int8", "latent"])
def test_an_older_deepseek_v4_is_refused_by_name(attention, monkeypatch):
    model = stock_model(
        "deepseek_v4", num_hidden_layers=1, n_routed_experts=2, o_groups=2, o_lora_rank=8, q_lora_rank=8
    )
    monkeypatch.setattr("transformers.__version__", "5.14.1")
    with pytest.raises(RuntimeError, match=r"cannot serve deepseek_v4 in transformers 5\.14\.1; allowed: 5\.27"):
        aa.hf.enable(model, attention)
