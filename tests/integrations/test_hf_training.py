"""Training DeepSeek-V3.2 and GLM under latent attention, against autograd on their stock code."""

import copy

import pytest
import torch

import ascend_attention as aa
from ascend_attention.hf.stock import counts_tokens
from ascend_attention.hf.trained_indexer import project
from support.tiny_models import glm5, indexed_model, relative_error, token_ids

transformers = pytest.importorskip("transformers", reason="needs the models extra")

TOKENS = 24
IDS = token_ids(2, TOKENS)
MASKS = {
    "whole": torch.ones(2, TOKENS).long(),
    "left": (torch.arange(TOKENS) >= torch.tensor([[0], [7]])).long(),
    "gaps": (torch.arange(TOKENS) % torch.tensor([[5], [13]]) != 3).long(),
}
each_kind = pytest.mark.parametrize("kind", ["deepseek_v32", "glm_moe_dsa"])
each_stage = pytest.mark.parametrize("dense", [False, True])


def batch(mask):
    """No padding is predicted, and none predicts."""
    is_real = MASKS[mask].bool()
    return {
        "input_ids": IDS,
        "attention_mask": MASKS[mask],
        "labels": IDS.masked_fill(~(is_real & is_real.roll(1, 1)), -100),
    }


def gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return {name: each.grad for name, each in model.named_parameters() if each.grad is not None}


def assert_alike(found, expected, limit=0.01):
    assert found.keys() == expected.keys() and expected
    for name, wanted in expected.items():
        assert (found[name] - wanted).norm() <= limit * wanted.norm(), name


@each_kind
@pytest.mark.parametrize("mask", MASKS)
def test_the_gradients_of_the_language_loss_are_the_stock_ones(kind, mask):
    model = indexed_model(kind).train()
    expected = gradients(model, model(**batch(mask)).loss)
    assert_alike(gradients(model, aa.hf.enable(model, "latent")(**batch(mask)).loss), expected)


def test_so_are_those_of_glm_with_pooled_index_keys():
    model = glm5().train()
    expected = gradients(model, model(**batch("whole")).loss)
    assert_alike(gradients(model, aa.hf.enable(model, "latent")(**batch("whole")).loss), expected, 0.02)


def test_an_fp32_model_keeps_gradients_that_fp16_cannot_hold():
    model = aa.hf.enable(indexed_model("deepseek_v32").train(), "latent")

    def scaled(factor):
        output, losses = aa.hf.forward_with_indexer_losses(model, **batch("left"))
        found = gradients(model, (output.loss + sum(each.mean() for each in losses.values())) * factor)
        return {name: each / factor for name, each in found.items()}

    assert_alike(scaled(2.0**-30), scaled(1.0), 1e-5)


def test_autocast_trains_in_bf16():
    model = indexed_model("deepseek_v32", k=TOKENS).train()
    expected = gradients(model, model(**batch("left")).loss)
    with torch.autocast("cpu", torch.bfloat16):
        output, losses = aa.hf.forward_with_indexer_losses(aa.hf.enable(model, "latent"), **batch("left"))
    found = gradients(model, output.loss + sum(each.mean() for each in losses.values()))
    assert_alike({name: found.pop(name) for name in expected}, expected, 0.05)
    assert found and all(".indexer." in name and each.isfinite().all() for name, each in found.items())


def test_the_losses_arrive_when_a_wrapper_rebuilds_the_layers_arguments():
    """As FSDP does, to cast them."""
    rebuild = pytest.importorskip("torch.distributed.utils")._apply_to_tensors
    model = aa.hf.enable(indexed_model("deepseek_v32").train(), "latent")
    expected = aa.hf.forward_with_indexer_losses(model, IDS)[1]
    for layer in model.model.layers:
        layer.register_forward_pre_hook(lambda _, *given: rebuild(torch.clone, given), with_kwargs=True)
    assert_alike(aa.hf.forward_with_indexer_losses(model, IDS)[1], expected, 1e-6)


