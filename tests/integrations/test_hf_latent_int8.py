"""`attention="latent_int8"`: int8 index keys, and packed latent rows."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.hf.stock import counts_tokens
from support.tiny_models import (
    after,
    assert_alike,
    cache_of,
    glm5,
    indexed_model,
    note_picks,
    relative_error,
    token_ids,
)

transformers = pytest.importorskip("transformers", reason="needs the models extra")

TOKENS = 40
IDS = token_ids(2, TOKENS)
MASK = (torch.arange(TOKENS) >= torch.tensor([[0], [7]])).long()
REAL = MASK.bool()


@pytest.fixture(params=["deepseek_v32", "glm_moe_dsa", "glm5_next"])
def model(request):
    return glm5() if request.param == "glm5_next" else indexed_model(request.param)


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def share_of_float_picks(model):
    if not counts_tokens(model):
        pytest.skip("before 5.26, latent attention does not call the indexer's module")
    noted = note_picks(model)
    aa.hf.enable(model, "int8")(IDS)
    count = len(noted)
    aa.hf.enable(model, "latent_int8")(IDS)
    return (noted[count][:, 20:, :, None] == noted[0][:, 20:, None]).any(-1).float().mean()


def test_the_logits_are_near_the_stock_ones(model):
    expected = model(IDS, attention_mask=MASK).logits
    ours = aa.hf.enable(model, "latent_int8")(IDS, attention_mask=MASK)
    assert_alike(ours.logits[REAL], expected[REAL], limit=0.02, share=0.4)  # One swapped pick of 8 moves a row far.
    assert relative_error(ours.logits[0, :8], expected[0, :8]) < 0.02  # These rows read all their keys.
    keys = cache_of(ours).layers[0].keys
    assert (keys.dtype, keys.shape) == (torch.int8, (2, 1, TOKENS, 656))
    assert torch.equal(aa.hf.disable(model)(IDS, attention_mask=MASK).logits, expected)


def test_nearly_all_picks_are_the_float_ones(model):
    assert share_of_float_picks(model) > 0.98


def test_a_huge_channel_of_the_index_keys_does_not_drown_the_others():
    model = indexed_model("deepseek_v32")
    indexer = model.model.layers[0].self_attn.indexer
    indexer.k_norm.bias[-1] = 60
    indexer.wq_b.weight.unflatten(0, (indexer.n_heads, -1))[:, -1] = 0
    assert share_of_float_picks(model) > 0.96


@pytest.mark.parametrize("is_static", [False, True])
def test_steps_equal_one_pass(model, is_static):
    config = aa.hf.enable(model, "latent_int8").config
    cache = transformers.StaticCache(config, TOKENS + 5) if is_static else transformers.DynamicCache(config=config)
    steps = [
        model(IDS[:, start:end], attention_mask=MASK[:, :end], **after(cache)).logits
        for start, end in ((0, 2), (2, 13), (13, 14), (14, TOKENS))
    ]
    assert_alike(torch.cat(steps, 1)[REAL], model(IDS, attention_mask=MASK).logits[REAL])


def test_beams_follow_their_cache(model):
    options = {"attention_mask": MASK, "max_new_tokens": 4, "num_beams": 2}
    aa.hf.enable(model, "latent_int8")
    assert torch.equal(model.generate(IDS, **options), model.generate(IDS, use_cache=False, **options))


def test_a_cache_can_be_cropped():
    model = aa.hf.enable(indexed_model("deepseek_v32").bfloat16(), "latent_int8")
    whole = model(IDS, attention_mask=MASK)
    cache_of(whole).crop(-5)
    assert_alike(model(IDS[:, -5:], attention_mask=MASK, **after(cache_of(whole))).logits, whole.logits[:, -5:], 0.01)


def test_packed_sequences():
    model = aa.hf.enable(indexed_model("glm_moe_dsa"), "latent_int8")
    if not counts_tokens(model):
        pytest.skip("needs transformers 5.26")
    ends, positions = torch.tensor([0, 25, TOKENS], dtype=torch.int32), torch.arange(TOKENS)[None] % 25
    logits = model(IDS[:1], position_ids=positions, cu_seq_lens_q=ends, cu_seq_lens_k=ends, use_cache=False).logits
    assert_alike(logits[:, 25:], model(IDS[:1, 25:]).logits, limit=0.02, share=0.6)


def test_a_cache_of_another_form_is_refused_until_it_is_reset():
    model = indexed_model("deepseek_v32")
    cache = transformers.StaticCache(model.config, TOKENS)
    aa.hf.enable(model, "latent")(IDS[:, :20], **after(cache))
    with pytest.raises(ValueError, match="the cache holds float latent rows"):
        aa.hf.enable(model, "latent_int8")(IDS[:, 20:], **after(cache))
    cache.reset()
    assert_alike(model(IDS[:, :20], **after(cache)).logits, model(IDS[:, :20]).logits)
    with pytest.raises(ValueError, match=r"holds packed int8 rows with rope in torch\.float16; .* torch\.bfloat16"):
        model.bfloat16()(IDS[:, 20:], **after(cache))
    with pytest.raises(ValueError, match="the cache holds packed int8 rows"):
        aa.hf.enable(model, "latent")(IDS[:, 20:], **after(cache))


def test_on_the_simulator():
    model = aa.hf.enable(indexed_model("deepseek_v32", num_hidden_layers=1), "latent_int8")
    options = {"input_ids": IDS[:, :12], "attention_mask": MASK[:, :12]}
    expected = model(**options).logits
    with aa.simulate() as run:
        assert_alike(model(**options).logits[:, 7:], expected[:, 7:])
    operators = ["AaSetPackedRows", "RowQuantize", "RowQuantize", "Int8LightningIndexer"]
    assert [launch.operator for launch in run.launches] == [*operators, "AaKvQuantSparseFlashAttention"]


def test_what_does_not_fit_is_refused_by_name():
    with pytest.raises(ValueError, match="attention is 'latent_int8' for a llama model"):
        aa.hf.enable(indexed_model("llama"), "latent_int8")
    model = aa.hf.enable(indexed_model("deepseek_v32"), "latent_int8").requires_grad_(False)
    model.model.layers[-1].self_attn.kv_a_layernorm.requires_grad_()
    with torch.enable_grad(), pytest.raises(RuntimeError, match="no backward pass"):
        model(IDS).logits.sum().backward()
