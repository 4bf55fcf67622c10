"""A seed stands for one call of one operator on one backend, with good or hostile input, and for its check."""

import random
from contextlib import ExitStack

import torch

import ascend_attention as aa
import attention_cases
import cache_cases
import indexer_cases
import linear_cases
import sparse_cases
from ascend_attention.bench.harness import use_threads
from ascend_attention.reference.attention_bounds import attention_bounds
from ascend_attention.reference.sparse_bounds import sparse_bounds
from backends import LEVELS, SOCS, assert_same
from batches import LAYOUT_PAIRS, offset, strided
from linear_cases import BF16, FLOATS, FP16, FP32, INT8

UNBOUNDED = 2**63 - 1
# What a card's host cannot see, and so cannot refuse.
LENGTHS = ("actual_seq_lengths_query", "actual_seq_lengths_key", "actual_seq_lengths_kv")
DEVICE_INTEGERS = (*LENGTHS, "block_table", "sparse_indices", "indices", "selected_beams")


class Dice(random.Random):
    def one_of(self, *choices):
        return self.choice(choices)

    def chance(self, share):
        return self.random() < share

    def size(self, least, most):
        """Small sizes are as likely as large ones, and half lie at a power of two or next to one."""
        size = least - 1 + int((most - least + 2) ** self.random())
        if self.chance(0.5):
            size = 2 ** size.bit_length() + self.randint(-1, 1)
        return min(max(size, least), most)

    def window(self):
        before, after = (self.one_of(UNBOUNDED, UNBOUNDED, UNBOUNDED, self.size(0, 900)) for _ in range(2))
        return {"sparse_mode": self.one_of(0, 3), "pre_tokens": before, "next_tokens": after}

    def batch(self, most_group, most_rows):
        """Rows give way to heads and keys, so that every trial is quick."""
        group, key_heads, width = self.size(1, most_group), self.one_of(1, 1, 2, 3, 4, 5), 16 * self.size(1, 16)
        requests = self.one_of(1, 1, 2, 3, 5, self.size(1, 40))
        keys = max(self.one_of(70, 600, 2500, 9000) // max(requests * key_heads * width // 256, 1), 20)
        rows = max(most_rows * 2000 // (requests * key_heads * (group + 3) * (keys + 200)), 1)
        lengths = [
            (self.size(0, rows) or self.randint(0, 1), self.one_of(self.size(0, keys), self.randint(0, keys)))
            for _ in range(requests)
        ]
        shape = {"group": group, "key_heads": key_heads, "width": width, "page_size": 16 * self.size(1, 64)}
        layout = {"layouts": self.choice(LAYOUT_PAIRS), "spare_rows": self.one_of(0, 0, 1, 3)}
        return {"lengths": lengths, "seed": self.randrange(2**31), **shape, **layout}


def _indexer(dice):
    batch, dtypes = dice.batch(64, 80), dice.choice(indexer_cases.DTYPE_COLUMNS)
    return indexer_cases.Case(**batch, k=dice.size(1, 8192), dtypes=dtypes, options=dice.window())


def _quant_indexer(dice):
    return indexer_cases.QuantCase(_indexer(dice), dice.choice(indexer_cases.QUANT_DTYPE_COLUMNS))


def _int8_attention(dice):
    axes = "".join(dice.one_of(axis, axis, "1") for axis in "BHSK")
    outputs = [{}, {}, {"out_dtype": FP16}, {"out_dtype": BF16}, attention_cases.INT8_OUT, {"return_lse": False}]
    return attention_cases.Case(
        **dice.batch(64, 200),
        causal=dice.chance(0.5),
        probs=dice.one_of("block", "block", "global"),
        per_token=tuple(name for name in attention_cases.TENSORS if dice.chance(0.7)),
        spread=dice.one_of(0.3, 3, 3, 30),
        mask=(dice.one_of(torch.bool, *FLOATS), axes) if dice.chance(0.3) else None,
        k=dice.size(1, 1100) if dice.chance(0.3) else None,
        options=dice.choice(outputs),
    )


def _sparse_attention(dice):
    batch, block = dice.batch(128, 40), dice.one_of(1, 1, 2 ** dice.randint(1, 7))
    batch["page_size"] += -batch["page_size"] % block
    if dice.chance(0.25):
        batch |= {"width": sparse_cases.LATENT, "key_heads": 1}
    longest = max(keys for _, keys in batch["lengths"])
    return sparse_cases.Case(
        **batch,
        k=dice.one_of(dice.size(1, 300), dice.randint(1, longest + 9)) // block + dice.chance(0.5) or 1,
        block=block,
        dtype=dice.one_of(BF16, FP16),
        shared=dice.chance(0.5),
        sinks=dice.chance(0.3),
        spread=dice.one_of(0.3, 3, 3, 30, 3000),
        options=dice.window() | {"return_softmax_lse": dice.chance(0.8)},
    )


def _linear(dice):
    sizes = dice.size(0, 300), dice.size(0, 2100), dice.size(0, 600)
    dtypes = dice.choice(linear_cases.OUT_DTYPES), dice.choice(linear_cases.BIAS_DTYPES)
    return linear_cases.Case(*sizes, *dtypes, dice.chance(0.5), dice.randrange(2**31))


def _quantize(dice):
    width = dice.size(0, 40000)
    return linear_cases.QuantizeCase((dice.size(0, 200000 // (width + 40)), width), dice.choice(FLOATS))


def _set_rows(dice):
    row, integer = (dice.size(1, 5), dice.size(1, 2500)), dice.choice(cache_cases.INTEGERS)
    most = max(200000 // (row[0] * row[1] + 40), 2)
    source, target, scale = dice.one_of(
        (dice.choice(FLOATS), dice.choice(FLOATS), None),
        (dice.choice(FLOATS), INT8, dice.one_of(FP32, FP16)),
        (integer, integer, None),
    )
    slots, index = (dice.size(1, 4), dice.size(1, most)), dice.one_of(torch.int32, torch.int64)
    return cache_cases.SetRowsCase(slots, row, dice.size(0, most), source, target, scale, index)


def _running_mean(dice):
    width, dtype = dice.size(0, 40000), dice.one_of(*FLOATS, torch.uint8)
    return cache_cases.MeanCase(dice.size(0, 100000 // (width + 300)), width, dtype, dice.size(1, 2**24))


CASE_OF = {
    "lightning_indexer": _indexer,
    "quant_lightning_indexer": _quant_indexer,
    "int8_attention": _int8_attention,
    "sparse_flash_attention": _sparse_attention,
    "w8a8_linear": _linear,
    "quantize": _quantize,
    "set_rows": _set_rows,
    "uniform_causal_attention": _running_mean,
}
# The attention core has the most paths, so it comes up most.
OPERATORS = [*CASE_OF, *["int8_attention", "sparse_flash_attention"] * 2]
# Their kernels promise to skip an entry that is out of range, as they skip -1.
SKIPPED_IF_WRONG = ("sparse_indices", "indices")


def _cloned(inputs):
    return {name: each.clone() if torch.is_tensor(each) else each for name, each in inputs.items()}


class Trial:
    def __init__(self, seed):
        self.seed, self.dice = seed, Dice(seed)
        dice = self.dice
        self.operator = OPERATORS[seed % len(OPERATORS)]
        self.case = CASE_OF[self.operator](dice)
        level = LEVELS[int(dice.random() * len(LEVELS))]  # One draw, so that a seed is the same case on every CPU.
        self.backend = dice.one_of(level, level, *SOCS)
        self.cores = dice.one_of(1, 2, 3, 7, None, None)  # Threads, or cube cores. None is the default.
        self.is_hostile, self.validates = dice.chance(0.35), self.backend not in SOCS or dice.chance(0.15)

    def __str__(self):
        kind = ("hostile, " + ("validated" if self.validates else "not validated")) if self.is_hostile else "good"
        return f"seed {self.seed}: {self.operator} on {self.backend}, {self.cores or 'all'} cores, {kind}"

    def run(self):
        """Raises if the operator is at fault."""
        inputs = self.case.inputs()
        if self.operator.endswith("attention") and "sparse_indices" in inputs:
            self._punch_holes(inputs["sparse_indices"])
        targets = [name for name in DEVICE_INTEGERS if name in inputs and inputs[name].numel()]
        if self.is_hostile and targets:
            self._run_hostile(inputs, self.dice.sample(targets, min(len(targets), self.dice.one_of(1, 1, 2, 4))))
        else:
            self._compare(self._call(self._varied(inputs)), inputs)

    def _punch_holes(self, picks):
        """A stretch of -1 long enough to leave whole blocks, and whole cores, without a key. Or one of repeats."""
        begin, end = sorted(self.dice.randint(0, picks.shape[-1]) for _ in range(2))
        stretch = self.dice.one_of(slice(0), slice(begin, end), slice(end), slice(begin, None))
        picks[..., stretch] = -1 if self.dice.chance(0.8) else picks[..., :1].clone()

    def _varied(self, inputs):
        varied = _cloned(inputs)
        for name, each in varied.items():
            if torch.is_tensor(each) and each.dim() and self.dice.chance(0.2):
                varied[name] = self.dice.one_of(offset(each), strided(each, 0), strided(each, each.dim() - 1))
        if "value" in inputs and inputs["value"] is inputs["key"]:
            varied["value"] = varied["key"]
        return varied

    def _call(self, inputs):
        with ExitStack() as stack:
            if self.backend in SOCS:
                figures = {"cube_cores": self.cores} if self.cores else {}
                stack.enter_context(aa.simulate(self.backend, self.validates, figures=figures))
            else:
                stack.enter_context(aa.cpu.use_simd(self.backend))
                stack.enter_context(use_threads(self.cores or 4))
            result = getattr(aa, self.operator)(**inputs)
        return (result, inputs["scales"]) if self.operator == "set_rows" else result

    def _compare(self, result, inputs):
        if self.operator in ("int8_attention", "sparse_flash_attention"):
            bounds = attention_bounds if self.operator == "int8_attention" else sparse_bounds
            mismatch = bounds(inputs).mismatch(result)
            assert mismatch is None, mismatch
            return
        inputs = _cloned(inputs)
        expected = getattr(aa.reference, self.operator)(**inputs)
        if self.operator == "set_rows":
            expected = (expected, inputs["scales"])
        if torch.is_tensor(result):
            result, expected = [result], [expected]
        for actual, wanted in zip(result, expected, strict=True):
            if wanted is not None:
                assert_same(actual, wanted)

    def _spoil(self, tensor, wild):
        """Overwrites some entries, and returns which. Wild values are out of range for any case."""
        limits, flat = torch.iinfo(tensor.dtype), tensor.view(-1)
        where = [self.dice.randrange(len(flat)) for _ in range(self.dice.size(1, min(len(flat), 200)))]
        for at in where:
            values = [limits.min, limits.min + 1, limits.max, limits.max - 1, limits.max // 2 + 2, 2**25, -2, -129]
            if tensor.dtype == torch.int64:
                values += [2**32, 2**32 + 1, 1 - 2**32]
            if not wild:
                near = min(max(int(flat[at]), -(2**30)), 2**30)
                values += [-1, 0, 2**22, *(near + step for step in (-17, -1, 1, 2, 16, 300, 1025))]
            flat[at] = self.dice.choice(values)
        return where

    def _run_hostile(self, inputs, names):
        """The simulator and the sanitizers watch the accesses. Where a result is promised, it is compared too."""
        hostile = self._varied(inputs)
        is_promised = len(names) == 1 and names[0] in SKIPPED_IF_WRONG and self.dice.chance(0.7)
        for name in names:
            hostile[name] = inputs[name].clone()
            where = self._spoil(hostile[name], wild=is_promised)
            if is_promised:
                inputs[name].view(-1)[where] = -1
        before = _cloned(hostile)
        try:
            result = self._call(hostile)
        except ValueError as error:
            assert self.validates, error
            assert any(name in str(error) for name in DEVICE_INTEGERS), error
            for name in {"dst", "scales", "state"} & before.keys():
                if before[name] is not None:
                    assert_same(hostile[name], before[name])
            return
        if is_promised:
            self._compare(result, inputs)
