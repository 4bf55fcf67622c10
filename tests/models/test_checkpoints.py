import json

import pytest
import torch
from torch.testing import assert_close

import ascend_attention as aa
from support.tiny_models import SIZES, stock_model, token_ids

load = aa.nn.LlamaForCausalLM.from_pretrained
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def assert_same_logits(ours, stock):
    assert_close(ours(token_ids(2, 40)).logits, stock(token_ids(2, 40)).logits, atol=1e-4, rtol=0)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def sharded(tmp_path):
    stock_model().save_pretrained(tmp_path, max_shard_size="100KB")
    assert len(list(tmp_path.glob("model-*.safetensors"))) > 1
    return tmp_path


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tie_word_embeddings": True},
        {"rope_parameters": LLAMA3 | {"rope_theta": 5e5}},
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e3}},
        {"attention_bias": True, "mlp_bias": True, "head_dim": 24, "num_key_value_heads": 4},
    ],
    ids=["plain", "tied", "llama3", "linear", "biases"],
)
def test_float_matches_transformers(changes, tmp_path):
    stock = stock_model(**changes)
    stock.save_pretrained(tmp_path, max_shard_size="100KB")
    ours = load(tmp_path)
    assert_same_logits(ours, stock)
    assert (ours.lm_head.weight is ours.decoder.embed_tokens.weight) == stock.config.tie_word_embeddings
    assert torch.equal(ours.generate(token_ids(2, 5), 10), stock.generate(token_ids(2, 5), max_new_tokens=10))


def test_image_embeddings_stand_between_the_two_ids(sharded):
    stock, first, second = stock_model().model, token_ids(2, 3), token_ids(2, 4, seed=1)
    image = torch.randn(2, 5, 64)
    whole = stock(inputs_embeds=torch.cat([stock.embed_tokens(first), image, stock.embed_tokens(second)], 1))
    hidden, keys, values = load(sharded).decoder(first, image_embed=image, second_input_ids=second)
    assert_close(hidden, whole.last_hidden_state, atol=1e-4, rtol=0)
    assert_close((keys[1], values[1]), (whole.cache.layers[1].keys, whole.cache.layers[1].values), atol=1e-4, rtol=0)


def test_an_old_checkpoint(tmp_path):
    """A pickled state dict, and a config in transformers 4's form that a Windows editor has saved."""
    stock = stock_model(rope_parameters=LLAMA3 | {"rope_theta": 5e5})
    old = stock.state_dict() | {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(8)}
    torch.save(old, tmp_path / "pytorch_model.bin")
    config = SIZES | {"rope_theta": 500000, "rope_scaling": LLAMA3, "head_dim": None}
    (tmp_path / "config.json").write_text(json.dumps(config, indent=1), "utf-8-sig", newline="\r\n")
    assert_same_logits(load(str(tmp_path)), stock)


def test_a_stored_head_outranks_a_config_that_ties_it(sharded):
    edit_config(sharded, tie_word_embeddings=True)
    assert_same_logits(load(sharded), stock_model())


@pytest.mark.parametrize("kept", ["lm_head.weight", "model.embed_tokens.weight"])
def test_a_tied_checkpoint_may_keep_either_tensor(kept, tmp_path):
    stock = stock_model(tie_word_embeddings=True)
    stock.config.save_pretrained(tmp_path)
    state = {name: each for name, each in stock.state_dict().items() if "layers" in name or "norm" in name}
    torch.save(state | {kept: stock.lm_head.weight}, tmp_path / "pytorch_model.bin")
    assert_same_logits(ours := load(tmp_path), stock)
    assert ours.lm_head.weight is ours.decoder.embed_tokens.weight
    torch.save(state, tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"lack model\.embed_tokens\.weight"):
        load(tmp_path)


