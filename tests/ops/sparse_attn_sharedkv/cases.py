"""The table of sparse_attn_sharedkv cases that drives every backend."""

import functools

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.reference.sparse_bounds import shared_kv_bounds
from ascend_attention.samples import sparse_attn_sharedkv as samples
from ascend_attention.samples.batches import DENSE
from ascend_attention.samples.record import FP8, FP16
from ascend_attention.samples.sparse_attn_sharedkv import LAYOUTS


class Case(samples.Case):
    @functools.cached_property
    def bounds(self):
        with use_threads(1):
            return shared_kv_bounds(self.inputs())

    def check(self, attention=None):
        mismatch = self.bounds.mismatch((attention or aa.sparse_attn_sharedkv)(**self.inputs()))
        assert mismatch is None, mismatch


RAGGED = [(45, 300), (0, 40), (1, 700), (2, 0), (5, 3), (2, 129)]
SHORT = [(3, 400), (2, 33)]
LAYERS = {"window": {}, "all entries": {"ratio": 16}, "picks": {"ratio": 4, "k": 70}}
v4 = functools.partial(Case, heads=64, width=512, page_sizes=(128, 128))

CASES = {
    "one key": Case([(1, 1)], heads=1),
    **{
        f"{name}, {q} with {k}": Case(RAGGED, (q, k), spare_rows=2, **layer)
        for name, layer in LAYERS.items()
        for q, k in LAYOUTS
    },
    "V4's window": v4([(1, 8193)]),
    "V4 at ratio 128": v4([(25, 1030)], ratio=128),
    "V4 at ratio 4": v4([(2, 2400)], ratio=4, k=512),
    "V4 Pro at ratio 4": v4([(1, 4300)], ratio=4, k=1024, heads=128),
    "a list as long as a step can be": v4([(1, 4300)], ratio=4, k=1024, dtype=FP16),
    **{f"{heads} heads": Case([(50, 200)], ratio=4, heads=heads) for heads in (1, 3, 12, 24, 72, 128)},
    **{f"picks of {heads} heads": Case(SHORT, ratio=4, k=70, heads=heads) for heads in (1, 6, 65)},
    **{f"width {width}": Case(SHORT, ratio=4, k=70, width=width, dtype=FP16) for width in (16, 144, 272)},
    "a whole prompt": Case([(330, 330)], ratio=4, heads=16, width=16),
    "a prompt with fewer entries than picks": Case([(60, 60)], ratio=4, k=40, width=16),
    "picks before the first entry": Case([(140, 140)], ratio=128, k=9, width=16),
    "entries on every core": Case([(1, 9000)], ratio=2, width=16, spread=1),
    "rows that share several steps": Case([(60, 1500), (1, 20)], ratio=2, width=16, heads=32),
    "picks on every core": Case([(1, 9000)], ratio=2, k=3000, width=16, spread=1),
    "a window of several steps": Case([(40, 1500)], window=(1300, 0), ratio=128, width=16),
    "picks after a long window": Case([(2, 1500)], window=(1300, 0), ratio=4, k=300, width=16),
    "a window of one token": Case([(40, 50)], window=(0, 0), ratio=1),
    "a window on both sides": Case([(50, 90), (9, 4)], window=(5, 2), ratio=4),
    "no limit to the window": Case([(30, 200)], DENSE, window=(2**63 - 1, 2**63 - 1)),
    "many requests": Case([(1 + i % 2, 7 * i) for i in range(50)], ratio=4, width=16),
    "many requests of several steps": Case([(9, 1300 - 30 * i) for i in range(40)], ratio=1, heads=1, width=16),
    **{f"pages of {size}": Case(SHORT, ratio=4, page_sizes=(size, size)) for size in (2, 4, 8, 48)},
    "picks on pages of 2": Case(SHORT, ratio=4, k=70, page_sizes=(8, 2)),
    "slots": Case(RAGGED, k=140),
    "slots of several steps": Case(SHORT, k=1300, width=16),
    "no sinks": Case(RAGGED, ratio=4, k=70, sinks=False),
    "no statistics": Case(RAGGED, ratio=4, options={"return_softmax_lse": False}),
    **{f"spread of {spread}": Case([(30, 900)], ratio=4, spread=spread, dtype=FP16) for spread in (0.3, 30, 3000)},
    **{f"scale of {scale}": Case([(30, 200)], ratio=4, options={"softmax_scale": scale}) for scale in (-0.4, 0.0)},
}
PACKED_CASES = {
    **{f"packed, {name}": Case([(23, 300), (1, 129), (2, 0)], dtype=FP8, **layer) for name, layer in LAYERS.items()},
    "packed, V4 at ratio 4": v4([(1, 2400)], ratio=4, k=512, dtype=FP8),
    "packed, unpaged": Case([(2, 1400)], DENSE, ratio=1, heads=3, dtype=FP8),
    "packed slots": Case(SHORT, k=140, dtype=FP8, page_sizes=(2, 2)),
}
