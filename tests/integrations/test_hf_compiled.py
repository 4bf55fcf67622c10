"""An enabled model compiles as one graph with a static cache, as the stock one does."""

from contextlib import nullcontext

import pytest
import torch

import ascend_attention as aa
from support.operator_samples import start_compiling_afresh
from support.tiny_models import MODES, after, deepseek_v4, indexed_model, relative_error, stock_model, token_ids

transformers = pytest.importorskip("transformers", reason="needs the models extra")

IDS = token_ids(2, 14)
MASK = (torch.arange(16) >= torch.tensor([[0], [7]])).long()
CASES = [
    *(("llama", mode) for mode in MODES),
    ("mistral", "sparse_int8"),
    *((kind, mode) for kind in ("deepseek_v32", "glm_moe_dsa") for mode in ("int8", "latent")),
    ("deepseek_v32", "latent_int8"),
]


def enabled(kind, mode):
    if kind in aa.hf.LLAMA_FAMILY:
        changes = {"sliding_window": 5} if kind == "mistral" else {}
        return aa.hf.enable(stock_model(kind, num_hidden_layers=1, **changes), mode, 6)
    return aa.hf.enable(indexed_model(kind), mode)


@pytest.mark.parametrize(("kind", "mode"), CASES)
@torch.no_grad()
def test_steps_with_a_static_cache(kind, mode):
    """The second sequence passes sparse_count in a compiled step."""
    model, graphs = enabled(kind, mode), []

    def steps(step):
        cache = transformers.StaticCache(model.config, 16)
        model(IDS[:, :11], attention_mask=MASK, **after(cache))
        return torch.cat(
            [step(each.clone(), attention_mask=MASK, **after(cache)).logits for each in IDS[:, 11:].split(1, 1)]
        )

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    with start_compiling_afresh():
        assert relative_error(steps(torch.compile(model, fullgraph=True, backend=backend)), steps(model)) < 1e-5
    assert "ascend_attention" in graphs[0].code
    assert len(graphs) == 1 or kind == "mistral"  # Its cache counts the tokens on the host.


@torch.no_grad()
def test_a_step_of_deepseek_v4_and_its_refusal_of_gaps():
    model = aa.hf.enable(deepseek_v4(num_hidden_layers=1, layer_types=["compressed_sparse_attention"]), "latent")

    def last(step, mask):
        cache = transformers.StaticCache(model.config, 16)
        model(IDS[:, :13], attention_mask=mask, cache=cache)
        return step(IDS[:, 13:], attention_mask=mask, cache=cache).logits

    with start_compiling_afresh():
        compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
        assert relative_error(last(compiled, MASK), last(model, MASK)) < 1e-5
        with pytest.raises(RuntimeError, match="padding stands between the tokens of a window"):
            last(compiled, MASK * (torch.arange(16) != 11))


@pytest.mark.parametrize(("kind", "mode"), [("llama", "sparse"), ("deepseek_v32", "latent")])
def test_a_prompt_without_a_cache_and_with_gradients_on(kind, mode):
    model = enabled(kind, mode)
    with start_compiling_afresh():
        logits = torch.compile(model, fullgraph=True, backend="aot_eager")(IDS, use_cache=False).logits
    assert relative_error(logits, model(IDS, use_cache=False).logits) < 1e-5
    with nullcontext() if mode == "latent" else pytest.raises(RuntimeError, match="no backward pass"):
        logits.sum().backward()
