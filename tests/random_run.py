"""A long seeded random run of every operator against the reference. docs/internals/testing.md describes it."""

import argparse
import itertools
import sys
import time
import traceback
from collections import Counter

import torch

from ascend_attention.samples import SAMPLES
from support.random_trials import Trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first trial's seed; the others follow it")
    parser.add_argument("--seconds", type=float, default=300, help="0 runs one trial")
    parser.add_argument("--op", choices=SAMPLES, action="append", help="only this operator; may be repeated")
    parser.add_argument("--hostile", action="store_true", help="only the trials with hostile input")
    options = parser.parse_args()

    torch.set_num_threads(1)
    end, counts, failures = time.monotonic() + options.seconds, Counter(), []
    for trial in map(Trial, itertools.count(options.seed)):
        if trial.operator not in (options.op or SAMPLES) or options.hostile > trial.is_hostile:
            continue
        print(trial, flush=True)  # First, so that it names a crash too.
        try:
            trial.run()
        except KeyboardInterrupt:
            break
        except BaseException:  # pytest's failures are no Exception.
            failures.append(trial.seed)
            print(f"FAILED {trial.case}\n{traceback.format_exc(-1)}", flush=True)
        counts[trial.operator] += 1
        if time.monotonic() >= end:
            break
    print(f"{counts.total()} trials: {dict(counts)}\nfailed seeds: {failures or 'none'}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
