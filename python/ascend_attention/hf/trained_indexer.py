"""The trained indexers of DeepSeek-V3.2 and its kin, with `lightning_indexer` for their scores and top k.

From transformers 5.26 an indexer gets running counts of the real tokens, and stores its keys without padding. Before
that it gets a mask, and stores them with it.
"""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_attention.hf.padding import Compaction, require
from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, AttentionMode
from ascend_attention.ops.lightning_indexer import lightning_indexer

Rope = tuple[Tensor, Tensor]

_HALVES, _PAIRS = "apply_rotary_pos_emb", "apply_rotary_pos_emb_interleave"
# For each model type, the function of its module that rotates the indexer's queries and keys.
ROTATIONS = {
    "deepseek_v32": _HALVES,
    "glm_moe_dsa": _PAIRS,
    "axk2": _HALVES,
    "dots3_note_text": _PAIRS,
    "hy_v4": _PAIRS,
    "hy_v4_vl_text": _PAIRS,
    "mistral_large4_text": _PAIRS,
}
ALSO_WITH_A_MASK = ("deepseek_v32", "glm_moe_dsa")  # The others changed too often before 5.26.
_ROTATES_THE_LAST_CHANNELS = ("hy_v4", "hy_v4_vl_text")


class Projected(NamedTuple):
    query: Tensor  # [B, S, N, D]
    key: Tensor  # [B, S, D]
    weights: Tensor  # [B, S, N]


def stock_module(module: Any) -> Any:
    return sys.modules[type(module).__module__]


def counts_tokens(module: Any) -> bool:
    """Whether its model has the newer form."""
    return hasattr(stock_module(module), "prepare_indexer_keys")


