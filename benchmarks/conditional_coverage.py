"""Whether the results of `search` cover, given the outcome of the test, for signals near the 5 sigma threshold.

Usage: OMP_NUM_THREADS=1 python benchmarks/conditional_coverage.py BACKGROUND [EXPERIMENTS]

The model has four bins and six nuisance parameters. For each true signal and each outcome, seeded pseudo-experiments
are drawn until EXPERIMENTS (400) have that outcome. Each is analysed from scratch, with 500 toys per hypothesis.
After a discovery the 68% intervals are checked, and otherwise the 95% limits.
"""

import math
import sys

import numpy as np
from small_models import pseudo_experiment, small_model

import hepsearch_root as hs
from hepsearch_root.api.session import EngineOptions, open_engine
from hepsearch_root.frequentist.settings import Levels
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.options.declaration import completed
from hepsearch_root.procedures.search import Search
from hepsearch_root.sampling.experiment import Experiment

CASES = [(True, 3.5), (True, 5.0), (False, 5.0), (False, 6.5)]
"""The outcome, and the median significance of the true signal."""


def covered(spec, mu: float, claimed: bool, rng: np.random.Generator) -> tuple[bool, bool]:
    """Whether the conditional and the unconditional result cover, in the first experiment that has the outcome."""
    while True:
        computing = completed(EngineOptions, {"engine": "toys", "toys": 500, "seed": rng.integers(2**31), "workers": 1})
        with open_engine(pseudo_experiment(spec, mu, rng), computing) as (chosen, statistics):
            search = Search(chosen, statistics, Levels())
            if search.test.rejected != claimed:
                continue
            if claimed:
                return mu in search.intervals.conditional, mu in search.intervals.unconditional
            return mu <= search.both_limits.conditional, mu <= search.both_limits.observed


def main(background: float, experiments: int) -> None:
    spec = small_model(4, background, nuisances=True)
    nominal = Experiment(hs.Workspace(spec, {"spectrum": spec.channels[0].samples[1].yields}))
    for case, (claimed, z) in enumerate(CASES):
        mu = falling_root(lambda mu, z=z: z - nominal.expected_z(nominal.post_fit.at(mu).centre), 10.0, 1e-6)
        streams = (np.random.default_rng([case, index]) for index in range(experiments))
        found = np.mean([covered(spec, mu, claimed, rng) for rng in streams], axis=0)
        shares = [f"{p:.3f} ± {math.sqrt(p * (1 - p) / experiments):.3f}" for p in found]
        outcome = "discovery | 0.68" if claimed else "none | 0.95"
        print(f"| {background:g} | {z} | {outcome} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 400)
