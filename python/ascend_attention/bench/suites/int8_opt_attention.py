"""The benchmark of `nn.Int8OPTAttention` at OPT-125M's size, against the same arithmetic in PyTorch."""

from collections.abc import Iterator
from functools import partial

import torch

from ascend_attention.bench import linear_peer
from ascend_attention.bench.harness import Row, Settings, Table, time_in_turns
from ascend_attention.bench.int8_tables import ERROR, Call, fastest, peer_cells, peer_columns, relative_error
from ascend_attention.nn.opt_attention import Int8OPTAttention, OPTAttentionOutput
from ascend_attention.workloads import linear_inputs

_HEAD_DIM = 64
_FULL = (12, 1024)
_QUICK = (2, 48)
_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "out_proj")
# The peer rounds ties differently, and a flipped query or key moves a whole row of probabilities.
_TOLERANCE = 0.02
# Each timed step appends a token, so the context grows by this many for each repeat.
_STEPS_PER_REPEAT = 5


class _Peer:
    """Keeps its past in fp32 buffers with room to grow, and attends in chunks of rows that stay in the cache."""

    def __init__(self, layer: Int8OPTAttention, capacity: int) -> None:
        self.state = layer.state_dict()
        self.heads = layer.num_heads
        self.keys, self.values = torch.empty(2, self.heads, capacity, _HEAD_DIM)
        self.length = 0
        self.products: dict[str, linear_peer.Product] = {}
        self.biases = {name: self.state[f"{name}.bias"] * self.state.get(f"{name}.b", 1.0) for name in _PROJECTIONS}
        self.alphas = {name.removesuffix(".a"): float(value) for name, value in self.state.items() if name[-2:] == ".a"}

    def choose_products(self, x: torch.Tensor, repeats: int) -> None:
        """Use the fastest way to multiply rows like `x`."""
        ways = {
            name: [way for kind in linear_peer.products(self.state[f"{name}.weight"], len(x)).values() for way in kind]
            for name in _PROJECTIONS
        }
        sample = ways["q_proj"]
        calls: dict[Call, int] = {partial(sample[i], x): i for i in linear_peer.contenders(sample, x)}
        best = calls[fastest(list(calls), repeats)]
        self.products = {name: ways[name][best] for name in _PROJECTIONS}

    def prompt(self, x: torch.Tensor, mask: torch.Tensor, chunk: int) -> torch.Tensor:
        """Start from an empty past. The mask is causal, and each chunk skips the keys that it hides."""
        self.length = 0
        query = self._append(x)
        context = torch.empty(len(x), self.heads, _HEAD_DIM, dtype=torch.int8)
        for first in range(0, len(x), chunk):
            end = min(first + chunk, len(x))
            context[first:end] = self._attend(query[:, first:end], end, mask[:, first:end, :end]).transpose(0, 1)
        return self._project("out_proj", context.flatten(1))[None]

    def step(self, x: torch.Tensor) -> torch.Tensor:
        """Append one token."""
        query = self._append(x)
        return self._project("out_proj", self._attend(query, self.length, torch.zeros(())).view(1, -1))[None]

    def _project(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return linear_peer.linear(self.products[name], x, self.alphas[name], self.biases[name])

    def _append(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = (
            self._project(name, x).round_().clamp_(-128, 127).view(len(x), self.heads, -1).transpose(0, 1)
            for name in _PROJECTIONS[:3]
        )
        new = slice(self.length, self.length + len(x))
        self.keys[:, new], self.values[:, new], self.length = key, value, new.stop
        return query

    def _attend(self, query: torch.Tensor, keys: int, mask: torch.Tensor) -> torch.Tensor:
        scores = torch.baddbmm(mask, query, self.keys[:, :keys].mT, alpha=self.alphas["qk_bmm"])
        probabilities = scores.softmax(-1).mul_(127).round_()
        return linear_peer.round_to_int8((probabilities @ self.values[:, :keys]).mul_(self.alphas["pv_bmm"]))


def _layer(heads: int) -> Int8OPTAttention:
    """Random weights, with scales that give logits a standard deviation of about 2."""
    width = heads * _HEAD_DIM
    layer = Int8OPTAttention(width, heads)
    state = layer.state_dict()
    for seed, name in enumerate(_PROJECTIONS):
        inputs = linear_inputs(rows=0, in_features=width, out_features=width, seed=seed + 1)
        state[f"{name}.weight"].copy_(inputs["weight"])
        state[f"{name}.a"].fill_(inputs["alpha"])
        if name != "out_proj":
            state[f"{name}.bias"].copy_(inputs["bias"])
            state[f"{name}.b"].fill_(0.1)
    state["qk_bmm.a"].fill_(2 / (55**2 * _HEAD_DIM**0.5))
    state["pv_bmm.a"].fill_(2 / 127)
    layer.load_state_dict(state)
    return layer


def measure(settings: Settings) -> Iterator[Table]:
    """Yield the one table."""
    heads, tokens = _QUICK if settings.quick else _FULL
    steps = settings.repeats * _STEPS_PER_REPEAT
    layer = _layer(heads)
    hidden = linear_inputs(rows=tokens + 1, in_features=layer.embed_dim, out_features=0)["x"]
    prompt, token = hidden[None, :tokens], hidden[None, tokens:]
    mask = torch.full((1, tokens, tokens), torch.finfo(torch.float32).min).triu(1)
    peer = _Peer(layer, tokens + steps + 1)

    peer.choose_products(prompt[0], settings.repeats)
    peer_prompt = fastest([partial(peer.prompt, prompt[0], mask, chunk) for chunk in (32, 64, 128)], settings.repeats)
    rows: list[Row] = []
    for case, ours in {
        "prompt, mask": partial(layer, prompt, mask),
        "prompt, causal=True": partial(layer, prompt, causal=True),
    }.items():
        error = relative_error(f"{case}: ours", ours().attn_output, peer_prompt(), _TOLERANCE)
        times = time_in_turns({"ours": ours, "eager": peer_prompt}, settings.repeats)
        rows.append({"case": case, **peer_cells(times), "error": error})

    past = layer(prompt, mask).past_key_value

    def step() -> torch.Tensor:
        nonlocal past
        result: OPTAttentionOutput = layer(token, past_key_value=past)
        past = result.past_key_value
        return result.attn_output

    peer.choose_products(token[0], settings.repeats)
    error = relative_error("next token: ours", step(), peer.step(token[0]), _TOLERANCE)
    times = time_in_turns({"ours": step, "eager": partial(peer.step, token[0])}, steps)
    rows.append({"case": "next token", **peer_cells(times), "error": error})
    title = f"Int8OPTAttention, {heads} heads of {_HEAD_DIM}, {tokens} tokens"
    yield Table("peers", title, [*peer_columns(["eager"]), ERROR], rows)