def in_16_bits(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.bfloat16 else tensor.half()


def project(
    indexer: Any, hidden: Tensor, low_rank: Tensor, rope: Rope, position_ids: Tensor | None = None
) -> Projected:
    kind, width = indexer.config.model_type, indexer.qk_rope_head_dim
    query = indexer.wq_b(low_rank).unflatten(-1, (indexer.n_heads, indexer.head_dim))
    if position_ids is not None:
        query = indexer.softmax_scaling(query, position_ids, head_dim_first=False)
    key = indexer.wk(hidden)
    key = indexer.k_norm(key.to(indexer.k_norm.weight.dtype)).to(key.dtype)[:, :, None]
    if getattr(indexer, "use_rope", True):
        turned = slice(-width, None) if kind in _ROTATES_THE_LAST_CHANNELS else slice(width)
        rotate = getattr(stock_module(indexer), ROTATIONS[kind])
        query[..., turned], key[..., turned] = rotate(query[..., turned], key[..., turned], *rope, unsqueeze_dim=2)
    # The stock code's constant factors are positive, so they change no order.
    weights = indexer.weights_proj(hidden.to(indexer.weights_proj.weight.dtype)).float()
    return Projected(in_16_bits(query), key[:, :, 0], weights)


def _pick(new: Projected, keys: Tensor, real_rows: Tensor, lengths: Tensor, k: int) -> Tensor:
    """Each row's picks [B, S, k] as ranks among its sequence's real tokens, which is how `keys` [B, L, D] lie."""
    rows = Compaction(real_rows)
    picks, _ = lightning_indexer(
        *(rows.pack(new.query), keys.to(new.query.dtype)[:, :, None], rows.pack(new.weights)),
        actual_seq_lengths_query=rows.counts,
        actual_seq_lengths_key=lengths,
        sparse_count=k,
    )
    return rows.unpack(picks[:, :, 0], -1)


def _pick_packed(new: Projected, counts: Tensor, k: int) -> Tensor:
    """`counts` has one entry for each sequence and then one for each token. It jumps where a sequence starts."""
    rows = new.query.shape[1]
    owners = (counts[-rows - 1 :].diff() > 1).cumsum(0)
    ends = torch.searchsorted(owners, torch.arange(len(counts) - rows, device=counts.device), right=True)
    picks = lightning_indexer(
        *(new.query[0], new.key[0, :, None].to(new.query.dtype), new.weights[0]),
        actual_seq_lengths_query=ends,
        actual_seq_lengths_key=ends,
        layout_query="TND",
        layout_key="TND",
        sparse_count=k,
    ).sparse_indices[:, 0]
    starts = torch.searchsorted(owners, owners, out_int32=True)
    return torch.where(picks < 0, picks, picks + starts[:, None])[None]


def _select_by_counts(indexer: Any, new: Projected, counts: Tensor, cache: Any) -> Tensor:
    """int32 positions [B, S, index_topk] in the cache, then -1."""
    rows, keys = new.query.shape[1], stock_module(indexer).prepare_indexer_keys(new.key, counts)
    if cache is not None:
        keys = cache.update_compressed_states(keys, indexer.layer_idx, counts, rows)
    if counts.dim() == 1:
        return _pick_packed(new, counts, indexer.index_topk)
    ranks = _pick(new, keys, counts[:, -rows - 1 :].diff() > 0, counts[:, -1], indexer.index_topk)
    # A static cache's counts start with negative entries, one for each slot that is not yet in use.
    places = torch.searchsorted(counts, ranks.flatten(1), right=True, out_int32=True).view_as(ranks)
    return places + (counts[0, 0] - 1).int()


def select_by_mask(indexer: Any, new: Projected, real: Tensor | None, first_row: int | Tensor, cache: Any) -> Tensor:
    """The same in the older form. `real` [B, L] marks the keys up to the last row."""
    keys = new.key if cache is None else cache.update_indexer(new.key, indexer.layer_idx)
    batch, rows = new.query.shape[:2]
    positions = torch.arange(keys.shape[1], device=keys.device).expand(batch, -1)
    real = positions < first_row + rows if real is None else real
    held, real_rows = Compaction(real), real[:, first_row + positions[0, :rows]]
    ranks = _pick(new, held.pack(keys), real_rows, held.counts, min(indexer.index_topk, keys.shape[1]))
    places = held.pack(positions).gather(1, ranks.flatten(1).clamp(min=0).long()).view_as(ranks)
    return places.int().masked_fill(ranks < 0, -1)


@torch.no_grad()
def _forward(
    indexer: Any,
    hidden_states: Tensor,
    q_resid: Tensor,
    position_embeddings: Rope,
    attention_mask: Tensor,
    cache: Any = None,
    **_: Any,
) -> Tensor:
    return _select_by_counts(
        indexer, project(indexer, hidden_states, q_resid, position_embeddings), attention_mask, cache
    )


@torch.no_grad()
def _forward_of_mistral(
    indexer: Any,
    hidden_states: Tensor,
    position_embeddings: Rope,
    position_ids: Tensor,
    attention_mask: Tensor,
    cache: Any = None,
    **_: Any,
) -> Tensor:
    new = project(indexer, hidden_states, indexer.q_input_norm(hidden_states), position_embeddings, position_ids)
    return _select_by_counts(indexer, new, attention_mask, cache)


@torch.no_grad()
def _forward_with_a_mask(
    indexer: Any,
    hidden_states: Tensor,
    q_resid: Tensor,
    position_embeddings: Rope,
    attention_mask: Tensor | None,
    position_ids: Tensor,
    cache: Any = None,
    past_key_values: Any = None,
) -> Tensor:
    """The stock attention cannot take -1, so a row with too few picks repeats its first."""
    cache, real = past_key_values if cache is None else cache, None
    if attention_mask is not None:
        is_seen = attention_mask if attention_mask.dtype == torch.bool else attention_mask == 0
        real = is_seen[:, -1].expand(hidden_states.shape[0], -1)
        if cache is None:  # Only then does transformers look for packed sequences, which it reads on the host too.
            require((is_seen.any(1) == real).all(), "packed sequences need transformers 5.26 or later")
    # The attention has written its keys by now.
    first_row = 0 if cache is None else cache.get_seq_length(indexer.layer_idx) - hidden_states.shape[1]
    picks = select_by_mask(
        indexer, project(indexer, hidden_states, q_resid, position_embeddings), real, first_row, cache
    )
    return torch.where(picks < 0, picks[..., :1].clamp(min=0), picks)


def _indexers(model: Any) -> list[Any]:
    """Some layers have none, and reuse an earlier one's picks."""
    return [each for each in model.modules() if type(each).__name__.endswith("Indexer")]


def _forward_for(indexer: Any) -> Callable[..., Tensor]:
    kind = indexer.config.model_type
    ours: Callable[..., Tensor] = _forward_of_mistral if kind == "mistral_large4_text" else _forward
    if not counts_tokens(indexer):
        if kind not in ALSO_WITH_A_MASK:
            version = sys.modules["transformers"].__version__
            raise RuntimeError(f"aa.hf cannot serve {kind} in transformers {version}; allowed: 5.26 or later")
        ours = _forward_with_a_mask
    require_parameters(indexer, ours)
    return ours


def require_parameters(module: Any, ours: Callable[..., Any]) -> None:
    """Ours must have the parameters of the module's own `forward`, in their order."""
    own, known = (
        [name for name, each in inspect.signature(function).parameters.items() if each.kind != each.VAR_KEYWORD][1:]
        for function in (type(module).forward, ours)
    )
    own = ["cache" if name == "past_key_values" else name for name in own]
    if own != known[: len(own)]:
        name, version = type(module).__name__, sys.modules["transformers"].__version__
        raise RuntimeError(f"aa.hf does not know transformers {version}, whose {name} takes {', '.join(own)}")


def check(model: Any, sparse_count: int) -> None:
    config = model.config.get_text_config()
    if sparse_count not in (DEFAULT_SPARSE_COUNT, config.index_topk):
        raise ValueError(f"sparse_count is {sparse_count}; allowed: {config.index_topk}, the config's index_topk")
    try:
        AttentionMode("sparse", config.index_topk).check_heads(config.index_n_heads, 1, config.index_head_dim)
    except ValueError as error:
        raise ValueError(f"the config's indexer does not fit lightning_indexer: {error}") from None
    for indexer in _indexers(model):
        _forward_for(indexer)


def replace_forward(module: Any, forward: Callable[..., Any]) -> Callable[[], object]:
    """Returns what undoes it."""
    own = vars(module).get("forward")
    module.forward = partial(forward, module)
    return partial(setattr, module, "forward", own) if own else partial(delattr, module, "forward")


def install(model: Any) -> list[Callable[[], object]]:
    """Returns the steps that undo it."""
    return [replace_forward(indexer, _forward_for(indexer)) for indexer in _indexers(model)]
