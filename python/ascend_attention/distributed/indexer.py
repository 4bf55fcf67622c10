"""The indexers with their query rows split over ranks.

Every rank has all the indexer's keys. Splitting those would need exact scores to merge by, and only 16 bits of a score
are returned. A row's result does not depend on its batch, so splitting rows changes no bit.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ascend_attention import arguments
from ascend_attention.arguments import INT64_MAX
from ascend_attention.distributed.agreement import agreeing, on_every_rank
from ascend_attention.distributed.collectives import Group, gathered
from ascend_attention.distributed.rows import Deal, QueryRows, is_packed, request_lengths
from ascend_attention.distributed.shard import Shard
from ascend_attention.ops.lightning_indexer import IndexerOutput
from ascend_attention.ops.lightning_indexer import lightning_indexer as local_indexer
from ascend_attention.ops.quant_lightning_indexer import quant_lightning_indexer as local_quant_indexer


def zigzag(rows: QueryRows, ranks: int) -> tuple[Deal, torch.Tensor]:
    """Cut each request into 2 * ranks chunks, and give each rank an early one and its mirror from the end.

    Batches 2r and 2r + 1 are rank r's. The ranks take turns from request to request, which spreads decode rows too.
    Also returns how many rows come after each chunk, [2 * ranks, B].
    """
    chunks = 2 * ranks
    hands = torch.arange(chunks, device=rows.lengths.device)[:, None]
    lanes = (hands // 2 + torch.arange(rows.batch, device=hands.device)) % ranks
    dealt = torch.where(hands % 2 == 0, lanes, chunks - 1 - lanes)
    begins, ends = rows.lengths * dealt // chunks, rows.lengths * (dealt + 1) // chunks

    length = rows.of_request(rows.lengths).clamp(min=1)
    chunk = ((rows.number + 1) * chunks - 1) // length
    rank = (chunk.minimum(chunks - 1 - chunk) - rows.request) % ranks
    place = rows.number - length * chunk // chunks
    return Deal(rows, 2 * rank + (chunk >= ranks), place, ends - begins, chunks, 1), rows.lengths - ends


def _split_rows(
    function: str,
    indexer: Callable[..., Sequence[torch.Tensor]],
    by_row: dict[str, torch.Tensor],
    key: torch.Tensor,
    group: Group,
    /,
    *,
    actual_seq_lengths_query: object = None,
    actual_seq_lengths_key: object = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    **options: Any,
) -> list[torch.Tensor]:
    """`indexer` returns the indices, and perhaps the values."""
    with agreeing(function, (*by_row.values(), key), group) as same:
        arguments.require_tensors(**by_row, key=key)
        query, shard = by_row["query"], Shard.of(group)
        is_causal = options.get("sparse_mode", 3) != 0
        for name in ("pre_tokens", "next_tokens"):
            if not is_causal and options.get(name, INT64_MAX) != INT64_MAX:
                raise ValueError(f"{name} is {options[name]}; allowed over several ranks: only with sparse_mode 3")
        rows, packed = QueryRows(query, layout_query, actual_seq_lengths_query), is_packed("layout_key", layout_key)
        ratio = arguments.integer("cmp_ratio", options.get("cmp_ratio", 1))
        if actual_seq_lengths_key is None and ratio > 1:
            raise ValueError(
                f"actual_seq_lengths_key is None; cmp_ratio {ratio} needs it, in tokens before compression"
            )
        if actual_seq_lengths_key is None and layout_key.upper() == "BSND" and key.dim() > 1:
            actual_seq_lengths_key = torch.full_like(rows.lengths, key.shape[1])
        keys = request_lengths("actual_seq_lengths_key", actual_seq_lengths_key, query, packed=packed, batch=rows.batch)
        deal, later_rows = zigzag(rows, shard.size)
        results = []
        for hand in (2 * shard.rank, 2 * shard.rank + 1):
            # Rows are aligned at the end, so a chunk keeps its positions if the later rows' keys are cut off.
            cut = later_rows[hand].minimum(keys) if is_causal else torch.zeros_like(keys)
            query_lengths, key_lengths = deal.lengths[hand], keys - cut
            if packed:  # Running totals cannot skip keys, so a request without rows takes them.
                query_lengths = torch.stack([query_lengths, query_lengths], 1).flatten()
                unit = max(ratio, 1)  # The indexer refuses a lower one.
                skipped = (keys // unit - key_lengths // unit) * unit
                key_lengths = torch.stack([key_lengths, skipped], 1).flatten().cumsum(0)
            results.append(
                indexer(
                    **{name: deal.take(name, tensor, hand) for name, tensor in by_row.items()},
                    key=key,
                    actual_seq_lengths_query=query_lengths,
                    actual_seq_lengths_key=key_lengths,
                    layout_query=layout_query,
                    layout_key=layout_key,
                    **options,
                )
            )
        indices, *values = results[0]
        same |= rows.facts() | {"each request's keys": keys, "sparse_count": indices.shape[-1], "causal": is_causal}
        same |= {"the heads and width": [*query.shape[-2:], key.shape[-2]], "the dtype of query": query.dtype}
        same |= {"return_value": any(each.dim() > 1 for each in values), "cmp_ratio": ratio}
        same |= {name: options.get(name, INT64_MAX) for name in ("pre_tokens", "next_tokens")}
        same |= {"ordered": bool(options.get("ordered", True))}
    return [
        deal.collect(gathered(torch.stack(pair), group).flatten(0, 1), padding) if pair[0].dim() > 1 else pair[0]
        for pair, padding in zip(zip(*results, strict=True), (-1, -torch.inf), strict=False)
    ]


@on_every_rank
def lightning_indexer(
    query: torch.Tensor, key: torch.Tensor, weights: torch.Tensor, *, group: Group = None, **options: Any
) -> IndexerOutput:
    """`aa.lightning_indexer`, bit for bit, with each rank of `group` scoring an equal share of the causal work.

    Every rank passes the same arguments and gets the whole result. A window needs sparse_mode 3. No gradient flows.
    """
    by_row = {"query": query, "weights": weights}
    return IndexerOutput(*_split_rows("lightning_indexer", local_indexer, by_row, key, group, **options))


@on_every_rank
def quant_lightning_indexer(
    query: torch.Tensor,
    key: torch.Tensor,
    weights: torch.Tensor,
    query_dequant_scale: torch.Tensor,
    key_dequant_scale: torch.Tensor,
    query_quant_mode: int = 0,
    key_quant_mode: int = 0,
    *,
    group: Group = None,
    **options: Any,
) -> torch.Tensor:
    """`aa.quant_lightning_indexer`, split as by `lightning_indexer`."""
    by_row = {"query": query, "weights": weights, "query_dequant_scale": query_dequant_scale}
    options.update(
        key_dequant_scale=key_dequant_scale, query_quant_mode=query_quant_mode, key_quant_mode=key_quant_mode
    )
    return _split_rows(
        "quant_lightning_indexer", lambda **given: [local_quant_indexer(**given)], by_row, key, group, **options
    )[0]
