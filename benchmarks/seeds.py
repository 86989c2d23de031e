"""Whether default searches scatter over seeds as their errors say, and centre on the values of plain toys.

Usage: OMP_NUM_THREADS=1 python benchmarks/seeds.py [MODEL [SEEDS]]

MODEL is a name of `timing.published_models`. Plain toys are a fixed number for every hypothesis, each fitted to full
precision from the same start: `--toys 20000`, with no linear response and none of the shortcuts for large models.
"""

import sys

import numpy as np
from random_models import numbers
from timing import published_models

import hepsearch_root as hs
from hepsearch_root.fitting import fitter

PLAIN_TOYS = 20_000


def main(name: str, seeds: int) -> None:
    path, options = published_models()[name]
    workspace = hs.load(path, **options)
    runs = [numbers(hs.search(workspace, seed=seed), workspace) for seed in range(seeds)]
    fitter.LARGE_MODEL = sys.maxsize
    fitter.MOST_TO_INVERT = 0
    plain = numbers(hs.search(workspace, toys=PLAIN_TOYS, seed=seeds), workspace)
    print(
        f"{name}, {seeds} seeds: the mean, the scatter over the error claimed, and the pull of the mean from plain toys"
    )
    for key, reference in plain.items():
        values = np.array([run[key].value for run in runs])
        claimed = np.sqrt(np.mean([(run[key].error or 0.0) ** 2 for run in runs]))
        if claimed > 0:
            scatter = values.std(ddof=1)
            pull = (values.mean() - reference.value) / np.hypot(scatter / np.sqrt(seeds), reference.error)
            print(f"  {key:35} {values.mean():8.4f} {reference.value:8.4f} {scatter / claimed:6.2f} {pull:+6.1f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "sbottom A", int(sys.argv[2]) if len(sys.argv) > 2 else 40)
