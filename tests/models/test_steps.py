"""Under `aa.hf`, cutting a text into steps changes only rounding, whatever cache holds it."""

import copy

import pytest
import torch

import ascend_attention as aa
from support.tiny_models import MODES, stock_model, token_ids

transformers = pytest.importorskip("transformers", reason="needs the models extra")

COUNT, LENGTH = 6, 32
IDS = token_ids(3, LENGTH)
PADDED = torch.ones(3, LENGTH, dtype=torch.long)
PADDED[1, :5] = PADDED[2, 3:12] = PADDED[2, 20] = 0
CACHES = {
    "default": lambda config: transformers.DynamicCache(config=config),
    "without a config": lambda config: transformers.DynamicCache(),
    "static": lambda config: transformers.StaticCache(config, LENGTH + 3),
}


def windowed(mode, window):
    """One layer, since in the next a rounded key could swap a pick."""
    return aa.hf.enable(stock_model("mistral", sliding_window=window, num_hidden_layers=1), mode, COUNT)


def assert_only_rounded(actual, expected, mode):
    errors = (actual - expected).norm(dim=-1) / expected.norm(dim=-1)
    assert errors.max() < {"float": 1e-5, "sparse": 2e-3}.get(mode, 0.02)


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("cuts", [1, [5, 1, 1, 14, 11]], ids=str)
@pytest.mark.parametrize("mask", [torch.ones_like(PADDED), PADDED], ids=["whole", "padded"])
@pytest.mark.parametrize("window", [None, 4, 11])
@pytest.mark.parametrize("kind", CACHES)
@pytest.mark.parametrize("mode", MODES)
def test_steps_equal_one_pass(mode, kind, window, mask, cuts):
    model = windowed(mode, window)
    cache, logits, end = CACHES[kind](model.config), [], 0
    for piece in IDS.split(cuts, 1):
        end += piece.shape[1]
        logits.append(model(piece, attention_mask=mask[:, :end], cache=cache).logits)
    expected = (aa.hf.disable(model) if mode == "float" else model)(IDS, attention_mask=mask).logits
    assert_only_rounded(torch.cat(logits, 1)[mask.bool()], expected[mask.bool()], mode)


@pytest.mark.parametrize("kept", [3, COUNT, 20])
@pytest.mark.parametrize("window", [None, 11])
def test_rejected_drafts_leave_no_trace(window, kept):
    model = windowed("sparse", window)
    cache = transformers.DynamicCache(config=model.config)
    cache.activate_past_recording()
    model(torch.cat([IDS[:, :kept], token_ids(3, 9, seed=1)], 1), cache=cache)
    cache.crop(-9)
    assert_only_rounded(model(IDS[:, kept:], cache=cache).logits, model(IDS).logits[:, kept:], "sparse")


@pytest.mark.parametrize(
    ("kind", "method", "argument", "order"),
    [
        ("default", "reorder_cache", torch.tensor([2, 0, 0]), [2, 0, 0]),
        ("static", "reorder_cache", torch.tensor([2, 0, 0]), [2, 0, 0]),
        ("default", "batch_select_indices", torch.tensor([False, True, True]), [1, 2]),
        ("default", "batch_repeat_interleave", 2, [0, 0, 1, 1, 2, 2]),
    ],
)
def test_a_sliding_cache_follows_its_sequences(kind, method, argument, order):
    model = windowed("sparse", 11)
    cache = CACHES[kind](model.config)
    model(token_ids(3, 20, seed=1), cache=cache)
    cache.reset()
    model(IDS[:, :20], cache=cache)
    getattr(cache := copy.deepcopy(cache), method)(argument)
    assert_only_rounded(model(IDS[order, 20:], cache=cache).logits, model(IDS[order]).logits[:, 20:], "sparse")


def test_a_sliding_cache_that_the_stock_model_began_goes_on_alike_in_any_steps():
    model = windowed("sparse", 11)
    cache = aa.hf.disable(model)(IDS[:, :15]).cache
    whole = aa.hf.enable(model, "sparse", COUNT)(IDS[:, 15:], cache=copy.deepcopy(cache)).logits
    steps = [model(column, cache=cache).logits for column in IDS[:, 15:].split(1, 1)]
    assert_only_rounded(torch.cat(steps, 1), whole, "sparse")


def test_a_sliding_layer_of_another_kind_is_refused_by_name():
    class OwnLayer(transformers.cache_utils.DynamicSlidingWindowLayer):
        pass

    with pytest.raises(ValueError, match="the cache has a OwnLayer"):
        windowed("sparse", 11)(IDS, cache=transformers.Cache([OwnLayer(11)]))


def test_a_config_that_is_not_causal_is_refused():
    with pytest.raises(ValueError, match="the mask is not causal"):
        aa.hf.enable(stock_model(is_causal=False))(IDS)