def stock_losses(model, inputs):
    """KL(P || softmax I), from the probabilities of the stock model's eager attention."""
    model.set_attn_implementation("eager")
    losses = {}

    def note(module, positional, named, result):
        hidden = (positional[0] if positional else named["hidden_states"]).detach()
        low_rank = module.q_a_layernorm(module.q_a_proj(hidden)).detach()
        new, key = project(module.indexer, hidden, low_rank, named["position_embeddings"])
        # A product near 0 falls on the same side of the ReLU only if its factors are rounded alike.
        query, key = (each + (each.half() - each).detach() for each in (new.query, key))
        scores = (query @ key[:, None].mT * module.indexer.head_dim**-0.5).relu()
        scores = (new.weights[:, :, None] @ scores)[:, :, 0] * module.indexer.n_heads**-0.5
        target = result[1].detach().mean(1)
        logs = scores.masked_fill(target == 0, -1e4).log_softmax(-1)
        losses[module.layer_idx] = (target.xlogy(target) - target * logs).sum(-1) * inputs["attention_mask"]

    for layer in model.model.layers:
        if layer.self_attn.indexer is not None:
            layer.self_attn.register_forward_hook(note, with_kwargs=True)
    return model(**inputs), losses


@each_kind
@each_stage
@pytest.mark.parametrize("mask", MASKS)
def test_the_indexer_losses_follow_the_stock_attention_and_train_only_the_indexers(kind, dense, mask):
    stock, model = indexed_model(kind, k=TOKENS if dense else 8).train(), indexed_model(kind).train()
    expected_output, expected = stock_losses(stock, batch(mask))
    output, losses = aa.hf.forward_with_indexer_losses(aa.hf.enable(model, "latent"), **batch(mask), dense=dense)
    assert relative_error(output.loss, expected_output.loss) < 1e-4
    assert_alike(losses, expected)
    found = gradients(model, sum(each.sum() for each in losses.values()))
    wanted = gradients(stock, sum(each.sum() for each in expected.values()))
    # Only the first layer's inputs are the same to the bit. In the others, a product may cross the ReLU's kink.
    assert_alike(found, wanted, 0.1)
    assert_alike(*({name: each[name] for name in each if ".layers.0." in name} for each in (found, wanted)))
    assert all(".indexer." in name for name in found)


@each_kind
@each_stage
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_changes_no_gradient(kind, dense, reentrant):
    def step(model):
        output, losses = aa.hf.forward_with_indexer_losses(aa.hf.enable(model, "latent"), **batch("gaps"), dense=dense)
        return gradients(model, output.loss + sum(each.mean() for each in losses.values()))

    model = indexed_model(kind).train()
    checkpointed = copy.deepcopy(model)
    checkpointed.gradient_checkpointing_enable({"use_reentrant": reentrant})
    assert_alike(step(checkpointed), step(model), 1e-5)


@each_stage
def test_packed_sequences_get_the_losses_that_each_would_alone(dense):
    model = aa.hf.enable(indexed_model("deepseek_v32"), "latent")
    if not counts_tokens(model):
        pytest.skip("packed sequences need transformers 5.26")
    ends, positions = torch.tensor([0, 15, 15, TOKENS]).int(), torch.cat([torch.arange(15), torch.arange(9)])[None]
    options = {"position_ids": positions, "cu_seq_lens_q": ends, "cu_seq_lens_k": ends, "dense": dense}
    parts = [aa.hf.forward_with_indexer_losses(model, ids, dense=dense)[1] for ids in IDS[:1].split([15, 9], 1)]
    expected = {layer: torch.cat([part[layer] for part in parts], 1) for layer in parts[0]}
    assert_alike(aa.hf.forward_with_indexer_losses(model, IDS[:1], **options)[1], expected)


def test_what_gives_no_losses_is_refused_by_name():
    model = indexed_model("deepseek_v32")
    for attention, options, message in [
        ("int8", {}, "no layer gave a loss"),
        ("latent_int8", {}, "attention is 'latent_int8'"),
        ("latent", {"use_cache": True}, "a cache is given"),
    ]:
        with pytest.raises(ValueError, match=message):
            aa.hf.forward_with_indexer_losses(aa.hf.enable(model, attention), IDS, **options)


def test_pooled_index_keys_are_refused_by_name():
    with pytest.raises(ValueError, match="glm5_next_text pools its index keys"):
        aa.hf.forward_with_indexer_losses(aa.hf.enable(glm5(), "latent"), IDS)
