"""The default engine against high-statistics toys, on a grid of models with few events.

Usage: OMP_NUM_THREADS=1 python benchmarks/auto_rule.py [TOYS]

Each model gets three seeded datasets, with signals of 0, 2 and 4 standard deviations. The reference has TOYS (20,000)
per hypothesis and another seed. A row gives the largest difference in the observed and median expected limits, and in
Z, which is compared where there is an excess.
"""

import sys
from itertools import product

import numpy as np
from small_models import pseudo_experiment, small_model

import hepsearch_root as hs

BACKGROUNDS = 0.5, 3, 10, 30, 100, 1000


def numbers(workspace: hs.Workspace, **options) -> tuple[str, np.ndarray, float]:
    limit, test = hs.limit(workspace, **options).upper_limit, hs.significance(workspace, **options).discovery
    return limit.engine, np.array([limit.observed, limit.expected[2]]), test.z


def main(toys: int) -> None:
    print("| Bins | Nuisances | Background | `auto` takes | Limit | Z | Asymptotic limit | Asymptotic Z |")
    print("|---" * 8 + "|")
    for seed, (bins, nuisances, background) in enumerate(product((1, 8), (False, True), BACKGROUNDS)):
        spec, rng = small_model(bins, background, nuisances), np.random.default_rng(seed)
        nominal = hs.Workspace(spec, {"spectrum": spec.channels[0].samples[1].yields})
        sigma = hs.limit(nominal, engine="asymptotic").upper_limit.expected[2] / 2
        engines, worst = set(), np.zeros((2, 2))
        for strength in 0, 2, 4:
            workspace = pseudo_experiment(spec, strength * sigma, rng)
            _, limits, z = numbers(workspace, engine="toys", toys=toys, seed=1)
            for row, engine in enumerate(("auto", "asymptotic")):
                taken, their_limits, their_z = numbers(workspace, engine=engine)
                off = np.abs(their_limits / limits - 1).max(), abs(their_z - z) if z > -np.inf else 0.0
                worst[row] = np.maximum(worst[row], off)
                engines |= {taken} if engine == "auto" else set()
        model = f"| {bins} | {'yes' if nuisances else 'no'} | {background:g} | {', '.join(sorted(engines))} |"
        print(model + "".join(f" {limit:.1%} | {z:.2f} |" for limit, z in worst), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000)
