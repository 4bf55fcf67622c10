"""A seed stands for one call of one operator on one backend, with good or hostile input, and for its check."""

from contextlib import ExitStack

import torch

import ascend_attention as aa
from ascend_attention.bench.harness import use_threads
from ascend_attention.samples import SAMPLES
from ascend_attention.samples.dice import Dice
from ascend_attention.samples.record import FP8
from support.backends import FP8_SOC, LEVELS, SOCS, assert_same
from support.operator_samples import as_list, tensors_of, written_by
from support.variations import offset, strided

OPERATORS = [name for name, samples in SAMPLES.items() for _ in range(samples.weight)]


def _cloned(inputs):
    return {name: each.clone() if torch.is_tensor(each) else each for name, each in inputs.items()}


class Trial:
    def __init__(self, seed, operator=None):
        self.seed, self.dice = seed, Dice(seed)
        dice = self.dice
        self.operator = operator or OPERATORS[seed % len(OPERATORS)]
        self.samples = SAMPLES[self.operator]
        self.case = self.samples.random(dice)
        level = LEVELS[int(dice.random() * len(LEVELS))]  # One draw, so that a seed is the same case on every CPU.
        self.backend = dice.one_of(level, level, *SOCS)
        self.cores = dice.one_of(1, 2, 3, 7, None, None)  # Threads, or cube cores. None is the default.
        self.is_hostile, self.validates = dice.chance(0.35), self.backend not in SOCS or dice.chance(0.15)

    def __str__(self):
        kind = ("hostile, " + ("validated" if self.validates else "not validated")) if self.is_hostile else "good"
        return f"seed {self.seed}: {self.operator} on {self.backend}, {self.cores or 'all'} cores, {kind}"

    def run(self):
        """Raises if the operator is at fault. A call with fp8 moves to the chip that has it."""
        inputs = self.case.inputs()
        if self.backend in SOCS and FP8 in (getattr(each, "dtype", each) for each in inputs.values()):
            self.backend = FP8_SOC
        if inputs.get("sparse_indices") is not None:
            self._punch_holes(inputs["sparse_indices"])
        targets = [name for name in self.samples.device_integers if name in tensors_of(inputs) and inputs[name].numel()]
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
            return getattr(aa, self.operator)(**inputs), self._written(inputs)

    def _written(self, inputs):
        return [each for name, each in tensors_of(inputs).items() if name in written_by(self.operator)]

    def _compare(self, outcome, inputs):
        result, written = outcome
        if self.samples.bounds is not None:
            mismatch = self.samples.bounds(inputs).mismatch(result, *written)
            assert mismatch is None, mismatch
            return
        inputs = _cloned(inputs)
        expected = as_list(getattr(aa.reference, self.operator)(**inputs))
        for actual, wanted in zip([*as_list(result), *written], [*expected, *self._written(inputs)], strict=True):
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
        is_promised = len(names) == 1 and names[0] in self.samples.skipped_if_wrong and self.dice.chance(0.7)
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
            assert any(name in str(error) for name in self.samples.device_integers), error
            for after, untouched in zip(self._written(hostile), self._written(before), strict=True):
                assert_same(after, untouched)
            return
        if is_promised:
            self._compare(result, inputs)
