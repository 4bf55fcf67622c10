"""The few tests that need the real model, and so a network or a filled cache."""

import json
import re
import runpy
import sys

import pytest
import torch
from torch.testing import assert_close

import ascend_attention as aa
from ascend_attention.commands.perplexity import perplexity
from ascend_attention.nn.llama.checkpoint import find_folder
from ascend_attention_tools.entry import main
from support.backends import ROOT
from support.tiny_models import REAL_MODEL


@pytest.fixture(scope="module", autouse=True)
def transformers():
    return pytest.importorskip("transformers", reason="needs the models extra")


@pytest.fixture(scope="module", autouse=True)
def folder(transformers):
    try:
        return find_folder(REAL_MODEL)
    except OSError as error:
        pytest.skip(f"needs a network: {error}")


@pytest.fixture(scope="module")
def story(folder, transformers):
    text = (ROOT / "tests/data/texts/story.txt").read_text()
    return transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids


@torch.no_grad()
def test_float_matches_transformers(folder, story, transformers):
    stock = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    ours, ids = aa.nn.LlamaForCausalLM.from_pretrained(REAL_MODEL), story[:, :32]
    assert_close(ours.decoder(ids).last_hidden_state, stock.model(ids).last_hidden_state, atol=1e-3, rtol=0)

    image = 0.1 * torch.randn(1, 8, 576, generator=torch.Generator().manual_seed(0))
    first, second = stock.model.embed_tokens(ids).chunk(2, 1)
    expected = stock.model(inputs_embeds=torch.cat([first, image, second], 1)).last_hidden_state
    hidden, _, _ = ours.decoder(ids[:, :16], image_embed=image, second_input_ids=ids[:, 16:])
    assert_close(hidden, expected, atol=1e-3, rtol=0)
    assert torch.equal(ours.generate(ids, 8), stock.generate(ids, max_new_tokens=8))


def test_int8_and_sparse_int8_keep_the_perplexity(folder, story):
    model, ids = aa.nn.LlamaForCausalLM.from_pretrained(folder), story[0, :2048]
    exact = perplexity(model, ids)
    for mode, limit in (("int8", 1.01), ("sparse_int8", 1.015)):
        model.decoder.set_attention(mode, 512)
        assert exact != perplexity(model, ids) < limit * exact


def test_every_head_of_the_real_attention_is_within_1_percent(folder, monkeypatch, capsys):
    words = [str(ROOT / "tests/data/texts/story.txt"), "--model", str(folder), "--tokens", "256"]
    monkeypatch.setattr(sys, "argv", ["", *words])
    runpy.run_path(str(ROOT / "examples/attention_accuracy.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "256 tokens, 270 heads" in printed
    alone, with_quantising = map(float, re.findall(r"worst ([\d.]+)%", printed))
    assert alone < 1 < with_quantising


def test_the_example_of_the_docs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/guide/transformers.md").read_text(), re.DOTALL)[1], names)
    assert names["answers"] == ["The capital of France is Paris.", "One, two, three,"]


def test_a_few_tokens_run_on_the_simulator(capsys):
    words = ["generate", "One, two, three,", "--raw", "--attention", "sparse_int8", "--sparse-count", "6"]
    assert main([*words, "--max-new-tokens", "2", "--simulate"]) == 0
    out, err = capsys.readouterr()
    assert out == " four,\n"
    for expected in ("60 x Int8FlashAttention", "30 x Int8LightningIndexer", "SetRows", "modelled"):
        assert expected in err


def test_the_benchmark_reports_every_mode(capsys):
    assert main(["bench", "--op", "llama", "--quick", "--json"]) == 0
    rows = {row["attention"]: row for row in json.loads(capsys.readouterr().out)["results"]["llama"]["generation"]}
    assert rows.keys() >= {"transformers, SDPA", "float", "int8", "sparse", "sparse_int8"}
    assert rows["int8"]["cache_share"] == (64 + 4) / (64 * 4)


def test_the_example_trains_an_indexer(folder, tmp_path, monkeypatch, capsys):
    example, picture = ROOT / "examples/train_indexer", tmp_path / "training.png"
    words = ["--tokens", "32", "--sparse-count", "8", "--sequences", "1", "1", "--steps", "3", "2"]
    monkeypatch.setattr(sys, "argv", ["", *words, "--model", str(folder), "--output", str(picture)])
    monkeypatch.syspath_prepend(example)
    runpy.run_path(str(example / "train.py"), run_name="__main__")
    printed = capsys.readouterr().out
    losses = re.findall(r"went from ([\d.]+) to ([\d.]+)", printed)
    assert [float(after) < float(before) for before, after in losses] == [True, True]
    table = {name: row for name, *row in re.findall(r"^(\S.*?) +([\d.]+)% +([\d.]+) ", printed, re.MULTILINE)}
    mass, trained = map(float, table["After the sparse stage"])
    assert 80 < mass < 100 and trained != float(table["Dense"][1]) > trained / 1.2
    assert picture.read_bytes().startswith(b"\x89PNG")
