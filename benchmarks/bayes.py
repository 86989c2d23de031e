"""The time and the precision of the Bayesian search on published models.

Usage: OMP_NUM_THREADS=1 python benchmarks/bayes.py [SEEDS]

Each model runs with the default settings on one thread. Then the Bayes factor is computed with SEEDS (5) seeds, so that
its scatter can be compared with the error that it claims.
"""

import sys
import time

import numpy as np
from timing import MODELS

import hepsearch_root as hs


def study(name: str, workspace: hs.Workspace, seeds: int) -> None:
    began = time.process_time()
    result = hs.bayes(workspace, workers=1)
    middle = time.process_time()
    runs = [hs.bayes(workspace, engine="asymptotic", seed=seed, workers=1).bayes for seed in range(1, seeds + 1)]
    bayes, record = result.bayes, result.integration
    print(
        f"{name} ({len(workspace.parameters)} parameters): ln B01 = {bayes.log_b01:.3f} +- {bayes.log_b01_error:.3f} "
        f"from {record.samples:,} samples ({record.effective_size:,.0f} effective), in {middle - began:.0f} s of CPU "
        f"with p-values by {result.method.engine}, or {(time.process_time() - middle) / seeds:.0f} s with asymptotic "
        f"ones. Over {seeds} seeds, the mean is {np.mean([run.log_b01 for run in runs]):.3f}, the scatter "
        f"{np.std([run.log_b01 for run in runs], ddof=1):.3f}, and the mean error claimed "
        f"{np.mean([run.log_b01_error for run in runs]):.3f}.",
        flush=True,
    )


if __name__ == "__main__":
    hs.bayes(hs.counting(7, m=6, tau=5))  # loads the compiled kernels
    for name in "four tops", "sbottom A":
        study(name, hs.load(MODELS[name]), max(int(sys.argv[1]), 2) if sys.argv[1:] else 5)
