"""Models with a trained indexer under `aa.hf`, against their stock code."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention._torch import private
from ascend_attention.hf.stock import counts_tokens
from ascend_attention.hf.trained_indexer import ALSO_WITH_A_MASK, ROTATIONS
from support.tiny_models import (
    EXPERTS,
    after,
    assert_alike,
    cache_of,
    indexed_model,
    note_picks,
    relative_error,
    token_ids,
)

transformers = pytest.importorskip("transformers", reason="needs the models extra")

K, TOKENS = 8, 40
IDS = token_ids(2, TOKENS)
MASKS = {
    "whole": torch.ones(2, TOKENS).long(),
    "left": (torch.arange(TOKENS) >= torch.tensor([[0], [7]])).long(),
    "gaps": (torch.arange(TOKENS) % torch.tensor([[5], [13]]) != 0).long(),
}
each_attention = pytest.mark.parametrize("attention", ["int8", "latent"])


@pytest.fixture(params=["deepseek_v32", "glm_moe_dsa"])
def model(request):
    return indexed_model(request.param)


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("kind", ROTATIONS)
def test_the_picks_are_the_stock_ones(kind, mask):
    if kind not in transformers.CONFIG_MAPPING:
        pytest.skip(f"transformers {transformers.__version__} has no {kind}")
    model, real = indexed_model(kind, **EXPERTS, auto=transformers.AutoModel).bfloat16(), MASKS[mask].bool()
    if not counts_tokens(model) and kind not in ALSO_WITH_A_MASK:
        with pytest.raises(RuntimeError, match=f"cannot serve {kind} in transformers {transformers.__version__}"):
            aa.hf.enable(model)
        return
    noted = note_picks(model)
    model(IDS, attention_mask=MASKS[mask])
    stock, count = noted[0], len(noted)
    aa.hf.enable(model)(IDS, attention_mask=MASKS[mask])
    for sequence, row in real.nonzero().tolist():
        seen = set(real[sequence, : row + 1].nonzero()[:, 0].tolist())  # Older versions list hidden keys too.
        assert set(noted[count][sequence, row].tolist()) - {-1} == set(stock[sequence, row].tolist()) & seen


@each_attention
@pytest.mark.parametrize("mask", MASKS)
def test_the_logits_are_the_stock_ones(model, mask, attention):
    expected, real = model(IDS, attention_mask=MASKS[mask]).logits, MASKS[mask].bool()
    logits = aa.hf.enable(model, attention)(IDS, attention_mask=MASKS[mask]).logits
    assert logits.isfinite().all()
    assert_alike(logits[real], expected[real])
    assert torch.equal(aa.hf.disable(model)(IDS, attention_mask=MASKS[mask]).logits, expected)


@each_attention
@pytest.mark.parametrize("options", [{}, {"cache_implementation": "static"}, {"num_beams": 2}], ids=str)
def test_generate_with_a_padded_batch(model, options, attention):
    options = {"attention_mask": MASKS["left"], "max_new_tokens": 4, **options}
    expected = model.generate(IDS, **options)
    assert torch.equal(aa.hf.enable(model, attention).generate(IDS, **options), expected)
    assert torch.equal(aa.hf.disable(model).generate(IDS, **options), expected)


@each_attention
@pytest.mark.parametrize("is_static", [False, True])
def test_chunks_with_gaps_equal_one_pass(model, attention, is_static):
    mask, config = MASKS["gaps"], aa.hf.enable(model, attention).config
    cache = transformers.StaticCache(config, TOKENS + 5) if is_static else transformers.DynamicCache(config=config)
    steps = [
        model(IDS[:, start:end], attention_mask=mask[:, :end], **after(cache)).logits
        for start, end in ((0, 12), (12, 13), (13, 14), (14, TOKENS))
    ]
    assert_alike(torch.cat(steps, 1)[mask.bool()], model(IDS, attention_mask=mask).logits[mask.bool()])


@each_attention
def test_packed_sequences(model, attention):
    ends = torch.tensor([0, 25, 25, TOKENS], dtype=torch.int32)
    positions = torch.cat([torch.arange(25), torch.arange(15)])[None]
    options = {"position_ids": positions, "cu_seq_lens_q": ends, "cu_seq_lens_k": ends, "use_cache": False}
    expected = torch.cat([model(IDS[:1, :25]).logits, model(IDS[:1, 25:]).logits], 1)
    if counts_tokens(model):
        assert_alike(aa.hf.enable(model, attention)(IDS[:1], **options).logits, expected)
    else:
        with pytest.raises(ValueError, match="packed"):
            aa.hf.enable(model, attention)(IDS[:1], **options)


@each_attention
def test_each_layer_makes_one_call_of_each_kernel_until_disable(model, attention):
    expected = []
    for layer in model.model.layers:
        expected += ["LightningIndexer"] * (layer.self_attn.indexer is not None)
        expected += ["IndexedFlashAttention"] * (attention == "latent")
    options = {"input_ids": IDS[:, :12], "attention_mask": MASKS["left"][:, :12]}
    with aa.simulate() as run:
        ours, stock = aa.hf.enable(model, attention)(**options).logits, aa.hf.disable(model)(**options).logits
    assert_alike(ours[:, 7:], stock[:, 7:])
    assert [launch.operator for launch in run.launches] == expected


def test_latent_attention_makes_no_tensor_of_rows_by_keys(model):
    shapes = set()

    class Shapes(private.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, given=(), named=None):
            result = function(*given, **named or {})
            shapes.add(getattr(result, "shape", ()))
            return result

    cache = cache_of(aa.hf.enable(model, "latent")(IDS[:, :26], attention_mask=MASKS["left"][:, :26]))
    with Shapes():
        model(IDS[:, 26:37], attention_mask=MASKS["left"][:, :37], **after(cache))
    assert any(37 in shape for shape in shapes)
    assert not any(11 in shape and 37 in shape for shape in shapes)
    assert cache.layers[0].keys.shape == (2, 1, 37, 512)


def test_latent_attention_in_bf16(model):
    expected = model.bfloat16()(IDS[:, :K]).logits
    assert relative_error(aa.hf.enable(model, "latent")(IDS[:, :K]).logits, expected) < 0.02


def test_what_does_not_fit_is_refused_by_name(model, monkeypatch):
    with pytest.raises(ValueError, match="allowed: 8, the config's index_topk"):
        aa.hf.enable(model, sparse_count=4)
    with pytest.raises(ValueError, match="kv_lora_rank is 16; allowed with latent attention: 512"):
        aa.hf.enable(indexed_model("deepseek_v32", kv_lora_rank=16), "latent")
    with pytest.raises(ValueError, match="attention is 'latent' for a llama model"):
        aa.hf.enable(indexed_model("llama"), "latent")
    attention = model.model.layers[0].self_attn
    attention.kv_b_proj = torch.nn.Sequential(attention.kv_b_proj)
    with pytest.raises(ValueError, match="kv_b_proj is a Sequential"):
        aa.hf.enable(model, "latent")
    monkeypatch.setattr(type(attention.indexer), "forward", lambda self, hidden_states, other: None)
    with pytest.raises(RuntimeError, match=f"does not know transformers {transformers.__version__}, whose .*other"):
        aa.hf.enable(model)
    assert "forward" not in vars(attention)
