import pytest
import torch

import ascend_attention as aa
from ops.uniform_causal_attention.cases import MEAN_CASES, MeanCase
from support.backends import EACH_KIND, ROOT, assert_refused, assert_same, running_on
from support.variations import offset, strided

QUANTISED = MeanCase(4, 20, torch.uint8)
SCALES = {"input_scale": 0.05, "input_zero_point": 100, "output_scale": 0.04, "output_zero_point": 110}


@pytest.mark.parametrize("name", MEAN_CASES)
def test_matches_the_reference_exactly(name, backend):
    with running_on(backend):
        MEAN_CASES[name].check()


def mean_along_ancestry(history, parents, beam):
    """Walks back from the last step, and keeps no sums."""
    path = []
    for features, chosen in zip(reversed(history), reversed(parents), strict=True):
        path.append(features[beam].double())
        beam = chosen[beam]
    return torch.stack(path).mean(0)


@pytest.mark.parametrize("quantised", [False, True], ids=["fp32", "uint8"])
def test_the_layer_gives_the_mean_along_each_beams_ancestry(quantised, backend):
    generator = torch.Generator().manual_seed(0)
    layer = aa.nn.UniformCausalAttention(feature_size=37, beam_size=4)
    choices = [[0, 0, 0, 0], [1, 0, 3, 2], [2, 2, 2, 0], [3, 0, 1, 2], [0, 1, 2, 3], [1, 3, 3, 1]]
    for _ in range(2):  # The second search must not see the first.
        history = []
        for step, chosen in enumerate(choices, 1):
            levels = torch.randint(256, (4, 1, 37), generator=generator, dtype=torch.uint8)
            history.append((levels - 100.0) * 0.05)
            with running_on(backend):
                out = layer(levels, step, chosen, **SCALES) if quantised else layer(history[-1], step, chosen)
            expected = torch.stack([mean_along_ancestry(history, choices[:step], beam) for beam in range(4)])
            if quantised:
                assert (out - (expected / 0.04 + 110).clamp(0, 255)).abs().max() <= 0.501
            else:
                torch.testing.assert_close(out, expected.float())


def test_uint8_rounds_halves_away_from_zero_before_the_zero_point_and_saturates(backend):
    state = torch.tensor([[1.0, 3.0, -1.0, -3.0, 0.99999994, 310.0, 311.0, -200.0, -201.0, 1e30, -1e30, 9000.0]])
    scales = {"input_scale": 1.0, "input_zero_point": 9, "output_scale": 1.0, "output_zero_point": 100}
    with running_on(backend):
        for function in (aa.uniform_causal_attention, aa.reference.uniform_causal_attention):
            out, _ = function(torch.full((1, 12), 9, dtype=torch.uint8), state, 2, [0], **scales)
            assert out.tolist() == [[101, 102, 99, 98, 100, 255, 255, 0, 0, 255, 0, 255]]


@pytest.mark.parametrize(("step", "expected"), [(1, 1.0), (2, 2.0)])
def test_sums_that_no_beam_continues_are_not_read(step, expected, backend):
    state = torch.tensor([[torch.nan], [3.0 if step > 1 else torch.nan]]).repeat(1, 9)
    with running_on(backend):
        assert aa.uniform_causal_attention(torch.ones(2, 9), state, step, [1, 1]).out.tolist() == [[expected] * 9] * 2


def test_unvalidated_beams_start_from_zero_and_steps_from_one(soc):
    state = torch.full((3, 4), 5.0)
    with aa.simulate(soc, validate=False):
        wild_beams = aa.uniform_causal_attention(torch.ones(3, 4), state, 2, [3, -1, 0])
        wild_step = aa.uniform_causal_attention(torch.ones(3, 4), state, torch.tensor(0), [0, 1, 2])
    assert wild_beams.state[:, 0].tolist() == [1, 1, 6]
    assert wild_step.out.tolist() == [[1] * 4] * 3


def each_tensor(change):
    return lambda given: {name: change(each) if torch.is_tensor(each) else each for name, each in given.items()}


