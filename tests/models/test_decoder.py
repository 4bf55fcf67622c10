import subprocess
import sys
from itertools import chain

import pytest
import torch
from torch.testing import assert_close

import ascend_attention as aa
from ascend_attention.nn.attention_modes import AttentionMode
from support.backends import ROOT
from support.tiny_models import MODES, SIZES, our_model, relative_error, token_ids


def rows(tokens, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(2, tokens, heads, 16, generator=generator) for heads in (4, 2, 2)]


@pytest.mark.parametrize("window", [None, 5])
def test_off_the_cpu_float_attention_takes_a_mask_that_torch_npu_fuses(window, monkeypatch):
    def recording(query, key, value, mask, **options):
        masks.append(mask)
        return query

    first = AttentionMode().attend(*(each.to("meta") for each in rows(3)))
    masks = []
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", recording)
    AttentionMode().attend(*(each.to("meta") for each in rows(4)), first.past_key, first.past_value, window=window)
    assert [(mask.dtype, mask.shape) for mask in masks] == [(torch.bool, (4, 7))]


def imitation(query, key, value, count=None, window=None):
    """The documented rule in plain PyTorch."""
    query, key, value = (each.transpose(1, 2) for each in (query, key, value))
    distance = torch.arange(key.shape[2])[:, None] - torch.arange(key.shape[2])
    visible = (distance >= 0) & (distance < (window or key.shape[2]))
    if count is not None:
        centered = key - key[:, :, :count].mean(2, keepdim=True)
        scores = (query.unflatten(1, (2, 2)) @ centered[:, :, None].mT).relu().sum(2)
        picks = scores.masked_fill(~visible, -1).argsort(dim=-1, descending=True, stable=True)[..., :count]
        visible = (torch.zeros_like(scores, dtype=torch.bool).scatter(-1, picks, True) & visible).repeat_interleave(
            2, 1
        )
    out = torch.nn.functional.scaled_dot_product_attention(query, key, value, visible, enable_gqa=True)
    return out.transpose(1, 2)


