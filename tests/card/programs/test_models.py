"""Whole models, moved to the card."""

import copy

import pytest
import torch
import torch_npu  # noqa: F401
from torch.testing import assert_close

import ascend_attention as aa
from support.tiny_models import MODES, after, indexed_model, our_model, relative_error, stock_model, token_ids

transformers = pytest.importorskip("transformers", reason="needs the models extra")

IDS = token_ids(2, 9)
MASK = (torch.arange(9) >= torch.tensor([[0], [4]])).long()
MODELS = [("llama", None), *(("llama", mode) for mode in MODES), ("deepseek_v32", "int8"), ("glm_moe_dsa", "latent")]


def both(kind, mode):
    model = stock_model(kind) if kind == "llama" else indexed_model(kind, 6)
    model = model if mode is None else aa.hf.enable(model, mode, 6)
    return model, copy.deepcopy(model).to("npu")


@pytest.mark.parametrize("mode", MODES)
def test_our_llama_generates_the_cpus_tokens(mode):
    expected = our_model(mode, 6).generate(IDS, 3)
    assert_close(our_model(mode, 6).to("npu").generate(IDS.npu(), 3), expected, check_device=False)


@pytest.mark.parametrize(("kind", "mode"), MODELS)
def test_a_transformers_model_generates_the_cpus_tokens(kind, mode):
    tokens = [
        model.generate(IDS.to(model.device), attention_mask=MASK.to(model.device), max_new_tokens=3).cpu()
        for model in both(kind, mode)
    ]
    assert torch.equal(*tokens)


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize(("kind", "mode"), [("llama", "sparse_int8"), ("llama", "float"), ("glm_moe_dsa", "latent")])
@torch.no_grad()
def test_an_enabled_model_never_makes_the_host_wait(kind, mode, is_static):
    """A capture forbids that."""
    on_the_cpu, model = both(kind, mode)
    ids, mask, graph = IDS.npu(), MASK.npu(), torch.npu.NPUGraph()
    cache = transformers.StaticCache(model.config, 9) if is_static else transformers.DynamicCache(config=model.config)
    model(ids[:, :7], attention_mask=mask[:, :7], **after(cache))
    with torch.npu.graph(graph):
        logits = model(ids[:, 7:], attention_mask=mask, **after(cache)).logits
    graph.replay()
    assert relative_error(logits.cpu(), on_the_cpu(IDS, attention_mask=MASK).logits[:, 7:]) < 0.03


def test_the_indexer_trains():
    def losses(device):
        torch.manual_seed(0)
        projection, hidden = torch.nn.Linear(32, 5 * 16 + 4).to(device), torch.randn(1, 24, 32).to(device)
        optimizer, found = torch.optim.Adam(projection.parameters(), 0.02), []
        for _ in range(4):
            query, key, weights = projection(hidden).half().split([64, 16, 4], -1)
            given = query[:, -4:].unflatten(-1, (4, 16)), key[:, :, None], weights[:, -4:]
            _, scores = aa.lightning_indexer(*given, sparse_count=8, return_value=True)
            loss = -scores.float().log_softmax(-1)[..., 0].mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            found.append(loss.item())
        return found

    on_the_card = losses("npu")
    assert on_the_card == pytest.approx(losses("cpu"), rel=0.02)
    assert on_the_card[-1] < on_the_card[0] / 2
