"""How often toy fits fail on published models, or stop in a higher minimum.

Usage: OMP_NUM_THREADS=1 python benchmarks/toy_failures.py [MODEL...]

Each model gets 2,000 fits, made as a search makes them. 500 toys without signal are fitted freely and at the upper
limit, and 500 with that signal are fitted freely and at mu = 0. Each fit is repeated to full precision from the
observed fit, which is the *plain* start, and from scattered starts. MIGRAD goes on from a few of the plain minima.

For each MODEL that is named, a whole search is repeated on the same toys, each fitted from the scattered starts too.
"""

import sys
from collections import Counter
from unittest import mock

import numpy as np
from random_models import numbers
from timing import published_models

import hepsearch_root as hs
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.fitting.profile import Profile

TOYS = 500
SCATTERED = 6
BY_MIGRAD = 5
HIGHER = 0.01
"""A fit is in a higher minimum if another start gives an NLL that is lower by this much."""


def scattered(model) -> np.ndarray:
    moves = np.zeros((SCATTERED, len(model.names)))
    moves[:, model.shifting] = np.random.default_rng(2).standard_normal((SCATTERED, len(model.shifting)))
    return (model.start + moves * ~model.fixed).clip(model.lower, model.upper)


def study(name: str, workspace: hs.Workspace) -> None:
    model = workspace.model.with_bounds(0, workspace.model.positive_range)
    newton = Fitter(model)
    migrad = Fitter(model, "migrad")
    observed = Profile(newton, workspace.data)
    limit = hs.limit(workspace, engine="asymptotic").upper_limit.observed
    rng = np.random.default_rng(1)
    statuses = Counter()
    excess = {"as in a search": [], "from the plain start": []}
    migrad_gains = []
    for truth, tested in (0.0, limit), (limit, 0.0):
        toys = model.sample(observed.point(truth), rng, TOYS)
        fits = Fits(newton, toys, observed.point)
        fits.ratio(tested, fits.all_rows)
        statuses += fits.status_counts
        for mu, nll in (None, fits.best_nll(fits.all_rows)), (tested, fits.nll(tested, fits.all_rows)):
            plain = newton.fit(toys, observed.point(mu), mu)
            others = [
                newton.fit_holding(toys, x, {} if mu is None else {0: mu}, rescue=False) for x in scattered(model)
            ]
            lowest = np.min([nll, plain.nll, *(other.nll for other in others)], axis=0)
            excess["as in a search"] += list(nll - lowest)
            excess["from the plain start"] += list(plain.nll - lowest)
            migrad_gains += list(nll[:BY_MIGRAD] - migrad.fit(toys[:BY_MIGRAD], plain.points[:BY_MIGRAD], mu).nll)
    print(f"{name}: {statuses[Status.RESCUED]} fits needed MIGRAD, and {statuses[Status.FAILED]} failed")
    print(f"  MIGRAD is lower in {np.sum(np.array(migrad_gains) > HIGHER)} of {len(migrad_gains)}")
    for start, values in excess.items():
        share = np.mean(np.array(values) > HIGHER)
        print(f"  {start}: {share:.2%} are higher, and the mean excess of all is {np.mean(values):.4f}", flush=True)


def effect_on_a_search(name: str, workspace: hs.Workspace) -> None:
    usual_fit = Fitter.fit_globally

    def thorough_fit(fitter, data, start, held, in_lanes=None):
        others = [fitter.fit_holding(data, x, held, in_lanes, rescue=False) for x in scattered(fitter.model)]
        return fitter.lowest([usual_fit(fitter, data, start, held, in_lanes), *others])

    usual = numbers(hs.search(workspace, toys=1000), workspace)
    with mock.patch.object(Fitter, "fit_globally", thorough_fit):
        thorough = numbers(hs.search(workspace, toys=1000), workspace)
    changes = {key: usual[key].value / each.value - 1 for key, each in thorough.items() if each.value}
    print(f"{name}:", ", ".join(f"{key} {change:+.1%}" for key, change in changes.items()), flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or published_models():
        path, options = published_models()[name]
        (effect_on_a_search if sys.argv[1:] else study)(name, hs.load(path, **options))