@pytest.mark.parametrize(("tokens", "window"), [(70, None), (70, 20), (1100, None)])
@pytest.mark.parametrize("mode", MODES)
def test_each_mode_follows_its_rule(mode, tokens, window):
    query, key, value = rows(tokens)
    key = key + 1.5  # Without centring, ReLU would keep other keys.
    out = AttentionMode(mode, 8).attend(query, key, value, window=window).out
    expected = imitation(query, key, value, 8 if "sparse" in mode else None, window)
    errors = ((out - expected).norm(dim=-1) / expected.norm(dim=-1)).flatten()
    # Rounding may swap a row's last pick.
    assert errors.quantile(0.85 if "sparse" in mode else 1) < {"float": 1e-5, "sparse": 3e-3}.get(mode, 0.1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("cuts", [1, [7, 1, 1, 71], [8, 72], [3, 77]], ids=str)
def test_steps_equal_one_pass(mode, cuts):
    attend, given = AttentionMode(mode, 8).attend, rows(80)
    outs, pasts = [], ()
    for piece in zip(*(each.split(cuts, 1) for each in given), strict=True):
        out, *pasts = attend(*piece, *pasts)
        outs.append(out)
    assert_close(torch.cat(outs, 1), attend(*given).out, atol=2e-3 if mode == "sparse" else 1e-5, rtol=0)


@pytest.mark.parametrize("mode", MODES)
def test_token_by_token_decoding_equals_one_pass(mode):
    model, ids = our_model(mode), token_ids(2, 20)
    logits, pasts = [], ()
    for column in ids.split(1, 1):
        step, *pasts = model(column, *pasts)
        logits.append(step)
    assert relative_error(torch.cat(logits, 1), model(ids).logits) < (1e-5 if mode == "float" else 2e-3)


def stored(past):
    return past if isinstance(past, torch.Tensor) else past.values


@pytest.mark.parametrize("mode", MODES)
def test_a_step_does_not_copy_the_past_but_a_second_branch_does(mode):
    decoder = our_model(mode).decoder
    _, *start = decoder(token_ids(2, 12))
    _, *first = decoder([[1], [2]], *start)
    kept = stored(first[0][0]).clone()
    second_hidden, *second = decoder([[3], [4]], *start)
    for old, new, branch in zip(chain(*start), chain(*first), chain(*second), strict=True):
        assert new.shape == (2, 2, 13, 16)
        assert stored(old).data_ptr() == stored(new).data_ptr() != stored(branch).data_ptr()
    assert torch.equal(stored(first[0][0]), kept)
    assert torch.equal(second_hidden, decoder([[3], [4]], *decoder(token_ids(2, 12))[1:]).last_hidden_state)


@pytest.mark.parametrize("before", MODES)
@pytest.mark.parametrize("after", MODES)
def test_a_past_from_another_mode_is_converted(before, after):
    given = rows(13)
    _, *pasts = AttentionMode(before, 8).attend(*(each[:, :12] for each in given))
    out = AttentionMode(after, 16).attend(*(each[:, 12:] for each in given), *pasts).out
    assert relative_error(out, imitation(*given)[:, 12:]) < 0.03


@pytest.mark.parametrize("mode", ["int8", "sparse_int8"])
def test_the_int8_cache_is_at_most_30_percent_of_the_float_one(mode):
    def size(attention):
        model = aa.nn.LlamaForCausalLM(SIZES | {"head_dim": 64}, attention, 8)
        return next(model.stream(token_ids(1, 100))).cache_bytes

    assert size("float") == 2 * 2 * 100 * 2 * 64 * 4
    assert size(mode) <= 0.3 * size("float")


@pytest.mark.parametrize(
    ("mode", "operators"),
    [
        ("float", set()),
        ("int8", {"RowQuantize", "Int8FlashAttention"}),
        ("sparse", {"LightningIndexer", "IndexedFlashAttention"}),
        ("sparse_int8", {"RowQuantize", "Int8LightningIndexer", "Int8FlashAttention"}),
    ],
)
def test_the_simulator_agrees_with_the_cpu(mode, operators):
    model, ids = our_model(mode, 4), token_ids(1, 7)
    with aa.simulate() as run:
        simulated = model(ids[:, 6:], *model(ids[:, :6])[1:]).logits
    assert {launch.operator for launch in run.launches} == {"SetRows", *operators}
    assert relative_error(simulated, model(ids).logits[:, 6:]) < 5e-3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_16_bit_weights(mode, dtype):
    logits = our_model(mode).to(dtype)(token_ids(1, 12)).logits
    assert logits.dtype == dtype
    assert relative_error(logits, our_model(mode)(token_ids(1, 12)).logits) < 0.03


def test_a_past_from_inference_mode_goes_on_outside_it():
    model, ids = our_model("sparse_int8"), token_ids(1, 12)
    with torch.inference_mode():
        _, *pasts = model(ids[:, :11])
    assert relative_error(model(ids[:, 11:], *pasts).logits, model(ids).logits[:, 11:]) < 2e-3


def test_the_causal_mask():
    lowest = torch.finfo(torch.float32).min
    assert our_model().decoder.prepare_decoder_attention_mask(4, 2).tolist() == [[[0, 0, 0, lowest], [0, 0, 0, 0]]]
    with pytest.raises(ValueError, match="past_length is 4"):
        aa.nn.prepare_decoder_attention_mask(4, 4)


def test_generate_reads_a_long_prompt_in_pieces_and_stops_at_the_end_token():
    model, ids, pieces = our_model(), token_ids(2, 600), []
    first = next(model.stream(ids, progress=pieces.append)).tokens
    assert pieces == [512, 88]
    assert torch.equal(first, model(ids).logits[:, -1].argmax(-1))
    free = model.generate(ids[:, :5], 4)
    end = int(free[0, 6])
    for given in (end, {end}, free[0, 6], free[0, 6].numpy()[()], torch.tensor([end, end])):
        assert model.generate(ids[:1, :5], 4, eos_token_id=given).tolist() == [free[0, :7].tolist()]
    assert model.generate(ids[:, :5], 4, eos_token_id=[end]).tolist() == [
        [*free[0, :7].tolist(), end, end],
        free[1].tolist(),
    ]


def test_text_and_a_hub_name_are_pointed_to_what_takes_them():
    for given in ("hello", {"input_ids": [[1]]}):
        with pytest.raises(TypeError, match="allowed: token ids, a tokenizer's input_ids"):
            our_model().generate(given)
    with pytest.raises(FileNotFoundError, match="only from_pretrained"):
        aa.nn.LlamaForCausalLM("owner/model")


PAST = [torch.zeros(1, 2, 3, 16)] * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input_ids": [[96]]}, r"input_ids holds the token id 96; allowed: 0\.\.95"),
        ({"second_input_ids": [[-1]]}, "second_input_ids holds the token id -1"),
        ({"input_ids": [[1.5]]}, "input_ids has dtype"),
        ({"input_ids": "text"}, "input_ids is no tensor"),
        ({"input_ids": [[]]}, "at least one token"),
        ({"input_ids": [[[1]]]}, "input_ids has shape"),
        ({"second_input_ids": [[1], [2]]}, "second_input_ids has 2 sequences"),
        ({"image_embed": torch.zeros(1, 3, 63)}, r"image_embed has shape \[1, 3, 63\]"),
        ({"image_embed": torch.zeros(3, 64).long()}, "image_embed has dtype"),
        ({"past_values": None}, "past_values is of type NoneType"),
        ({"past_keys": PAST[:1]}, "past_keys has 1 entries"),
        ({"past_keys": [PAST[0], None]}, r"past_keys\[1\] is of type NoneType"),
        ({"past_keys": [torch.zeros(1, 4, 3, 16)] * 2}, r"shape \[1, 4, 3, 16\]; allowed: \[1, 2, tokens, 16\]"),
        ({"past_values": [PAST[0], torch.zeros(1, 2, 4, 16)]}, r"past_values\[1\] has 4 tokens"),
        ({"past_keys": [PAST[0].char()] * 2}, "int8 with scales"),
        ({"past_keys": [aa.nn.PackedPast(PAST[0].char(), torch.ones(1, 2, 4))] * 2}, r"\.scales has shape"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        our_model().decoder(**{"input_ids": [[1]], "past_keys": PAST, "past_values": PAST} | changes)


def test_a_stored_state_dict_loads_and_a_newer_one_does_not():
    saved = torch.load(ROOT / "tests/data/llama_v1.pt")
    model = aa.nn.LlamaForCausalLM(saved["config"])
    model.load_state_dict(saved["state"])
    assert_close(model(saved["ids"]).logits, saved["logits"], atol=1e-4, rtol=0)
    for module in ("decoder", ""):
        saved["state"]._metadata[module]["version"] = 2
        with pytest.raises(ValueError, match=f"{module or 'LlamaForCausalLM'} has version 2"):
            model.load_state_dict(saved["state"])


def test_only_what_needs_the_models_extra_asks_for_it():
    script = f"""
import sys
from itertools import chain
sys.modules.update(dict.fromkeys(["transformers", "safetensors", "huggingface_hub", "tqdm"]))
import ascend_attention as aa
from ascend_attention_tools.entry import main
aa.nn.LlamaForCausalLM({SIZES}, "int8").generate([1, 2], 2)
print(main(["generate", "hello"]), main(["bench", "--op", "llama", "--json"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr.count("ascend-attention[models]")) == ("1 1\n", 2)
