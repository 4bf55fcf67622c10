"""The sample calls of `sparse_attn_sharedkv`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ascend_attention import workloads
from ascend_attention.reference.packed import pack_640
from ascend_attention.reference.sparse_bounds import shared_kv_bounds
from ascend_attention.samples.batches import DENSE, LAYOUT_PAIRS, PAGED, Batch, Lengths, small_lengths
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import BF16, FP8, FP16, Inputs, Samples

LAYOUTS = [each for each in LAYOUT_PAIRS if each[1] != "TND"]
# DeepSeek-V4's three kinds of layer, with their ratios.
LAYERS = {"window": 0, "compressed": 128, "picked": 4}


@dataclass(frozen=True, eq=False)
class Case:
    lengths: Lengths
    layouts: tuple[str, str] = PAGED
    ratio: int = 0  # 0 leaves out the compressed cache.
    k: int | None = None  # The length of a row's list: of entries, or without a ratio, of slots.
    window: tuple[int, int] = (127, 0)
    heads: int = 8
    width: int = 32
    dtype: torch.dtype = BF16  # FP8 gives packed caches.
    page_sizes: tuple[int, int] = (16, 16)
    spare_rows: int = 0
    sinks: bool = True
    spread: float = 3.0  # The logits' deviation.
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    def inputs(self) -> Inputs:
        """Keyword arguments. Padding, and cache rows that no row sees, are NaN. The pages of those are freed."""
        generator = torch.Generator().manual_seed(self.seed)
        width, dtype = (512, BF16) if self.dtype == FP8 else (self.width, self.dtype)

        def gaussian(lengths: Sequence[int], heads: int = 1) -> list[torch.Tensor]:
            return [torch.randn(length, heads, width, generator=generator).to(dtype) for length in lengths]

        raw = Batch(self.lengths, self.layouts, self.page_sizes[0], self.spare_rows, generator)
        tokens, table = gaussian(raw.key_lengths), raw.arguments.get("block_table")
        lists_slots = self.k is not None and not self.ratio
        for request, (rows, length) in enumerate(() if lists_slots else self.lengths):
            behind = max(length - rows - self.window[0], 0)
            tokens[request][:behind] = torch.nan
        inputs: Inputs = {"q": raw.as_queries(gaussian(raw.query_lengths, self.heads)), "ori_kv": raw.as_keys(tokens)}
        if table is not None:
            inputs["ori_block_table"] = table
            for request, (rows, length) in enumerate(() if lists_slots else self.lengths):
                table[request, : max(length - rows - self.window[0], 0) // self.page_sizes[0]] = -1
        if self.ratio:
            lengths = [(rows, length // self.ratio) for rows, length in self.lengths]
            entries = Batch(lengths, self.layouts, self.page_sizes[1], self.spare_rows, generator)
            inputs |= {"cmp_kv": entries.as_keys(gaussian(entries.key_lengths)), "cmp_ratio": self.ratio}
            if table is not None:
                inputs["cmp_block_table"] = entries.arguments["block_table"]
            if self.k is not None:
                inputs["cmp_sparse_indices"] = entries.picks(1, self.k, generator)
        elif self.k is not None:
            slots = torch.cat([inputs["ori_kv"][..., 0].isfinite().flatten().nonzero()[:, 0], torch.tensor([-1] * 3)])
            drawn = torch.randint(len(slots), (*inputs["q"].shape[:-2], 1, self.k), generator=generator)
            inputs["ori_sparse_indices"] = slots[drawn].int()
        if self.dtype == FP8:
            inputs |= {name: pack_640(inputs[name]) for name in ("ori_kv", "cmp_kv") if name in inputs}
        if self.sinks:  # Some below the largest logit and some above it.
            inputs["sinks"] = self.spread * (2 + 2 * torch.randn(self.heads, generator=generator))
        window = {"ori_win_left": self.window[0], "ori_win_right": self.window[1], "return_softmax_lse": True}
        return inputs | _lengths(raw.arguments) | window | {"softmax_scale": self.spread * width**-0.5} | self.options


def _lengths(arguments: Inputs) -> Inputs:
    """From the names that the other operators use."""
    rows, layout = arguments["actual_seq_lengths_query"], arguments["layout_query"]
    of_rows = {"cu_seqlens_q": torch.nn.functional.pad(rows, (1, 0))} if layout == "TND" else {"seqused_q": rows}
    layouts = {"layout_q": layout, "layout_kv": arguments["layout_kv"].replace("PA_BSND", "PA_ND")}
    return of_rows | layouts | {"seqused_kv": arguments["actual_seq_lengths_kv"]}


def _sized(
    layer: str,
    requests: int,
    rows: int,
    keys: int,
    heads: int,
    head_dim: int,
    page_size: int,
    sparse_count: int,
    dtype: torch.dtype,
) -> Inputs:
    """A layer of DeepSeek-V4, on shuffled pages. A row with few entries lists them all, and then -1."""
    ratio, generator = LAYERS[layer], torch.Generator().manual_seed(0)
    floats = BF16 if dtype == FP8 else dtype
    inputs: Inputs = {"q": torch.randn(requests * rows, heads, head_dim, generator=generator, dtype=floats)}
    for name, length in {"ori": keys, **({"cmp": keys // ratio} if ratio else {})}.items():
        pages = max(-(-length // page_size), 1)
        cache = torch.randn(requests * pages, page_size, 1, head_dim, generator=generator, dtype=floats)
        inputs[f"{name}_kv"] = pack_640(cache) if dtype == FP8 else cache
        inputs[f"{name}_block_table"] = torch.randperm(len(cache), generator=generator).int().view(requests, pages)
    if layer == "picked":
        visible = [max(keys - rows + row + 1, 0) // ratio for row in range(rows)]
        picks = [workloads.scattered_picks((requests, 1), each, sparse_count, row) for row, each in enumerate(visible)]
        inputs["cmp_sparse_indices"] = torch.stack(picks, 1).flatten(0, 1)
    return inputs | {
        "cu_seqlens_q": torch.arange(requests + 1, dtype=torch.int32) * rows,
        "seqused_kv": torch.full((requests,), keys, dtype=torch.int32),
        "sinks": torch.randn(heads, generator=generator),
        "softmax_scale": head_dim**-0.5,
        "cmp_ratio": ratio,
        "ori_win_left": 127,
        "layout_q": "TND",
    }


def _random(dice: Dice) -> Case:
    batch = dice.batch(128, 60)
    ratio, layouts = dice.one_of(0, 0, 4, 4, 128, dice.size(1, 128)), dice.choice(LAYOUTS)
    may_list = ratio > 0 or layouts[1] == "PA_BSND"
    return Case(
        batch["lengths"],
        layouts,
        ratio,
        k=dice.size(1, 1500) if may_list and dice.chance(0.4) else None,
        window=(dice.one_of(127, dice.size(0, 2000)), dice.one_of(0, 0, dice.size(0, 40))),
        heads=dice.one_of(batch["group"], -(-batch["group"] // 8) * 8),
        width=dice.one_of(512, 16 * dice.size(1, 32)),
        dtype=dice.one_of(BF16, BF16, FP16, FP16, FP8),
        page_sizes=(batch["page_size"], dice.one_of(2, 4, 8, 16, 48, 128)),
        spare_rows=batch["spare_rows"],
        sinks=dice.chance(0.7),
        spread=dice.one_of(0.3, 3, 3, 30, 3000),
        options={"return_softmax_lse": dice.chance(0.7)},
        seed=batch["seed"],
    )


SAMPLES = Samples(
    sized=_sized,
    typical={"layer": "picked", "requests": 1, "rows": 1, "keys": 8193, "heads": 64, "head_dim": 512}
    | {"page_size": 128, "sparse_count": 512, "dtype": "bf16"},
    choices={"layer": list(LAYERS)},
    tiny={"keys": 16, "heads": 2, "head_dim": 32, "page_size": 16, "sparse_count": 4},
    small={
        "picked": lambda size: Case(small_lengths(size), ratio=4, k=6).inputs(),
        "window": lambda size: Case(small_lengths(size), DENSE, sinks=False).inputs(),
    },
    random=_random,
    weight=2,
    bounds=shared_kv_bounds,
    device_integers=[
        *("cu_seqlens_q", "seqused_q", "seqused_kv", "ori_block_table", "cmp_block_table"),
        *("ori_sparse_indices", "cmp_sparse_indices"),
    ],
    skipped_if_wrong=["ori_sparse_indices", "cmp_sparse_indices"],
)
