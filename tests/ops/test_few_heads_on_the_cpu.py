"""With few heads, the CPU kernels take many rows in one task. Each row must still get its own result."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.reference.sparse_bounds import sparse_bounds
from ascend_attention.samples.batches import PAGED
from ascend_attention.samples.record import BF16, FP16
from ops.int8_attention import cases as int8_cases
from ops.sparse_flash_attention import cases as sparse_cases
from support.backends import LEVELS, assert_same, running_on, running_on_cores

pytestmark = pytest.mark.parametrize("level", LEVELS)

LENGTHS = [(35, 700), (2, 300)]


def as_an_indexer_picks(picks):
    """In rising position, but for a few rows with repeats and holes."""
    rising = picks.masked_fill(picks < 0, 2**30).sort().values
    rising[rising == 2**30] = -1
    rows = rising.flatten(0, -3)
    rows[3, :, 5:300], rows[4, :, :270], rows[5], rows[6] = rows[3, :, 4:5].clone(), -1, -1, rows[6].flip(-1)
    return rising


@pytest.mark.parametrize(
    ("group", "width", "dtype", "layouts", "threads"),
    [
        (1, 16, BF16, PAGED, 1),
        (3, 64, FP16, ("BSND", "BSND"), 2),
        (4, 80, BF16, ("TND", "TND"), 7),
        (5, 32, FP16, PAGED, 3),
        (8, 48, BF16, ("BSND", "BSND"), 1),
        (9, 16, FP16, PAGED, 2),
    ],
)
def test_rows_that_take_turns(group, width, dtype, layouts, threads, level):
    sizes = {"k": 530, "group": group, "key_heads": 2, "width": width, "spare_rows": 1}
    floats = sparse_cases.Case(LENGTHS, layouts, dtype=dtype, sinks=True, **sizes).inputs()
    integers = int8_cases.Case(LENGTHS, layouts, causal=True, **sizes).inputs()
    for inputs, attention, bounds in (
        (floats, aa.sparse_flash_attention, sparse_bounds),
        (integers, aa.int8_attention, attention_bounds),
    ):
        inputs["sparse_indices"] = as_an_indexer_picks(inputs["sparse_indices"])
        with running_on_cores(level, threads):
            result = attention(**inputs)
        assert bounds(inputs).mismatch(result) is None


def test_nan_in_a_neighbours_key_never_reaches_a_row(level):
    generator = torch.Generator().manual_seed(0)
    query, key, value = (torch.randn(1, *shape, 32, generator=generator) for shape in ((40, 3), (600, 1), (600, 1)))
    picks = torch.arange(301)[None, None, None].repeat(1, 40, 1, 1) * 2
    picks[..., -1], picks[0, 7, 0, 100] = -1, 201
    (query8, query_scale), (key8, key_scale), (value8, value_scale) = map(aa.quantize, (query, key, value))

    def outputs():
        with running_on(level):
            half = aa.sparse_flash_attention(query.half(), key.half(), value.half(), picks, 0.2).attention_out
            int8 = aa.int8_attention(query8, key8, value8, query_scale, key_scale, value_scale, sparse_indices=picks)
        return torch.cat([half, int8])

    clean = outputs()
    for each in (key, value, key_scale, value_scale):
        each[0, 1::2] = torch.nan
    spoiled, others = outputs(), torch.arange(40) != 7
    assert spoiled[:, 7].isnan().all()
    assert_same(spoiled[:, others], clean[:, others])


POSITIONS = torch.arange(3000.0)
SHUFFLED = torch.randperm(3000, generator=torch.Generator().manual_seed(0)).float()
SCORES = {
    "spread evenly": SHUFFLED,
    "rising": POSITIONS,
    "mostly zero": (SHUFFLED - 2950).clamp(min=0),
    "a few values": SHUFFLED % 5,
    "over many powers of two": 2 ** (SHUFFLED % 200 - 100),
    "with infinities": SHUFFLED.masked_fill(SHUFFLED % 97 == 0, torch.inf),
    "with NaN": SHUFFLED.masked_fill(SHUFFLED % 17 == 0, torch.nan),
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", SCORES)
def test_selection_is_exact_however_the_scores_lie(name, sign, level):
    """The rows cut their candidates several times at k = 100, and once at k = 1000."""
    key = torch.zeros(1, 3000, 1, 16, dtype=BF16)
    key[0, :, 0, 0] = SCORES[name]
    query = torch.zeros(1, 34, 3, 16, dtype=BF16)
    query[..., 0] = 1
    weights, scores = torch.full((1, 34, 3), float(sign)), sign * key[0, :, 0, 0].float()
    for k in (100, 1000):
        best = torch.stack([scores[:seen].sort(descending=True, stable=True).indices[:k] for seen in range(2967, 3001)])
        for ordered, expected in (True, best), (False, best.sort().values):
            with running_on(level):
                picks, _ = aa.lightning_indexer(query, key, weights, sparse_count=k, ordered=ordered)
            assert_same(picks[0, :, 0], expected.int())
