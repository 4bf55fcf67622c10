"""One layer's attention in each mode, over several contexts. It shows from where on selecting keys pays."""

from collections.abc import Iterator

import torch

from ascend_attention.bench.harness import Column, DisagreementError, Row, Settings, Table, time_in_turns
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, MODES, AttentionMode

ON_REQUEST = True  # It takes over a minute.

_PEER = "sdpa"
_HEADS, _KEY_HEADS, _HEAD_DIM = 9, 3, 64  # SmolLM2-135M's.
_PREFILL_ROUNDS, _STEPS_A_ROUND = 2, 16
_TOLERANCE = 0.05


class _Layer:
    """The times include quantising and writing the cache, and the sparse modes' indexer."""

    def __init__(self, mode: AttentionMode, prompt: list[torch.Tensor], steps: int) -> None:
        self._mode, self._prompt, self._capacity = mode, prompt, prompt[0].shape[1] + steps
        self._token = [each[:, -1:] for each in prompt]

    def prefill(self) -> None:
        self.out, *self._pasts = self._mode.attend(*self._prompt, capacity=self._capacity)

    def decode(self) -> None:
        query, key, value = self._token
        _, *self._pasts = self._mode.attend(query, key, value, *self._pasts)


class _Sdpa:
    """It writes no cache, and a decode step reads each key once for its whole group of heads."""

    def __init__(self, prompt: list[torch.Tensor]) -> None:
        self._query, self._key, self._value = (each.transpose(1, 2).contiguous() for each in prompt)
        self._token = self._query[:, :, -1].reshape(1, _KEY_HEADS, -1, _HEAD_DIM)

    def prefill(self) -> None:
        self.out = torch.nn.functional.scaled_dot_product_attention(
            self._query, self._key, self._value, is_causal=True, enable_gqa=True
        ).transpose(1, 2)

    def decode(self) -> None:
        torch.nn.functional.scaled_dot_product_attention(self._token, self._key, self._value)


def _row(context: int, count: int, repeats: int) -> Row:
    generator, steps = torch.Generator().manual_seed(0), repeats * _STEPS_A_ROUND
    prompt = [
        torch.randn(1, context, heads, _HEAD_DIM, generator=generator) for heads in (_HEADS, _KEY_HEADS, _KEY_HEADS)
    ]
    layers: dict[str, _Layer | _Sdpa] = {_PEER: _Sdpa(prompt)}
    layers |= {mode: _Layer(AttentionMode(mode, count), prompt, steps) for mode in MODES if mode != "float"}
    prefill = time_in_turns({name: each.prefill for name, each in layers.items()}, min(repeats, _PREFILL_ROUNDS))
    expected = layers[_PEER].out[:, :count]  # These rows read every key in every mode.
    for name, each in layers.items():
        if not (each.out[:, :count] - expected).norm() <= _TOLERANCE * expected.norm():
            raise DisagreementError(f"{name} attention differs from SDPA on the first {count} of {context} rows")
    decode = time_in_turns({name: each.decode for name, each in layers.items()}, steps)
    return {
        "tokens": context,
        **{f"prefill_{name}_ms": seconds * 1e3 for name, seconds in prefill.items()},
        **{f"decode_{name}_ms": seconds * 1e3 for name, seconds in decode.items()},
    }


def measure(settings: Settings) -> Iterator[Table]:
    contexts, count = ([24, 48], 16) if settings.quick else ([4000, 8000, 16000, 32000], DEFAULT_SPARSE_COUNT)
    rows = [_row(context, count, settings.repeats) for context in contexts]
    names = [_PEER, *MODES[1:]]
    for phase, caption, template in ("prefill", "The whole prompt", "{:.0f}"), ("decode", "A decode step", "{:.2f}"):
        columns = [
            Column("tokens", "Tokens"),
            *(Column(f"{phase}_{name}_ms", f"{name} ms", template) for name in names),
        ]
        title = f"{caption}: {_HEADS} heads of {_HEAD_DIM} on {_KEY_HEADS} key heads, Gaussian fp32, k={count}"
        yield Table(phase, title, columns, [{each.key: row[each.key] for each in columns} for row in rows])
