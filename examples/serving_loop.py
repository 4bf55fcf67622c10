"""One sparse-attention layer of DeepSeek-V3.2, called as vllm-ascend calls it, from chunked prefill to decode.

On the CPU: python examples/serving_loop.py
On the simulator: ASCEND_ATTENTION_SIMULATE=ascend910b python examples/serving_loop.py
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import torch

import ascend_attention as aa

HEADS, LATENT, ROPE, SCALE = 4, 512, 64, 192**-0.5
INDEX_HEADS, INDEX_WIDTH = 8, 128
PAGES, PAGE_SIZE = 6, 128

BLOCK_TABLE = [[4, 1], [2, 0]]  # Unused entries are 0.
# The tokens that each step takes from each request. The second one's prompt arrives while the first one's is read.
SCHEDULE = [(80, 0), (47, 21), (1, 9), (1, 1), (1, 1)]
GRAPH_SIZE = 8  # A captured graph has a fixed number of rows, so each step is padded to a multiple of this.


class Tokens(NamedTuple):
    """What the model's projections give, with a row for each token."""

    query: torch.Tensor
    query_rope: torch.Tensor
    latent: torch.Tensor
    key_rope: torch.Tensor
    index_query: torch.Tensor
    index_key_and_weights: torch.Tensor  # One fused projection.

    @classmethod
    def random(cls, count: int) -> "Tokens":
        attention = [(HEADS, LATENT), (HEADS, ROPE), (1, LATENT), (1, ROPE)]
        indexer = [(INDEX_HEADS, INDEX_WIDTH), (INDEX_WIDTH + INDEX_HEADS,)]
        return cls(*(torch.randn(count, *shape).half() for shape in [*attention, *indexer]))


class Batch(NamedTuple):
    """What the scheduler tells the layer."""

    slots: torch.Tensor
    query_ends: torch.Tensor
    key_lengths: torch.Tensor
    block_table: torch.Tensor


class Layer:
    def __init__(self, sparse_count: int, int8_indexer: bool, ops: Any = aa) -> None:
        self.sparse_count, self.int8_indexer, self.ops = sparse_count, int8_indexer, ops
        # NaN shows that nothing is read before it is written.
        self.latent, self.key_rope, self.index_key = (
            torch.full((PAGES, PAGE_SIZE, 1, width), torch.nan).half() for width in (LATENT, ROPE, INDEX_WIDTH)
        )
        if int8_indexer:  # The keys and their scales are two regions of one allocation.
            memory = torch.full((PAGES * PAGE_SIZE * (INDEX_WIDTH + 2),), -1, dtype=torch.int8)
            keys, scales = memory.tensor_split([self.index_key.numel()])
            self.index_key = keys.view(self.index_key.shape)
            self.index_scale = scales.view(torch.float16).view(PAGES, PAGE_SIZE, 1)

    def pick(self, tokens: Tokens, batch: Batch) -> Any:
        key, weights = tokens.index_key_and_weights.tensor_split([INDEX_WIDTH], dim=1)  # Strided views.
        arguments = {
            "key": self.index_key,
            "weights": weights,
            "actual_seq_lengths_query": batch.query_ends,
            "actual_seq_lengths_key": batch.key_lengths,
            "block_table": batch.block_table,
            "layout_query": "TND",
            "layout_key": "PA_BSND",
            "sparse_count": self.sparse_count,
            "sparse_mode": 3,
            "ordered": False,  # Attention needs only the set of picks.
        }
        if not self.int8_indexer:
            self.ops.set_rows(dst=self.index_key, indices=batch.slots[:, None], rows=key)
            return self.ops.lightning_indexer(query=tokens.index_query, **arguments)[0]
        self.ops.set_rows(dst=self.index_key, indices=batch.slots[:, None], rows=key, scales=self.index_scale)
        query, query_scale = self.ops.quantize(x=tokens.index_query)
        return self.ops.quant_lightning_indexer(
            query=query,
            query_dequant_scale=query_scale.half(),
            key_dequant_scale=self.index_scale,
            query_quant_mode=0,
            key_quant_mode=0,
            **arguments,
        )

    def __call__(self, tokens: Tokens, batch: Batch) -> Any:
        self.ops.set_rows(dst=self.latent, indices=batch.slots.long(), rows=tokens.latent)
        self.ops.set_rows(dst=self.key_rope, indices=batch.slots.long(), rows=tokens.key_rope)
        return self.ops.sparse_flash_attention(
            query=tokens.query,
            key=self.latent,
            value=self.latent,
            sparse_indices=self.pick(tokens, batch),
            scale_value=SCALE,
            sparse_block_size=1,
            block_table=batch.block_table,
            actual_seq_lengths_query=batch.query_ends,
            actual_seq_lengths_kv=batch.key_lengths,
            query_rope=tokens.query_rope,
            key_rope=self.key_rope,
            layout_query="TND",
            layout_kv="PA_BSND",
            sparse_mode=3,
            attention_mode=2,
        )[0]


def batches(requests: list[Tokens]) -> Iterator[tuple[Tokens, Batch]]:
    """Each step's input. A row of padding has slot -1, and is a dummy request with no keys and a table of zeros."""
    lengths = [0] * len(requests)
    for counts in SCHEDULE:
        padding = -sum(counts) % GRAPH_SIZE
        rows, slots = [], []
        for number, (tokens, pages, count) in enumerate(zip(requests, BLOCK_TABLE, counts, strict=True)):
            positions = range(lengths[number], lengths[number] + count)
            rows.append(Tokens(*(each[positions.start : positions.stop] for each in tokens)))
            slots += [pages[each // PAGE_SIZE] * PAGE_SIZE + each % PAGE_SIZE for each in positions]
            lengths[number] += count
        batch = (
            slots + [-1] * padding,
            list(accumulate([*counts, *[1] * padding])),
            lengths + [0] * padding,
            BLOCK_TABLE + [[0, 0]] * padding,
        )
        yield (
            Tokens(*map(torch.cat, zip(*rows, Tokens.random(padding), strict=True))),
            Batch(*(torch.tensor(each, dtype=torch.int32) for each in batch)),
        )


def serve(layer: Layer, requests: list[Tokens]) -> list[torch.Tensor]:
    """The layer's output for every token of each request."""
    steps = [
        layer(tokens, batch)[: sum(counts)].split(counts)
        for (tokens, batch), counts in zip(batches(requests), SCHEDULE, strict=True)
    ]
    return [torch.cat(parts) for parts in zip(*steps, strict=True)]


def dense_attention(tokens: Tokens) -> torch.Tensor:
    query, key = torch.cat([tokens.query, tokens.query_rope], -1), torch.cat([tokens.latent, tokens.key_rope], -1)
    q, k, v = (each.float().transpose(0, 1).expand(HEADS, -1, -1) for each in (query, key, tokens.latent))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=SCALE).transpose(0, 1)


def random_requests() -> list[Tokens]:
    torch.manual_seed(0)
    return [Tokens.random(sum(counts)) for counts in zip(*SCHEDULE, strict=True)]


def main() -> None:
    requests = random_requests()
    for name, int8_indexer in (("16-bit", False), ("int8", True)):
        # The model picks 2048 keys. 144 cover these short contexts too, and are quicker to simulate.
        for out, tokens in zip(serve(Layer(144, int8_indexer), requests), requests, strict=True):
            torch.testing.assert_close(out.float(), dense_attention(tokens), atol=5e-3, rtol=0)
        print(f"{len(SCHEDULE)} steps with the {name} indexer match dense attention")


if __name__ == "__main__":
    main()
