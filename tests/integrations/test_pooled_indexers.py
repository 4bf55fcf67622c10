"""`cmp_ratio` and `expand_picks` against the indexers of GLM-5.3 and Qwen4 in transformers."""

from types import SimpleNamespace

import pytest
import torch

import ascend_attention as aa
from ascend_attention.picks import expand_picks

HIDDEN, HEADS, WIDTH, RATIO, BUDGET, TOKENS = 24, 16, 16, 4, 16, 43
COUNTS = torch.arange(TOKENS + 1).expand(2, -1).contiguous()  # Their mask: the running count of real tokens.


@pytest.fixture
def hidden():
    torch.manual_seed(0)
    with torch.no_grad():
        yield torch.randn(2, TOKENS, HIDDEN)


def modeling(name):
    return pytest.importorskip(f"transformers.models.{name}.modeling_{name}", reason="needs a newer transformers")


def pools_of(states):
    return states[:, : TOKENS // RATIO * RATIO].unflatten(1, (-1, RATIO))


def our_tokens(query, key, weights, **options):
    sizes = {"actual_seq_lengths_key": [TOKENS] * 2, "sparse_count": BUDGET // RATIO, "cmp_ratio": RATIO}
    pools, _ = aa.lightning_indexer(query.half(), key.half()[:, :, None], weights, **sizes)
    return expand_picks(pools, torch.arange(TOKENS).expand(2, -1), RATIO, **options)[:, :, 0]


@pytest.mark.parametrize("has_tail", [True, False])
def test_glm(has_tail, hidden):
    sizes = {"index_n_heads": HEADS, "index_head_dim": WIDTH, "index_topk": BUDGET, "index_kpool": RATIO}
    config = SimpleNamespace(
        hidden_size=HIDDEN, q_lora_rank=HIDDEN, qk_rope_head_dim=0, index_kpool_always_select_tail=has_tail, **sizes
    )
    indexer = modeling("glm5_next").Glm5NextTextIndexer(config, 0)
    # Its gates start at zero, so a pool is a mean.
    key = pools_of(indexer.k_norm(indexer.wk(hidden))).mean(2)
    query = indexer.wq_b(hidden).unflatten(-1, (HEADS, WIDTH))
    ours = our_tokens(query, key, indexer.weights_proj(hidden), include_tail=has_tail)
    assert ours.tolist() == indexer(hidden, hidden, COUNTS).tolist()


def test_qwen(hidden):
    sizes = {"indexer_n_heads": HEADS, "indexer_kv_heads": 1, "indexer_head_dim": WIDTH, "indexer_budget": BUDGET}
    config = SimpleNamespace(hidden_size=HIDDEN, indexer_compress_ratio=RATIO, rms_norm_eps=1e-6, **sizes)
    indexer = modeling("qwen4").Qwen4TextQSAIndexer(config, 0)
    query, key = indexer.index_qk_proj(hidden).split([HEADS * WIDTH, WIDTH], -1)
    query, key = indexer.q_layernorm(query.unflatten(-1, (HEADS, WIDTH))), indexer.k_layernorm(pools_of(key).mean(2))
    no_rotation = torch.ones(2, TOKENS, 4), torch.zeros(2, TOKENS, 4)
    assert (
        our_tokens(query, key, torch.ones(2, TOKENS, HEADS)).tolist() == indexer(hidden, no_rotation, COUNTS).tolist()
    )
