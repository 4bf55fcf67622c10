import pytest
import torch

import ascend_attention as aa
from ascend_attention.samples import SAMPLES
from ascend_attention.samples.record import FP8
from support.random_trials import Trial

TRIALS = [Trial(seed, name) for name, samples in SAMPLES.items() for seed in range(7 * samples.weight)]


@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: f"{trial.seed}-{trial.operator}")
def test_a_slice_of_the_random_run(trial):
    Trial(trial.seed, trial.operator).run()


@pytest.mark.parametrize("name", SAMPLES)
def test_the_run_notices_a_wrong_element(name, monkeypatch):
    def faulty(**inputs):
        result = right(**inputs)
        first = result[0] if isinstance(result, tuple) else result
        first = first.view(torch.uint8) if first.dtype == FP8 else first
        first[tuple(slice(-1, None) for _ in first.shape)] += 50
        return result

    def run_the_good_trials():
        for trial in TRIALS:
            if trial.operator == name and not trial.is_hostile:
                Trial(trial.seed, trial.operator).run()

    right = getattr(aa, name)
    monkeypatch.setattr(aa, name, faulty)
    with pytest.raises((AssertionError, pytest.fail.Exception), match="got"):
        run_the_good_trials()


def test_the_run_notices_a_wrong_state(monkeypatch):
    def faulty(**inputs):
        entries = right(**inputs)
        inputs["state_cache"][0, 0, 0] = 0
        return entries

    right = aa.compressor
    monkeypatch.setattr(aa, "compressor", faulty)
    seed = next(trial.seed for trial in TRIALS if trial.operator == "compressor" and not trial.is_hostile)
    with pytest.raises(AssertionError, match=r"state_cache of row \(0, 0\), position 0: got 0"):
        Trial(seed, "compressor").run()
