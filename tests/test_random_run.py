import pytest

import ascend_attention as aa
from random_trials import CASE_OF, Trial

TRIALS = [Trial(seed) for seed in range(84)]


@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: f"{trial.seed}-{trial.operator}")
def test_a_slice_of_the_random_run(trial):
    Trial(trial.seed).run()


@pytest.mark.parametrize("name", CASE_OF)
def test_the_run_notices_a_wrong_element(name, monkeypatch):
    def faulty(**inputs):
        result = right(**inputs)
        first = result[0] if isinstance(result, tuple) else result
        first[tuple(slice(-1, None) for _ in first.shape)] += 50
        return result

    def run_the_good_trials():
        for trial in TRIALS:
            if trial.operator == name and not trial.is_hostile:
                Trial(trial.seed).run()

    right = getattr(aa, name)
    monkeypatch.setattr(aa, name, faulty)
    with pytest.raises((AssertionError, pytest.fail.Exception), match="got"):
        run_the_good_trials()
