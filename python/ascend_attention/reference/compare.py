"""Holds an operator's result against the reference where rounding allows more than one right answer."""

from typing import Any

import torch

from ascend_attention.reference.indexer import lightning_indexer
from ascend_attention.reference.sequences import request_rows

# Of a row's largest score: room for another order of fp32 summation, and far too little for a 16-bit score.
_TOLERANCE = 2e-5


def indexer_mismatch(indices: torch.Tensor, inputs: dict[str, Any]) -> str | None:
    """Describe the first wrong pick for these keyword arguments. Only near-ties may differ from the reference."""
    keys = request_rows(
        inputs["key"], inputs.get("layout_key", "BSND"), inputs.get("actual_seq_lengths_key"), inputs.get("block_table")
    )
    k = indices.shape[-1]
    most = max([k, *map(len, keys)])
    order, scores = lightning_indexer(
        **{**inputs, "query": inputs["query"].float(), "sparse_count": most, "return_value": True}
    )
    # The extra last column takes the padding and any pick that is out of range.
    by_position = scores.new_full((*scores.shape[:-1], most + 1), -torch.inf)
    by_position.scatter_(-1, order.long() % (most + 1), scores)
    picked = by_position.gather(-1, torch.where((indices < 0) | (indices >= most), most, indices).long())
    tolerance = _TOLERANCE * scores.nan_to_num(neginf=0).abs().amax(-1, keepdim=True)
    wrong = torch.where(order[..., :k] < 0, indices != -1, ~((picked - scores[..., :k]).abs() <= tolerance))
    ascending, places = indices.sort(stable=True)
    repeated = (ascending[..., 1:] == ascending[..., :-1]) & (ascending[..., 1:] >= 0)
    wrong |= torch.zeros_like(wrong).scatter_(-1, places[..., 1:], repeated)
    if not wrong.any():
        return None
    at = tuple(wrong.nonzero()[0].tolist())
    return (
        f"row {at[:-1]}, place {at[-1]}: got key {indices[at]} with score {picked[at]}, "
        f"expected key {order[at]} with score {scores[at]}"
    )
