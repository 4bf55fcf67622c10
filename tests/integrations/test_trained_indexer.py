import sys

import pytest
import torch

import ascend_attention as aa
from support.tiny_models import relative_error, stock_model, token_ids

K, TOKENS = 8, 40
IDS = token_ids(2, TOKENS)
MASKS = {
    "whole": torch.ones(2, TOKENS).long(),
    "left": (torch.arange(TOKENS) >= torch.tensor([[0], [7]])).long(),
    "gaps": (torch.arange(TOKENS) % torch.tensor([[5], [13]]) != 0).long(),
}


@pytest.fixture(params=["deepseek_v32", "glm_moe_dsa"])
def model(request):
    latent = {"q_lora_rank": 32, "kv_lora_rank": 16, "qk_rope_head_dim": 16, "qk_nope_head_dim": 16, "v_head_dim": 16}
    indexer = {"index_n_heads": 16, "index_head_dim": 32, "index_topk": K}
    layers = {"num_hidden_layers": 3, "first_k_dense_replace": 3, "num_key_value_heads": 4}
    if request.param == "glm_moe_dsa":
        layers["indexer_types"] = ["full", "shared", "full"]
    return stock_model(request.param, **latent, **indexer, **layers).bfloat16()


def compare_picks(model, monkeypatch):
    """Run the stock indexer on each call's input, and hold our picks against its scores. Returns the rows compared."""
    stock, compared, scores = sys.modules[type(model).__module__], [], []
    top_k = stock.select_topk_indices
    monkeypatch.setattr(stock, "select_topk_indices", lambda given, k: scores.append(given) or top_k(given, k))

    def compare(indexer, args, kwargs, ours):
        assert not scores
        theirs = type(indexer).forward(indexer, *args, **kwargs)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        counts, by_rank = torch.atleast_2d(kwargs["attention_mask"]), scores.pop()
        assert torch.equal(ours < 0, theirs < 0)
        picked = []
        for picks in (ours, theirs):
            ranks = counts.gather(1, (picks.flatten(1) - counts[0, 0] + 1).clamp(min=0)).view_as(picks) - 1
            picked.append(by_rank.gather(-1, ranks.clamp(min=0)).masked_fill(picks < 0, 0))
        # Equal scores, best first, mean equal picks but for ties.
        torch.testing.assert_close(*picked, atol=1e-5, rtol=1e-5)
        compared.append(ours.shape[1])

    for layer in model.model.layers:
        if layer.self_attn.indexer is not None:
            layer.self_attn.indexer.register_forward_hook(compare, with_kwargs=True)
    return compared


@pytest.mark.parametrize("mask", MASKS)
def test_picks_and_logits_agree_with_the_stock_code(model, mask, monkeypatch):
    expected = model(IDS, attention_mask=MASKS[mask]).logits
    compared = compare_picks(aa.hf.enable(model), monkeypatch)
    assert relative_error(model(IDS, attention_mask=MASKS[mask]).logits, expected) < 2**-8
    assert set(compared) == {TOKENS}


@pytest.mark.parametrize("options", [{}, {"cache_implementation": "static"}, {"num_beams": 2}], ids=str)
def test_generate_with_a_padded_batch(model, options, monkeypatch):
    options = {"attention_mask": MASKS["left"], "max_new_tokens": 4, **options}
    expected = model.generate(IDS, **options)
    compared = compare_picks(aa.hf.enable(model), monkeypatch)
    assert torch.equal(model.generate(IDS, **options), expected)
    assert set(compared) == {TOKENS, 1}


def test_packed_sequences(model, monkeypatch):
    ends = torch.tensor([0, 25, TOKENS], dtype=torch.int32)
    positions = torch.cat([torch.arange(25), torch.arange(15)])[None]
    compared = compare_picks(aa.hf.enable(model), monkeypatch)
    model(IDS[:1], position_ids=positions, cu_seq_lens_q=ends, cu_seq_lens_k=ends, use_cache=False)
    assert set(compared) == {TOKENS}


def test_the_kernel_runs_until_disable(model):
    indexers = sum(layer.self_attn.indexer is not None for layer in model.model.layers)
    expected = model(IDS[:1, :12]).logits
    with aa.simulate() as run:
        assert relative_error(aa.hf.enable(model)(IDS[:1, :12]).logits, expected) < 2**-8
        assert torch.equal(aa.hf.disable(model)(IDS[:1, :12]).logits, expected)
    assert [launch.operator for launch in run.launches] == ["LightningIndexer"] * indexers


def test_another_count_than_the_trained_one_is_refused(model):
    with pytest.raises(ValueError, match="allowed: 8, the config's index_topk"):
        aa.hf.enable(model, sparse_count=4)