VARIATIONS = {
    "storage offsets": each_tensor(offset),
    "strided": each_tensor(lambda each: strided(each, each.dim() - 1)),
    "a tensor for the step": lambda given: given | {"step": torch.tensor([given["step"]])},
    "a list of beams": lambda given: given | {"selected_beams": given["selected_beams"].tolist()},
}


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("name", VARIATIONS)
def test_variation(name, backend):
    with running_on(backend):
        QUANTISED.check(VARIATIONS[name])


REFUSALS = [
    ({"step": 0}, ValueError, "step is 0; allowed: 1"),
    ({"step": 2**40}, ValueError, "step is 1099511627776"),
    ({"step": torch.tensor(-1)}, ValueError, "step is -1; allowed: 1"),
    ({"step": torch.tensor(2**32 + 1)}, ValueError, "step is"),
    ({"step": torch.tensor([1, 2])}, ValueError, r"step has shape \[2\]"),
    ({"step": torch.tensor(2.0)}, TypeError, "step has dtype float32"),
    ({"step": 2.0}, TypeError, "step is 2.0"),
    ({"selected_beams": [0, 1, 2, 4]}, ValueError, r"selected_beams\[3\] is 4; allowed: 0\.\.3"),
    ({"selected_beams": [0, -1, 2, 3], "step": 1}, ValueError, r"selected_beams\[1\] is -1"),
    ({"selected_beams": [0, 2**32, 2, 3]}, ValueError, r"selected_beams\[1\]"),
    ({"selected_beams": [0, 1]}, ValueError, r"selected_beams has shape \[2\]"),
    ({"selected_beams": None}, TypeError, "selected_beams is None"),
    ({"features": torch.zeros(20, 4, dtype=torch.uint8)}, ValueError, r"features has shape \[20, 4\]"),
    ({"features": torch.zeros(3, 20, dtype=torch.uint8)}, ValueError, r"features has shape \[3, 20\]"),
    ({"features": torch.zeros(4, 20, dtype=torch.int8)}, TypeError, "features has dtype int8"),
    ({"features": torch.zeros(4, 20, device="meta")}, ValueError, "meta"),
    ({"features": torch.zeros(4, 20)}, ValueError, "input_scale is 0.03; allowed: only with uint8"),
    ({"input_scale": None}, ValueError, "input_scale is None"),
    ({"output_scale": -1.0}, ValueError, "output_scale is -1"),
    ({"output_scale": torch.nan}, ValueError, "output_scale is nan"),
    ({"output_zero_point": 256}, ValueError, "output_zero_point is 256"),
    ({"input_zero_point": 0.5}, TypeError, "input_zero_point is 0.5"),
]


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(("change", "error", "message"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_bad_input_leaves_the_state_as_it_was(change, error, message, backend):
    inputs = QUANTISED.inputs()
    state = inputs.pop("state")
    layer = aa.nn.UniformCausalAttention(20, 4)
    layer.load_state_dict({"state": state})
    assert_refused(backend, error, message, lambda: layer(**inputs | change))
    assert_same(layer.state, state)


def test_opcheck():
    inputs = MeanCase(3, 8).inputs() | {"step": torch.tensor(2)}
    torch.library.opcheck(torch.ops.ascend_attention.uniform_causal_attention.default, tuple(inputs.values()))


def test_a_compiled_layer_carries_its_state():
    layer = torch.compile(aa.nn.UniformCausalAttention(4, 2), backend="aot_eager", fullgraph=True)
    layer(torch.tensor([[1.0], [3.0]]).repeat(1, 4), torch.tensor(1), torch.tensor([0, 0]))
    assert layer(torch.ones(2, 4), torch.tensor(2), torch.tensor([1, 0]))[:, 0].tolist() == [2, 1]


def test_a_stored_state_dict_continues_its_search_in_fp32():
    layer = aa.nn.UniformCausalAttention(4, 2).half()
    layer.load_state_dict(torch.load(ROOT / "tests/data/caches_v1.pt")["running_mean"])
    assert layer.state.dtype == torch.float32
    assert layer(torch.ones(2, 4), 2, [1, 0])[:, 0].tolist() == [2, 1]