@pytest.mark.parametrize(
    "changes",
    [
        {"rope_parameters": LLAMA3, "original_max_position_embeddings": 16},
        {"rope_parameters": {name: LLAMA3[name] for name in list(LLAMA3)[:-1]}, "max_position_embeddings": 48},
        {"rope_parameters": {"rope_theta": 50.0}, "rope_scaling": {"type": "linear", "factor": 2.0}, "rope_theta": 9.0},
        {"sliding_window": 2048, "is_causal": True},
        {"sliding_window": 4, "layer_types": ["full_attention"] * 2},
        {"transformers_weights": "tuned.safetensors"},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_a_config_key_means_what_it_does_to_transformers(changes, sharded):
    stock_model(initializer_range=0.1).save_pretrained(sharded / "other")
    (sharded / "other/model.safetensors").rename(sharded / "tuned.safetensors")
    edit_config(sharded, **changes)
    ours, stock = load(sharded), type(stock_model()).from_pretrained(sharded)
    assert_same_logits(ours, stock)
    assert torch.equal(ours.generate(token_ids(2, 5), 10), stock.generate(token_ids(2, 5), max_new_tokens=10))


def test_a_weight_that_the_dtype_cannot_hold_is_refused(tmp_path):
    (stock := stock_model()).model.norm.weight.data[0] = 1e5
    stock.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"model\.norm\.weight holds 100000"):
        load(tmp_path, dtype=torch.float16)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"is_causal": False}, "is_causal is False"),
        ({"is_causal": None}, "is_causal is None"),
        ({"is_encoder_decoder": True}, "is_encoder_decoder is True"),
        ({"sliding_window": 16}, "sliding_window is 16; allowed: null, or at least max_position_embeddings, 2048"),
        ({"attention_chunk_size": 16}, "attention_chunk_size is 16"),
        ({"layer_types": ["full_attention", "sliding_attention"]}, "layer_types is"),
        ({"per_layer_config": {"1": {"rms_norm_eps": 1.0}}}, "per_layer_config is"),
        ({"kv_sharing_modes": ["own", "reuse"]}, "kv_sharing_modes is"),
        ({"configuration_files": ["config.4.0.0.json"]}, "configuration_files is"),
        ({"rope_parameters": {"full_attention": {"rope_theta": 5.0}}}, "one object for all layers"),
        ({"transformers_weights": "../model.safetensors"}, "transformers_weights is"),
        ({"model_type": "gpt2"}, "config.json: model_type is 'gpt2'; allowed: 'llama'"),
        ({"hidden_act": "gelu"}, "hidden_act is 'gelu'"),
        ({"quantization_config": {"bits": 4}}, "quantization_config is"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope_type is 'yarn'"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "rope_type is 'dynamic'"),
        ({"rope_scaling": {"rope_type": "llama3", "factor": 2}}, "low_freq_factor is None"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor is 0.5"),
        ({"hidden_size": None}, "lacks hidden_size"),
        ({"vocab_size": "96"}, "vocab_size is '96'"),
        ({"num_key_value_heads": 3}, "a divisor of 4"),
        ({"head_dim": 8}, "head_dim is 8; allowed with int8"),
        ({"intermediate_size": 81}, "the config asks for floating"),
        ({"num_hidden_layers": 3}, "lack model.layers.2"),
        ({"num_hidden_layers": 1}, "holds 'model.layers.1"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(changes, message, sharded):
    edit_config(sharded, **changes)
    with pytest.raises(ValueError, match=message):
        load(sharded, "int8")


@pytest.mark.parametrize("pattern", ["config.json", "*.index.json", "model-00002-*"])
def test_a_damaged_or_missing_file_is_named(pattern, sharded):
    (path,) = sharded.glob(pattern)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=path.name):
        load(sharded)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=path.name.removesuffix(".index.json")):
        load(sharded)


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        load(str(tmp_path / "absent"))
    with pytest.raises(ValueError, match="attention is 'int4'; allowed: float, int8, sparse, sparse_int8"):
        load(tmp_path, "int4")
    with pytest.raises(ValueError, match="sparse_count is 0"):
        load(tmp_path, "sparse", 0)
    with pytest.raises(TypeError, match=r"dtype is torch\.int8"):
        load(tmp_path, dtype=torch.int8)


def export(stock, folder):
    """In the layout of TinyChatEngine's llama_exporter.py."""
    inner = stock.model
    files = {"lm_head": stock.lm_head.weight}
    files |= {f"decoder/{name}/weight": getattr(inner, name).weight for name in ("embed_tokens", "norm")}
    _, sin = inner.rotary_emb(inner.norm.weight, torch.arange(64)[None])
    for index, layer in enumerate(inner.layers):
        modules = {f"self_attn/{name}": module for name, module in layer.self_attn.named_children()}
        modules |= dict(layer.mlp.named_children()) | dict(layer.named_children())
        place = f"decoder/layer{index}"
        files |= {f"{place}/{name}/weight": each.weight for name, each in modules.items() if hasattr(each, "weight")}
        files[f"{place}/self_attn/rotary_emb/sin_cached"] = sin.bfloat16().float()
    for name, tensor in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tensor.detach().numpy().tofile(folder / f"{name}.bin")


def test_a_tinychat_export(tmp_path):
    export(stock := stock_model(), tmp_path)
    for config in (SIZES, stock.config, aa.nn.LlamaConfig(**SIZES)):
        assert_same_logits(load(tmp_path, config=config), stock)
    for config, message in [
        (None, "pass config"),
        (SIZES | {"num_hidden_layers": 1}, "layer1 exists"),
        (SIZES | {"vocab_size": 90}, r"embed_tokens/weight\.bin has 24576 bytes; expected 23040"),
        (SIZES | {"rope_theta": 1e6}, r"sin_cached\.bin was not made with"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(tmp_path, config=config)
    (tmp_path / "decoder/layer1/up_proj/weight.bin").unlink()
    with pytest.raises(FileNotFoundError, match=r"layer1/up_proj/weight\.bin is missing"):
        load(tmp_path, config=SIZES)
