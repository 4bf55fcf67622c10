"""The sample calls of `compressor`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch

from ascend_attention.reference.compression import compressor_bounds
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FP16, FP32, Inputs, Samples


@dataclass(frozen=True)
class Case:
    steps: Sequence[tuple[int, int]]  # Each request's start and its number of tokens.
    ratio: int = 4
    coff: int = 2
    width: int = 32
    hidden: int = 64
    rope: int = 8
    page_size: int = 8
    packed: bool = True
    unused: int = 0  # Further tokens of each request, which seqused leaves out.
    spare_tokens: int = 0  # After the last request of a packed batch.
    keeps_all: bool = True  # Otherwise only the tokens that a later step can need have a page.
    dtype: torch.dtype = BF16
    norm_dtype: torch.dtype = FP32
    rope_dtype: torch.dtype = FP32
    rotary_mode: int = 2
    seed: int = 0

    def inputs(self) -> Inputs:
        """Padding tokens are NaN, and the state is infinite but for the tokens that the step needs."""
        generator = torch.Generator().manual_seed(self.seed)

        def normal(*shape: int) -> torch.Tensor:
            return torch.randn(shape, generator=generator)

        batch, channels = len(self.steps), self.coff * self.width
        lengths = [length for _, length in self.steps]
        rooms = [(length if self.packed else max(lengths)) + self.unused for length in lengths]
        firsts = [0, *accumulate(rooms)]
        x = torch.full((firsts[-1] + self.packed * self.spare_tokens, self.hidden), torch.nan, dtype=self.dtype)
        for first, length in zip(firsts, lengths, strict=False):
            x[first : first + length] = normal(length, self.hidden)
        rows = [min(len(x), len(x) // self.ratio + batch)] if self.packed else [batch, -(-rooms[0] // self.ratio)]
        angles = 3 * normal(*rows, self.rope)

        table = self._table(generator)
        state = torch.full((int(table.count_nonzero()) + 1, self.page_size, 2 * channels), torch.inf)
        for pages, (start, _) in zip(table, self.steps, strict=True):
            earlier = torch.arange(self._first_needed(start), start)
            state[pages[earlier // self.page_size], earlier % self.page_size] = normal(len(earlier), 2 * channels)
        integers = {"start_pos": [start for start, _ in self.steps]}
        integers |= ({"cu_seqlens": firsts} if self.packed else {}) | ({"seqused": lengths} if rooms != lengths else {})
        return {
            "x": x if self.packed else x.view(batch, rooms[0], self.hidden),
            "wkv": (normal(channels, self.hidden) / self.hidden**0.5).to(self.dtype),
            "wgate": (normal(channels, self.hidden) * 2 / self.hidden**0.5).to(self.dtype),
            "state_cache": state,
            "ape": normal(self.ratio, channels),
            "norm_weight": normal(self.width).to(self.norm_dtype),
            "rope_sin": angles.sin().to(self.rope_dtype),
            "rope_cos": angles.cos().to(self.rope_dtype),
            "state_block_table": table,
            **{name: torch.tensor(values, dtype=torch.int32) for name, values in integers.items()},
            "rope_head_dim": self.rope,
            "cmp_ratio": self.ratio,
            "coff": self.coff,
            "rotary_mode": self.rotary_mode,
        }

    def _first_needed(self, position: int) -> int:
        return max(position // self.ratio + 1 - self.coff, 0) * self.ratio

    def _table(self, generator: torch.Generator) -> torch.Tensor:
        """Pages are in random order."""
        longest = max((start + length for start, length in self.steps), default=0)
        has_page = torch.zeros(len(self.steps), longest // self.page_size + 1, dtype=torch.bool)
        for pages, (start, length) in zip(has_page, self.steps, strict=True):
            end = start + length
            for low, high in ((start, end if self.keeps_all else start), (end, end)):
                pages[self._first_needed(low) // self.page_size : -(-high // self.page_size)] = True
        ids = torch.randperm(int(has_page.sum()), generator=generator, dtype=torch.int32) + 1
        return torch.zeros_like(has_page, dtype=torch.int32).masked_scatter_(has_page, ids)


def compressor_inputs(
    requests: int, tokens: int, start: int, hidden: int, width: int, ratio: int, page_size: int, dtype: torch.dtype
) -> Inputs:
    """As in DeepSeek-V4: groups overlap at ratio 4, and 64 channels are rotated."""
    steps, coff = [(start, tokens)] * requests, 2 if ratio == 4 else 1
    return Case(steps, ratio, coff, width, hidden, min(64, width), page_size, dtype=dtype).inputs()


def _random(dice: Dice) -> Case:
    ratio, coff = dice.one_of(4, 4, 128, dice.size(1, 128)), dice.one_of(1, 2)
    width, hidden = 8 * dice.size(1, 128), 8 * dice.size(1, 160)
    requests = dice.one_of(1, 2, 3, dice.size(1, 40))
    # Tokens give way to the widths, so that every trial is quick.
    most = max(min(20_000_000 // (requests * coff * width * (hidden + 200)), 2200 // requests), 2)
    steps = [
        (dice.one_of(0, dice.size(0, 700), ratio * dice.size(1, 9) - 1), dice.size(0, most)) for _ in range(requests)
    ]
    dtype = dice.one_of(BF16, FP16)
    return Case(
        *(steps, ratio, coff, width, hidden, 2 * dice.size(1, width // 2), dice.one_of(2, 4, 8, dice.size(1, 128))),
        packed=dice.chance(0.7),
        unused=dice.one_of(0, 0, 1, 5),
        spare_tokens=dice.one_of(0, 0, 3),
        keeps_all=dice.chance(0.7),
        dtype=dtype,
        norm_dtype=dice.one_of(dtype, FP32),
        rope_dtype=dice.one_of(dtype, FP32),
        rotary_mode=dice.one_of(1, 2),
        seed=dice.randrange(2**31),
    )


def _small(size: int, packed: bool) -> Inputs:
    inputs = Case([(6 * request, 3 * size + request) for request in range(size)], packed=packed).inputs()
    return inputs | {name: inputs[name].nan_to_num(0, 0) for name in ("x", "state_cache")}


SAMPLES = Samples(
    sized=compressor_inputs,
    typical={
        **{"requests": 16, "tokens": 1, "start": 8195, "hidden": 4096, "width": 512, "ratio": 4},
        **{"page_size": 8, "dtype": "bf16"},
    },
    tiny={"requests": 1, "start": 3, "hidden": 64, "width": 64},
    small={"packed": lambda size: _small(size, True), "padded": lambda size: _small(size, False)},
    random=_random,
    bounds=compressor_bounds,
    device_integers=["state_block_table", "cu_seqlens", "seqused", "start_pos"],
)
