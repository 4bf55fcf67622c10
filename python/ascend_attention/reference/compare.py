"""Holds an operator's result against the reference where rounding allows more than one right answer."""

from typing import Any

import torch

from ascend_attention.reference.indexer import lightning_indexer, ranked_keys
from ascend_attention.reference.sequences import request_tokens

# Of a row's largest score: room for another order of fp32 summation, and far too little for a 16-bit score.
_TOLERANCE = 2e-5
# Of a key's score taken with absolute weights and scales.
_QUANT_TOLERANCE = 2e-3


def _longest_ranking(inputs: dict[str, Any], k: int) -> int:
    lengths = request_tokens(inputs["key"], inputs.get("layout_key", "BSND"), inputs.get("actual_seq_lengths_key"))
    return max([k, *(tokens // inputs.get("cmp_ratio", 1) for tokens in lengths)])


def _by_position(order: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    """A whole ranking's scores. The extra last column takes the padding and any pick that is out of range."""
    most = order.shape[-1]
    return scores.new_full((*scores.shape[:-1], most + 1), -torch.inf).scatter_(-1, _columns(order, most), scores)


def _columns(indices: torch.Tensor, most: int) -> torch.Tensor:
    return torch.where((indices < 0) | (indices >= most), most, indices).long()


def _first_wrong_pick(
    indices: torch.Tensor, picked: torch.Tensor, is_close: torch.Tensor, order: torch.Tensor, scores: torch.Tensor
) -> str | None:
    wrong = torch.where(order[..., : indices.shape[-1]] < 0, indices != -1, ~is_close)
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


def _out_of_position(indices: torch.Tensor) -> str | None:
    before, after = indices[..., :-1], indices[..., 1:]
    wrong = (after != -1) & ((before < 0) | (after <= before))
    if not wrong.any():
        return None
    at = tuple(wrong.nonzero()[0].tolist())
    return f"row {at[:-1]}, place {at[-1] + 1}: got key {after[at]} after {before[at]}, expected rising positions"


def _best_first(indices: torch.Tensor, scores_by_position: torch.Tensor) -> torch.Tensor:
    picked = scores_by_position.gather(-1, _columns(indices, scores_by_position.shape[-1] - 1))
    return indices.gather(-1, picked.argsort(dim=-1, descending=True, stable=True))


def indexer_mismatch(indices: torch.Tensor, inputs: dict[str, Any]) -> str | None:
    """Describe the first wrong pick for these keyword arguments. Only near-ties may differ from the reference."""
    k = indices.shape[-1]
    most = _longest_ranking(inputs, k)
    order, scores = lightning_indexer(
        **{**inputs, "query": inputs["query"].float(), "sparse_count": most, "return_value": True, "ordered": True}
    )
    exact = _by_position(order, scores)
    if not inputs.get("ordered", True):
        if message := _out_of_position(indices):
            return message
        indices = _best_first(indices, exact)
    picked = exact.gather(-1, _columns(indices, most))
    tolerance = _TOLERANCE * scores.nan_to_num(neginf=0).abs().amax(-1, keepdim=True)
    return _first_wrong_pick(indices, picked, (picked - scores[..., :k]).abs() <= tolerance, order, scores)


def quant_indexer_mismatch(indices: torch.Tensor, inputs: dict[str, Any]) -> str | None:
    """The same for `quant_lightning_indexer`: no key that is surely better may come after a pick, or be left out."""
    most = _longest_ranking(inputs, indices.shape[-1])
    unused = ("query_quant_mode", "key_quant_mode", "query_dtype", "key_dtype", "ordered")
    options = {name: value for name, value in inputs.items() if name not in unused}
    options["sparse_count"] = most
    weights = options.pop("weights").float() * options.pop("query_dequant_scale").float()
    key_scale = options.pop("key_dequant_scale")
    order, scores = ranked_keys(weights=weights, key_scale=key_scale, **options)
    exact = _by_position(order, scores)
    magnitudes = _by_position(*ranked_keys(weights=weights.abs(), key_scale=key_scale.abs(), **options))
    slack = _QUANT_TOLERANCE * magnitudes.clamp(min=0)
    if not inputs.get("ordered", True):
        if message := _out_of_position(indices):
            return message
        indices = _best_first(indices, exact)

    columns = _columns(indices, most)
    least = exact - slack
    left_out = least.scatter(-1, columns, -torch.inf).amax(-1, keepdim=True)
    from_here_on = least.gather(-1, columns).flip(-1).cummax(-1).values.flip(-1)
    picked = exact.gather(-1, columns)
    is_close = picked.isfinite() & (picked + slack.gather(-1, columns) >= from_here_on.maximum(left_out))
    return _first_wrong_pick(indices, picked, is_close, order, scores)
