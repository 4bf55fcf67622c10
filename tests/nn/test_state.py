"""What holds for the state of every module: a load is all or nothing, and a state dict is one moment."""

import copy
import io
import pickle

import pytest
import torch

import ascend_attention as aa
from support.tiny_models import MODES, SIZES, our_model, token_ids


def random(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def kv_cache(seed):
    cache = aa.nn.KVCache(dtype=torch.int8, scale_dtype=torch.float16)
    cache.append(random(seed, 1, 3 + seed, 16))
    return cache


def paged_cache(seed):
    cache = aa.nn.PagedKVCache({"key": (1, 16), "value": aa.nn.CacheFormat((1, 16), torch.int8)}, 8, 16)
    for _ in range(seed + 1):
        cache.add(key=random(seed, 5, 1, 16), value=random(seed, 5, 1, 16))
    return cache


def running_mean(seed):
    layer = aa.nn.UniformCausalAttention(4, 2)
    layer(random(seed, 2, 4), 1, [0, 0])
    return layer


def opt_attention(seed):
    torch.manual_seed(seed)
    module = torch.nn.ModuleDict({f"{name}_proj": torch.nn.Linear(32, 32) for name in ("q", "k", "v", "out")})
    module.num_heads = 2
    return aa.nn.Int8OPTAttention.from_float(module, random(seed, 8, 32))


def linear(seed):
    return opt_attention(seed).q_proj


def llama(seed, **changes):
    torch.manual_seed(seed)
    return aa.nn.LlamaForCausalLM(SIZES | changes)


def overwrite_kv_cache(cache):
    cache.truncate(1)
    cache.append(random(9, 1, 4, 16))


def overwrite_paged_cache(cache):
    cache.free(0)
    cache.add(key=random(9, 7, 1, 16), value=random(9, 7, 1, 16))


MAKERS = [kv_cache, paged_cache, running_mean, opt_attention, linear, llama]
STEPS = {
    kv_cache: overwrite_kv_cache,
    paged_cache: overwrite_paged_cache,
    running_mean: lambda layer: layer(random(9, 2, 4), 2, [1, 0]),
}


def contents(module):
    return copy.deepcopy(dict(module.state_dict()))


def assert_holds(module, expected):
    torch.testing.assert_close(contents(module), expected, rtol=0, atol=0)


def inside_a_model(module):
    return torch.nn.Sequential(torch.nn.ModuleDict({"part": module}))


def change_last(change):
    """The last tensor, so that torch would have copied all the others."""

    def spoil(state):
        key = [key for key, each in state.items() if torch.is_tensor(each)][-1]
        state[key] = change(state[key])

    return spoil


def drop_last(state):
    del state[[key for key, each in state.items() if torch.is_tensor(each)][-1]]


def add_a_stranger(state):
    state[next(iter(state)) + "_of_another_model"] = torch.ones(1)


def make_newer(state):
    next(reversed(state._metadata.values()))["version"] = 99
    state._metadata.get("0.part.decoder", state._metadata.get("decoder", {}))["version"] = 99


SPOILS = {
    "shape": change_last(lambda tensor: tensor.new_ones(7, 3)),
    "dtype": change_last(lambda tensor: tensor.long()),
    "no tensor": change_last(lambda tensor: "weights"),
    "no data": change_last(lambda tensor: tensor.to("meta")),
    "sparse": change_last(lambda tensor: tensor.to_sparse()),
    "missing": drop_last,
    "unexpected": add_a_stranger,
    "newer": make_newer,
}


@pytest.mark.parametrize("place", [lambda module: module, inside_a_model], ids=["alone", "nested"])
@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("make", MAKERS)
def test_a_refused_load_changes_nothing(make, spoil, place):
    module, state = place(make(0)), place(make(1)).state_dict()
    before = contents(module)
    SPOILS[spoil](state)
    with pytest.raises((ValueError, TypeError, RuntimeError)):
        module.load_state_dict(state)
    assert_holds(module, before)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("make", MAKERS)
def test_a_load_takes_everything(make, assign):
    module, source = inside_a_model(make(0)), inside_a_model(make(1))
    module.load_state_dict(dict(source.state_dict()), assign=assign)
    assert_holds(module, contents(source))


@pytest.mark.parametrize("keeps_metadata", [False, True])
@pytest.mark.parametrize("make", MAKERS)
def test_a_state_dict_without_the_module_leaves_it_alone_and_says_so(make, keeps_metadata):
    module = inside_a_model(make(0))
    before, state = contents(module), module.state_dict() if keeps_metadata else {}
    state.clear()
    assert module.load_state_dict(state, strict=False).missing_keys
    with pytest.raises(RuntimeError, match="Missing key"):
        module.load_state_dict(state)
    assert_holds(module, before)


@pytest.mark.parametrize("make", [opt_attention, llama])
def test_some_weights_may_be_loaded_when_it_is_not_strict(make):
    module = inside_a_model(make(0))
    key, tensor = [each for each in inside_a_model(make(1)).state_dict().items() if each[0].endswith("weight")][-1]
    expected = contents(module) | {key: tensor}
    assert module.load_state_dict({key: tensor, "0.part.other": tensor}, strict=False).unexpected_keys
    assert_holds(module, expected)


def test_hooks_that_rename_or_forgive_keys_are_obeyed():
    def rename(module, state, *_):
        state["lm_head.weight"] = state.pop("output.weight")

    model, state = llama(0), llama(1).state_dict()
    model.register_load_state_dict_pre_hook(rename)
    model.register_load_state_dict_post_hook(lambda module, keys: keys.unexpected_keys.clear())
    state["output.weight"], state["decoder.inv_freq"] = state.pop("lm_head.weight"), torch.ones(8)
    model.load_state_dict(state)
    assert_holds(model, contents(llama(1)))


@pytest.mark.parametrize(
    ("make", "key"),
    [(kv_cache, "scales"), (paged_cache, "value_scales"), (paged_cache, "key_pages"), (paged_cache, "_extra_state")],
)
def test_part_of_a_cache_is_refused_however_lenient_the_load(make, key):
    cache, state = make(0), make(1).state_dict()
    del state[key]
    for each in (state, dict(state)):
        with pytest.raises(ValueError, match=f"{key} is missing"):
            cache.load_state_dict(each, strict=False)
    assert_holds(cache, contents(make(0)))


def test_an_empty_cache_notices_that_scales_were_taken_out_but_takes_rows_that_had_none():
    state, plain = kv_cache(0).state_dict(), aa.nn.KVCache()
    del state["scales"]
    with pytest.raises(ValueError, match="scales is missing"):
        aa.nn.KVCache().load_state_dict(state)
    plain.append(state["values"])
    (cache := kv_cache(1)).load_state_dict(plain.state_dict())
    assert_holds(cache, dict(state))


@pytest.mark.parametrize(
    ("make", "key", "value"),
    [
        (kv_cache, "scales", 1e6),
        (kv_cache, "scales", 1e-9),
        (paged_cache, "key_pages", 1e6),
        (lambda seed: llama(seed).half(), "lm_head.weight", 1e6),
    ],
)
def test_a_number_that_the_dtype_cannot_hold_is_refused(make, key, value):
    module, state = make(0), make(1).state_dict()
    with pytest.raises(ValueError, match=f"{key} holds 1e.0.; allowed: numbers that torch.float16 can hold"):
        module.load_state_dict(state | {key: torch.full(state[key].shape, value)})
    assert_holds(module, contents(make(0)))


def test_an_input_scale_stays_as_long_as_the_scales_that_it_belongs_to():
    layer = opt_attention(0)
    state = layer.state_dict()
    del state["input_scale"]
    layer.load_state_dict(state)
    layer.load_state_dict({"q_proj.a": state["q_proj.a"]}, strict=False)
    assert_holds(layer, contents(opt_attention(0)))


def test_a_tied_model_refuses_a_head_that_differs_from_the_embedding():
    model = llama(0, tie_word_embeddings=True)
    with pytest.raises(ValueError, match=r"lm_head\.weight differs from decoder\.embed_tokens\.weight"):
        model.load_state_dict(llama(1).state_dict())
    assert_holds(model, contents(llama(0, tie_word_embeddings=True)))
    model.load_state_dict(expected := contents(llama(1, tie_word_embeddings=True)))
    assert_holds(model, expected)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("make", STEPS)
def test_a_state_dict_can_be_rolled_back_to_again_and_again(make, assign):
    module = make(1)
    saved = module.state_dict()
    for _ in range(2):
        STEPS[make](module)
        module.load_state_dict(saved, assign=assign)
        assert_holds(module, contents(make(1)))


def assigned(module):
    module.load_state_dict(module.state_dict(), assign=True)
    return module


@pytest.mark.parametrize("way", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module)), assigned])
@pytest.mark.parametrize("make", STEPS)
def test_a_module_from_inference_mode_goes_on_outside_it(make, way):
    with torch.inference_mode():
        module = way(make(1))
        assert not any(each.is_inference() for each in copy.deepcopy(module).to("meta").buffers())
    module.load_state_dict(module.state_dict())
    STEPS[make](module)
    STEPS[make](expected := make(1))
    assert_holds(module, contents(expected))


def test_weights_from_inference_mode_are_loaded_only_there():
    with torch.inference_mode():
        layer = linear(0)
    with pytest.raises(RuntimeError, match=r"weight was made under torch\.inference_mode"):
        layer.load_state_dict(linear(1).state_dict())
    assert_holds(layer, contents(linear(0)))


def reopened(saved):
    torch.save(saved, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("mode", MODES)
def test_a_saved_past_opens_with_plain_torch_load(mode):
    model = our_model(mode)
    output = model(token_ids(1, 12))
    assert torch.equal(model([[1]], *reopened(output)[1:]).logits, model([[1]], *output[1:]).logits)


def test_so_do_the_other_results_and_descriptions():
    named = [getattr(space, name) for space in (aa, aa.nn) for name in space.__all__]
    records = [kind(*range(len(kind._fields))) for kind in named if hasattr(kind, "_fields")]
    assert len(records) >= 10
    for saved in (*records, aa.nn.LlamaConfig(**SIZES)):
        assert (type(reopened(saved)), reopened(saved)) == (type(saved), saved)
