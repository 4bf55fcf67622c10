"""A decode step's one product for q, k and v gives what the three modules would."""

import copy
import gc
import io

import pytest
import torch

import ascend_attention as aa
from ascend_attention.nn import joined_linears
from backends import assert_same, running_on
from opt_layer import load_layer, random_tokens


def linears_of(layer):
    return [layer.q_proj, layer.k_proj, layer.v_proj]


def assert_projects_as_its_modules(layer, tokens):
    linears = linears_of(layer)
    for actual, linear in zip(joined_linears.project(linears, tokens), linears, strict=True):
        assert_same(actual, linear(tokens))


def test_gives_the_same_bits(backend):
    with running_on(backend):
        assert_projects_as_its_modules(load_layer(), random_tokens(4, 4))


def quantized_layer():
    module = torch.nn.ModuleDict({f"{name}_proj": torch.nn.Linear(128, 128) for name in ("q", "k", "v", "out")})
    module.num_heads = 4
    return aa.nn.Int8OPTAttention.from_float(module, torch.ones(2, 128))


@pytest.mark.parametrize("make", [load_layer, quantized_layer, lambda: load_layer().half().cpu()])
def test_a_decode_step_takes_three_launches(make):
    with aa.simulate() as run:
        make()(random_tokens(2, 1))
    assert [launch.operator for launch in run.launches] == ["W8a8Linear", "Int8FlashAttention", "W8a8Linear"]


def other_state(layer):
    return {name: each.flip(0) if each.dim() else 0.5 * each for name, each in layer.state_dict().items()}


CHANGES = {
    "weight edited": lambda layer: layer.k_proj.weight.neg_(),
    "weight edited through numpy": lambda layer: layer.v_proj.weight.numpy().fill(3),
    "weight transposed in place": lambda layer: layer.k_proj.weight.t_(),
    "weight replaced": lambda layer: setattr(layer.q_proj, "weight", -layer.q_proj.weight),
    "data replaced": lambda layer: setattr(layer.v_proj.weight, "data", -layer.v_proj.weight),
    "weights tied": lambda layer: setattr(layer.v_proj, "weight", layer.k_proj.weight),
    "weight as a parameter": lambda layer: setattr(
        layer.k_proj, "weight", torch.nn.Parameter(-layer.k_proj.weight, requires_grad=False)
    ),
    "bias edited": lambda layer: layer.k_proj.bias.data.fill_(100),
    "bias removed": lambda layer: setattr(layer.k_proj, "bias", None),
    "scales edited": lambda layer: (layer.q_proj.a.data.mul_(2), layer.v_proj.b.data.add_(1)),
    "loaded": lambda layer: layer.load_state_dict(other_state(layer)),
    "loaded by assignment": lambda layer: layer.load_state_dict(other_state(layer), assign=True),
    "module replaced": lambda layer: setattr(layer, "k_proj", torch.nn.Identity()),
    "forward replaced": lambda layer: setattr(layer.k_proj, "forward", torch.neg),
    "hooked": lambda layer: layer.v_proj.register_forward_hook(lambda _module, _inputs, out: -out),
    "hooked before": lambda layer: layer.q_proj.register_forward_pre_hook(lambda _module, inputs: -inputs[0]),
    "shared, then edited": lambda layer: layer.share_memory().k_proj.weight.neg_(),
}


@pytest.mark.parametrize("name", CHANGES)
def test_follows_a_change(name):
    layer, token = load_layer(), random_tokens(2, 1)
    before = torch.cat(joined_linears.project(linears_of(layer), token))
    CHANGES[name](layer)
    assert_projects_as_its_modules(layer, token)
    assert not torch.equal(torch.cat(joined_linears.project(linears_of(layer), token)), before)


def test_a_bad_scale_is_still_refused():
    layer = load_layer()
    layer.k_proj.a.fill_(torch.nan)
    with pytest.raises(ValueError, match="alpha is nan"):
        layer(random_tokens(1, 1))


def test_a_copy_has_weights_of_its_own():
    layer, file = load_layer(), io.BytesIO()
    torch.save(layer, file)
    copies = copy.deepcopy(layer), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    expected = layer(random_tokens(1, 1)).attn_output
    layer.v_proj.weight.zero_()
    for each in copies:
        assert_same(each(random_tokens(1, 1)).attn_output, expected)


def test_each_weight_has_a_whole_storage_and_is_freed_with_the_layer():
    layer = load_layer()
    assert all(each.weight.untyped_storage().nbytes() == 128 * 128 for each in linears_of(layer))
    address = layer.q_proj.weight.data_ptr()
    assert address in joined_linears._blocks
    del layer
    gc.collect()
    assert address not in joined_linears._blocks
