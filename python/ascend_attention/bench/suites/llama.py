"""A real Llama at a long context: each attention mode beside transformers' SDPA, on the same weights."""

import copy
from collections.abc import Iterator
from pydoc_data.topics import topics
from typing import Any

import torch

from ascend_attention import extras, hf
from ascend_attention.bench.harness import Column, DisagreementError, Row, Settings, Table, time_in_turns
from ascend_attention.nn.attention_modes import MODES
from ascend_attention.nn.llama import LlamaForCausalLM, pretrained

ON_REQUEST = True  # It needs the models extra and a download, and takes minutes.

_PEER = "transformers, SDPA"
_PREFILL_ROUNDS = 2  # Each takes minutes.
_STEPS_A_ROUND = 4


class _Ours:
    def __init__(self, model: LlamaForCausalLM, attention: str, sparse_count: int, prompt: torch.Tensor) -> None:
        self._model, self._mode, self._prompt = model, (attention, sparse_count), prompt

    def prefill(self) -> None:
        self._steps = self._model.stream(self._prompt)
        self.decode()

    def decode(self) -> None:
        self._model.decoder.set_attention(*self._mode)
        self.token, self.cache_bytes = next(self._steps)


class _Transformers:
    def __init__(self, model: Any, prompt: torch.Tensor) -> None:
        self._model, self._prompt = model, prompt

    @property
    def cache_bytes(self) -> int:
        layers = self._cache.layers
        return sum(each.nbytes if each.keys is None else each.keys.nbytes + each.values.nbytes for each in layers)

    def prefill(self) -> None:
        self._cache = extras.require("transformers").DynamicCache(config=self._model.config)
        self._step(self._prompt)

    def decode(self) -> None:
        self._step(self.token[:, None])

    def _step(self, ids: torch.Tensor) -> None:
        self.token: torch.Tensor = self._model(ids, cache=self._cache, logits_to_keep=1).logits[:, -1].argmax(-1)


def measure(settings: Settings) -> Iterator[Table]:
    length, sparse_count = (48, 16) if settings.quick else (8000, 2048)
    model, tokenizer, folder = pretrained.load(pretrained.DEFAULT_MODEL)
    stock = extras.require("transformers").AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="sdpa"
    )
    # Real text, since it decides how scattered the picks are. Every Python has its own manual.
    prompt = torch.tensor([tokenizer.encode(topics["specialnames"], verbose=False)[:length]])
    candidates: dict[str, _Ours | _Transformers] = {_PEER: _Transformers(stock, prompt)}
    candidates |= {mode: _Ours(model, mode, sparse_count, prompt) for mode in MODES}
    candidates["transformers, aa.hf int8"] = _Transformers(hf.enable(copy.deepcopy(stock), "int8"), prompt)

    prefill = time_in_turns(
        {name: each.prefill for name, each in candidates.items()}, min(settings.repeats, _PREFILL_ROUNDS)
    )
    if not torch.equal(candidates["float"].token, candidates[_PEER].token):
        raise DisagreementError("float attention and transformers predict different tokens")
    cache_bytes = {name: each.cache_bytes for name, each in candidates.items()}
    decode = time_in_turns({name: each.decode for name, each in candidates.items()}, settings.repeats * _STEPS_A_ROUND)

    rows: list[Row] = [
        {
            "attention": name,
            "prefill_s": prefill[name],
            "prefill_speedup": prefill[_PEER] / prefill[name],
            "decode_ms": decode[name] * 1e3,
            "decode_speedup": decode[_PEER] / decode[name],
            "cache_mib": cache_bytes[name] / 2**20,
            "cache_share": cache_bytes[name] / cache_bytes[_PEER],
        }
        for name in candidates
    ]
    columns = [
        Column("attention", "Attention"),
        Column("prefill_s", "Prefill s", "{:.2f}"),
        Column("prefill_speedup", "vs SDPA", "{:.2f}x"),
        Column("decode_ms", "Decode ms", "{:.1f}"),
        Column("decode_speedup", "vs SDPA", "{:.2f}x"),
        Column("cache_mib", "Cache MiB", "{:.1f}"),
        Column("cache_share", "Of fp32", "{:.1%}"),
    ]
    title = f"{pretrained.DEFAULT_MODEL} in fp32: {prompt.shape[1]} tokens of context, sparse count {sparse_count}"
    yield Table("generation", title, columns, rows)
