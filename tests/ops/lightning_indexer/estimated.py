"""Calls whose unordered picks a 910B finds from estimated scores, and data that is hard for those."""

from dataclasses import dataclass

import torch

import ascend_attention as aa
from ascend_attention.samples import lightning_indexer as samples
from ascend_attention.samples.batches import PAGED
from support.backends import assert_same

ROWS, KEYS, HEADS, K = 8, 5000, 32, 300


def rising(indices):
    """Picks in rising position, and then -1."""
    last = torch.iinfo(indices.dtype).max
    ordered = indices.where(indices >= 0, last).sort().values
    return ordered.where(ordered != last, -1)


def unordered_picks(inputs):
    return aa.lightning_indexer(**{**inputs, "return_value": False, "ordered": False})[0]


@dataclass(frozen=True, eq=False)
class EstimatedCase(samples.Case):
    """The first row has no weights, so all its keys tie and it is scored whole."""

    def check(self):
        inputs = self.inputs()
        inputs["weights"].view(-1, inputs["weights"].shape[-1])[0] = 0
        assert_same(unordered_picks(inputs), rising(aa.reference.lightning_indexer(**inputs)[0]))


# With a number of cube cores. They round weights in batches, refill every buffer, and have rows that see at most k.
ESTIMATED_RUNS = [
    (EstimatedCase([(6, 9300), (3, 40), (2, 75), (60, 0)], 3, PAGED, group=33, width=16, spare_rows=1), 1),
    (EstimatedCase([(4, 11000), (2, 2)], 600, group=17, width=16), 2),
    (EstimatedCase([(40, 2560)], 2100, group=17, width=16, options={"sparse_mode": 0, "pre_tokens": 2095}), 1),
]


def gaussian(dtype=torch.bfloat16, weights_dtype=None):
    case = samples.Case([(ROWS, KEYS)], K, dtypes=(dtype, weights_dtype or dtype), group=HEADS)
    return case.inputs(gaussian=True)


def with_products(products, weights):
    """Inputs with these fp32 products, [KEYS, HEADS], in every row. A head adds three bf16 channels of the key."""
    terms, rest = [], products
    for _ in range(3):
        terms.append(rest.bfloat16())
        rest = rest - terms[-1]
    query = torch.eye(HEADS).repeat(1, 3).bfloat16()
    return {
        "query": query.repeat(1, ROWS, 1, 1),
        "key": torch.cat(terms, -1).view(1, KEYS, 1, -1),
        "weights": weights.repeat(1, ROWS, 1),
        "sparse_count": K,
        "sparse_mode": 0,
    }


def misleading(unit, base, steps, weights):
    """Rounding moves 240 keys about the cut-off as far as it can: a fifth down, and the cut-off up with the rest.

    Their products are `base` and up to `steps` times `unit`, give or take almost half a unit. The keys that round down
    use only the first half of the heads, and the others the second.
    """
    generator = torch.Generator().manual_seed(0)
    close, sure = 240, K - 120
    rounds_down = torch.arange(KEYS) % 5 == 0
    uses = rounds_down[:, None] == (torch.arange(HEADS) < HEADS // 2)
    level = torch.rand(KEYS, 1, generator=generator) * steps
    units = (level + torch.rand(KEYS, HEADS, generator=generator)).floor() + 1
    products = base + unit * (units + torch.where(rounds_down, 0.49, -0.49)[:, None])
    far = base / 2 + 200 * unit
    products[close:] += torch.where(torch.arange(KEYS - close) < sure, far, -far)[:, None] * weights[0].sign().float()
    if weights[0] < 0:
        products[close : close + sure] = 0
    return with_products((products * uses)[torch.randperm(KEYS, generator=generator)], weights)


def halves(first, second, dtype=torch.bfloat16):
    return torch.tensor([first, second]).repeat_interleave(HEADS // 2).to(dtype)


def subnormal_weights():
    """The keys about the cut-off use only weights that are scaled to 1.49 or 0.51 of fp16's least number."""
    generator = torch.Generator().manual_seed(0)
    weights = halves(1.49, 0.51) * 2.0**-37
    weights[0], weights[-1] = 1, -1
    products = torch.zeros(KEYS, HEADS)
    products[:100, 1 : HEADS // 2] = 21000 + torch.rand(100, 1, generator=generator) * 2000
    products[100:200, HEADS // 2 : -1] = 56000 + torch.rand(100, 1, generator=generator) * 9000
    products[200 : 100 + K, 0] = products[100 + K :, -1] = 1
    return with_products(products[torch.randperm(KEYS, generator=generator)], weights)


def weights_that_are_not_scaled_down():
    """They reach fp16's last binade. The best 20 keys' products round to 0, and half of the next keys' round up."""
    products = torch.zeros(KEYS, 64)
    products[:K, :30] = 0.51 * 2.0**-24
    products[K : K + 20] = 0.49 * 2.0**-24
    inputs = {"sparse_count": K}
    inputs["key"] = products.bfloat16().view(1, KEYS, 1, 64)
    inputs["query"] = torch.eye(64).bfloat16().repeat(1, ROWS, 1, 1)
    inputs["weights"] = torch.full((1, ROWS, 64), 1.5 * 2.0**62).bfloat16()
    return inputs


STEP = 2.0**-10  # Of fp16, from 1 on.
MISLEADING = {
    "products": lambda: misleading(STEP, 1, 3, halves(1, 1)),
    "negative weights": lambda: misleading(STEP, 1, 3, halves(-1, -1)),
    "fp32 weights": lambda: misleading(STEP, 1, 6, halves(1 + 1.49 * STEP, 1 + 0.51 * STEP, torch.float32)),
    "subnormal products": lambda: misleading(2.0**-24, 2.0**-18, 3, halves(1, 1)),
    "subnormal weights": subnormal_weights,
}
