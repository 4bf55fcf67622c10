"""Latent attention over float rows, and the loss that trains the layer's indexer to predict it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_attention.hf import mask, stock, trained_indexer
from ascend_attention.hf.narrowing import narrowed, widened
from ascend_attention.hf.padding import Compaction
from ascend_attention.hf.selection import packed_bounds, real_rows_of
from ascend_attention.hf.trained_indexer import Rope
from ascend_attention.ops.indexer_kl_loss import indexer_kl_loss
from ascend_attention.ops.sparse_flash_attention import sparse_flash_attention

_BLOCK_SIZE = 128


class LossRequest:
    """It reaches the layers among the model's keyword arguments, so a checkpointed layer's replay gets it too.

    It is no dataclass, because FSDP would hand the layers a copy of one.
    """

    def __init__(self, dense: bool, needs_gradient: bool) -> None:
        self.dense, self.needs_gradient = dense, needs_gradient
        self.losses: dict[int, Tensor] = {}
        self.is_open = True  # A replay's losses are not kept, since they would hold on to its activations.

    def check(self, module: Any, cache: Any, in_int8: bool) -> None:
        if (kind := module.config.model_type) not in trained_indexer.ROTATIONS:
            raise ValueError(f"{kind} pools its index keys; allowed for indexer losses: deepseek_v32, glm_moe_dsa")
        if in_int8:
            raise ValueError("attention is 'latent_int8'; allowed for indexer losses: 'latent'")
        if cache is not None:
            raise ValueError("a cache is given; allowed for indexer losses: whole sequences without one")


class IndexerInputs(NamedTuple):
    indexer: Any
    hidden: Tensor
    low_rank: Tensor
    rope: Rope


class _Picked:
    """The picks are causal already and skip the padding, so the rows stay where they are."""

    def __init__(self, picks: Tensor) -> None:
        self.options: dict[str, Any] = {"sparse_mode": 0}
        self.picks: Tensor | None = picks[:, :, None]

    def lists(self, query: Tensor) -> dict[str, Any]:
        return {"sparse_indices": self.picks}

    def pack(self, tokens: Tensor) -> Tensor:
        return tokens

    def unpack(self, packed: Tensor) -> Tensor:
        return packed


class _Dense:
    """Each row reads all earlier tokens of its sequence. `given` is the layer's attention_mask."""

    def __init__(self, module: Any, given: Tensor, batch: int, rows: int) -> None:
        self.picks: Tensor | None = None
        self._blocks, self._real, lengths = -(-rows // _BLOCK_SIZE), None, None
        self._is_packed = stock.counts_tokens(module) and given.dim() == 1
        if self._is_packed:
            lengths, starts = packed_bounds(given, rows, 1)
            self._positions = torch.arange(rows, device=given.device) - starts
        else:
            counts_tokens = stock.counts_tokens(module)
            real = real_rows_of(given, rows) if counts_tokens else mask.Keys.of(given, batch, rows, rows).real
            self._real = None if real is None else Compaction(real)
            lengths = None if self._real is None else self._real.counts
        layout = "TND" if self._is_packed else "BSND"
        self.options: dict[str, Any] = dict.fromkeys(("actual_seq_lengths_query", "actual_seq_lengths_kv"), lengths)
        self.options |= dict.fromkeys(("layout_query", "layout_kv"), layout)

    def lists(self, query: Tensor) -> dict[str, Any]:
        """Each row lists the blocks of keys up to its own."""
        positions = self._positions if self._is_packed else torch.arange(query.shape[1], device=query.device)
        blocks = torch.arange(self._blocks, dtype=torch.int32, device=query.device)
        listed = torch.where(blocks * _BLOCK_SIZE <= positions[:, None, None], blocks, -1)
        return {"sparse_indices": listed.expand(*query.shape[:-2], 1, -1), "sparse_block_size": _BLOCK_SIZE}

    def pack(self, tokens: Tensor) -> Tensor:
        return tokens[0] if self._is_packed else tokens if self._real is None else self._real.pack(tokens)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed[None] if self._is_packed else packed if self._real is None else self._real.unpack(packed, 0)


def mix(
    module: Any,
    operands: list[Tensor],
    picks: Tensor | None,
    given: Tensor,
    request: LossRequest | None,
    taught: IndexerInputs | None,
) -> Tensor:
    """`operands` are the absorbed query, the latents, and their rope parts. Without picks, attention is dense."""
    dtype = torch.bfloat16 if operands[0].dtype == torch.bfloat16 else torch.float16
    rows = _Dense(module, given, *operands[0].shape[:2]) if picks is None else _Picked(picks)
    operands = operands if operands[2].shape[-1] > 0 else operands[:2]
    token, narrow = narrowed(operands, [dtype] * len(operands))
    shared: dict[str, Any] = dict(zip(("query", "key", "query_rope", "key_rope"), map(rows.pack, narrow), strict=False))
    options = {"scale_value": module.scaling, "attention_mode": 2, **rows.options}
    out, largest, total = sparse_flash_attention(
        **shared, value=shared["key"], **rows.lists(shared["query"]), **options, return_softmax_lse=taught is not None
    )
    if request is not None and taught is not None:
        target = {
            name: each.detach() for name, each in (shared | {"softmax_max": largest, "softmax_sum": total}).items()
        }
        # Reentrant checkpointing has turned gradients off. The loss needs none of the layer's own graph.
        with torch.set_grad_enabled(request.needs_gradient):
            loss = _indexer_loss(taught, rows, dtype, target | options)
        if request.is_open:
            request.losses[module.layer_idx] = loss
    return widened(token, rows.unpack(out))


def _indexer_loss(taught: IndexerInputs, rows: _Picked | _Dense, dtype: torch.dtype, target: dict[str, Any]) -> Tensor:
    """The indexer's inputs are detached, so the loss trains only its own weights."""
    indexer = taught.indexer
    new, key = trained_indexer.project(indexer, taught.hidden.detach(), taught.low_rank.detach(), taught.rope)
    weights = new.weights * (indexer.softmax_scale * indexer.n_heads**-0.5)
    token, narrow = narrowed([new.query, key[:, :, None], weights], [dtype, dtype, torch.float32])
    index_query, index_key, weights = map(rows.pack, narrow)
    loss = indexer_kl_loss(index_query, index_key, weights, sparse_indices=rows.picks, **target)
    return widened(token, rows.unpack(loss))
