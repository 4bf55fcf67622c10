import io
import sys

import pytest
import torch

import ascend_attention as aa
from ascend_attention.commands.text import TextFile
from ascend_attention.nn.llama import Generated
from ascend_attention_tools.entry import main
from support.tiny_models import MODES, stock_model

END = 256


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny Llama with a token for each byte."""
    path = tmp_path_factory.mktemp("llama")
    stock_model(vocab_size=END + 1, max_position_embeddings=640).save_pretrained(path)
    import tokenizers
    import transformers

    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({each: index for index, each in enumerate(letters)}, []))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    template = "[{{ messages[0].content }}]"
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<end>", chat_template=template)
    tokenizer.save_pretrained(path)
    return path


@pytest.fixture
def run(folder, capsys):
    def run(*words, command="generate"):
        capsys.readouterr()
        code = main([command, "--model", str(folder), *map(str, words)])
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("mode", MODES)
def test_the_summary(run, mode):
    code, out, err = run("hello", "--attention", mode, "--sparse-count", 4, "--max-new-tokens", 3)
    assert (code, out[-1]) == (0, "\n")
    for expected in ("Prompt: 7 tokens", "Answer: 3 tokens, ", "tokens/s", f"MiB for 9 tokens, {mode} attention"):
        assert expected in err
    assert "%|" not in err


def test_the_prompt_may_follow_simulate(run):
    code, _, err = run("--simulate", "hello", "--max-new-tokens", 1)
    assert code == 0
    assert "Prompt: 7 tokens" in err and "Simulated Ascend910B3" in err


@pytest.mark.parametrize("words", [[], ["--simulate"], ["--simulate", "Ascend910B4-1"]])
def test_without_a_prompt_the_usage_is_shown(words, run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(*words)
    assert "give a prompt, or --file" in capsys.readouterr().err


def test_a_token_that_the_user_spells_is_text_in_a_chat(run):
    assert "Prompt: 8 tokens" in run("a<end>\n", "--max-new-tokens", 1)[2]
    assert "Prompt: 3 tokens" in run("a<end>\n", "--max-new-tokens", 1, "--raw")[2]


def test_a_long_prompt_has_a_progress_bar_and_the_context_ends_the_answer(run):
    code, _, err = run("a" * 639, "--raw")
    assert code == 0
    for expected in ("%|", "Prompt: 639 tokens", "Answer: 2 tokens", "context is full"):
        assert expected in err


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [("utf-8", "é日\\x1b[2J\\r\\x9b\\u202e\tx\n"), ("ascii", "\\xe9\\u65e5\\x1b[2J\\r\\x9b\\u202e\tx\n")],
)
def test_the_answer_streams_in_whole_characters_and_stays_text(run, folder, encoding, shown, monkeypatch):
    import transformers

    tokens = transformers.AutoTokenizer.from_pretrained(folder).encode("é日\x1b[2J\r\x9b\u202e\tx<end>never")
    terminal, seen = io.TextIOWrapper(io.BytesIO(), encoding), []

    def stream(*_, **__):
        for token in tokens:
            seen.append(terminal.buffer.getvalue())
            yield Generated(torch.tensor([token]), 0)

    monkeypatch.setattr(aa.nn.LlamaForCausalLM, "stream", stream)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        run("hello")
    assert terminal.buffer.getvalue().decode() == shown
    assert seen[:3] == [b"", b"", "é".encode(encoding, "backslashreplace")]


@pytest.mark.parametrize(
    ("encoding", "options"),
    [
        ("utf-8", []),
        ("utf-8-sig", []),
        ("utf-8-sig", ["--encoding", "utf-8"]),
        *(("utf-16", ["--encoding", name]) for name in ("utf-16", "utf-16-le")),
        *(("utf-32", ["--encoding", name]) for name in ("utf-32", "utf-32-le")),
    ],
)
def test_a_file_is_read_like_the_same_prompt(run, tmp_path, encoding, options):
    (tmp_path / "prompt.txt").write_text("café\nau lait", encoding, newline="\r\n")
    _, out, err = run("--file", tmp_path / "prompt.txt", "--max-new-tokens", 5, *options)
    assert out == run("\ufeffcafé\nau lait", "--max-new-tokens", 5)[1]
    assert "Prompt: 15 tokens" in err


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b" \n", [], "the prompt is empty"),
        (b"caf\xe9", [], "--encoding"),
        (b"\xef\xbb\xbf", ["--encoding", "utf-8"], "the prompt is empty"),
        (b"\xef\xbb\xbfa", ["--encoding", "cp1252"], "byte-order mark of another encoding"),
        (b"\xff\xfe\xe5\x65", ["--encoding", "utf-16-be"], "byte-order mark of another encoding"),
        (b"a", ["--encoding", "hex"], "--encoding is 'hex'"),
        (b"a\0b\0", [], "NUL"),
        (b"a", ["--encoding", "klingon"], "--encoding is 'klingon'"),
        (b"a" * 700, [], "702 tokens; allowed: up to 640"),
        (b"a", ["--sparse-count", 9000], "sparse_count is 9000"),
        (b"a", ["--simulate", "h100"], "h100"),
        (b"a", ["--model", "/absent/\x1b[2J"], "is not a folder"),
        (None, [], "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_message(run, tmp_path, content, options, message):
    path = tmp_path / "\x1b[2Jprompt"
    if content is not None:
        path.write_bytes(content)
    code, out, err = run("--file", path, *options)
    assert (code, out) == (1, "")
    assert message in err
    assert "\x1b" not in err


def test_perplexity_is_that_of_transformers(run, folder, tmp_path):
    import transformers

    (tmp_path / "text").write_text(text := "The quick brown fox. " * 40)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids[:, :600]
    expected = transformers.AutoModelForCausalLM.from_pretrained(folder)(ids, labels=ids).loss.exp().item()
    code, out, _ = run(tmp_path / "text", "--tokens", 600, command="perplexity")
    cells = out.splitlines()[-1].split("|")
    assert (code, int(cells[2]), out.count("%")) == (0, 600, 3)
    assert float(cells[3]) == pytest.approx(expected, rel=1e-4)


def test_a_long_text_is_read_only_as_far_as_it_is_needed(run, tmp_path, monkeypatch):
    text = b"The quick brown fox. " * 50000
    (tmp_path / "short").write_bytes(text[:100])
    (tmp_path / "long").write_bytes(text + b"\0")  # Which would be refused.
    out = run(tmp_path / "short", tmp_path / "long", "--tokens", 64, command="perplexity")[1]
    short, long = (line.split("|")[2:] for line in out.splitlines()[-2:])
    assert short == long and int(long[0]) == 64

    monkeypatch.delattr(aa.nn.LlamaForCausalLM, "from_pretrained")  # A refusal does not wait for the weights.
    assert "the prompt has more than 640 tokens" in run("--file", tmp_path / "long")[2]
    assert "long gives more than 640 tokens" in run(tmp_path / "long", "--tokens", 10**9, command="perplexity")[2]


@pytest.mark.parametrize("count", [1, 6553, 6554, 6555, 30000, 10**6])
def test_the_first_tokens_are_those_of_the_whole_text(count, tmp_path):
    """With words of ten characters, the first block ends within word 6554."""
    (tmp_path / "text").write_text(text := "".join(f"{number:09} " for number in range(70000)))

    def encode(start):
        return [*map(int, start.split()), -1]

    assert TextFile(str(tmp_path / "text"), "utf-8").first_tokens(encode, count).ids[:count] == encode(text)[:count]
