"""How often toy fits fail on published models, and whether MIGRAD finds lower minima.

Usage: OMP_NUM_THREADS=1 python benchmarks/toy_failures.py [CHECKED]

Each model gets 2,000 fits: 500 toys without signal and 500 with, each fitted freely and at mu = 1. On CHECKED of them
(40), MIGRAD starts both from Newton's minimum and, on its own, from where Newton started. The first 500 are also
repeated from four scattered starts, to look for other minima.
"""

import sys

import numpy as np
from timing import published_models

import hepsearch_root as hs
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.fitting.profile import Profile


def scattered(model) -> np.ndarray:
    moves = np.array([p.kind == "systematic" and not p.fixed for p in model.parameters])
    return (model.start + moves * np.random.default_rng(2).standard_normal((4, len(moves)))).clip(
        model.lower, model.upper
    )


def study(name: str, workspace: hs.Workspace, checked: int) -> None:
    model, rng = workspace.model, np.random.default_rng(1)
    newton, migrad = Fitter(model), Fitter(model, "migrad")
    observed, statuses, polished, afresh = Profile(newton, workspace.data), [], [], []
    for truth in 0.0, 1.0:
        toys = model.sample(observed.point(truth), rng, 500)
        for mu in None, 1.0:
            found = newton.fit(toys, observed.point(mu), mu)
            statuses += found.status.tolist()
            if (truth, mu) == (0.0, None):
                hidden = found.nll - np.min([newton.fit(toys, start).nll for start in scattered(model)], axis=0)
            for row in range(checked // 4):
                polished.append(found.nll[row] - migrad.fit(toys[row], found.points[row], mu).nll[0])
                afresh.append(found.nll[row] - migrad.fit(toys[row], observed.point(mu), mu).nll[0])
    gains = np.array([polished, afresh])
    lower, higher = (gains > 1e-3).sum(axis=1), (gains[1] < -1e-3).sum()
    print(
        f"{name}: of {len(statuses)} fits, {statuses.count(Status.RESCUED)} needed MIGRAD and "
        f"{statuses.count(Status.FAILED)} failed. Of {len(afresh)}, MIGRAD is lower in {lower[0]} from Newton's "
        f"minimum and in {lower[1]} on its own (by up to {gains.max(initial=0):.1g}), and higher in {higher}. "
        f"Scattered starts are lower in {(hidden > 1e-3).sum()} of {len(hidden)} (by up to {hidden.max():.2g}).",
        flush=True,
    )


if __name__ == "__main__":
    checked = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    for name, (path, options) in published_models().items():
        study(name, hs.load(path, **options), checked)
