"""Goodness of fit, against the saturated model."""

import math

import numpy as np
from scipy import special

from hepsearch_root.fitting.best_fit import at_bounds
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI
from hepsearch_root.model.spec import Array
from hepsearch_root.procedures.diagnostics.results import GoodnessOfFit
from hepsearch_root.sampling.distributions import at_least
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toy_loop import CHUNK
from hepsearch_root.sampling.toy_pool import throw

TOYS = 4 * CHUNK
FEWEST_EVENTS = 5
SMALL_MODEL = 8000
"""Up to this `Model.size`, the toys take a fraction of a second, and need not be asked for."""

SUSPECT = 0.2
"""A larger model gets its toys unasked if a rough p-value, which needs no fits, is below this."""


def goodness_of_fit(experiment: Experiment, seed: int, thorough: bool, mu: float | None = None) -> GoodnessOfFit:
    """The goodness of the best fit, or of the fit at a given `mu`.

    At low counts it needs toys, which a large model gets only if it is suspect, or if `thorough`.
    The toys are drawn at that fit. The p-value counts the observation among them, so it is never 0.
    """
    model = experiment.model
    point = experiment.observed.point(mu)
    means = model.means(point)
    idle = model.bins + np.flatnonzero(model.fixed[model.constrained])

    def without_idle(data: Data) -> Data:
        """The measurement of a fixed parameter says nothing about the fit."""
        values = data.values.copy()
        values[:, idle] = means[idle]
        return Data(values, data.bins)

    statistic = max(2 * float(model.nll(point, without_idle(experiment.observed.data))[0]), 0.0)
    rates = means[: model.bins][model.bin_used & (means[: model.bins] > 0)]
    floating = ~(model.fixed_at(point) | at_bounds(model, point))
    floating[POI] &= mu is None
    dof = len(rates) + len(model.constrained) - len(idle) - int(floating.sum())
    if dof > 0 and _chi_square_holds(rates, dof):
        deviance = max(statistic - 2 * float(np.sum(model.envelope.penalty(point[None]))), 0.0)
        return GoodnessOfFit(deviance, dof, "chi-square", float(special.chdtrc(dof, deviance)))
    if dof <= 0:
        return GoodnessOfFit(statistic, dof, "none")

    ensemble = Ensemble(float(point[POI]), means, name="best fit")

    def toys(chunk: int) -> Data:
        return without_idle(throw(experiment, ensemble, seed, range(chunk, chunk + 1)))

    if not (thorough or (model.size <= SMALL_MODEL and experiment.fitter.minimizer == "newton")):
        # A fit lowers a toy's statistic by about 1 for each parameter that floats.
        rough_p = np.mean(2 * model.nll(point, toys(0)) - floating.sum() >= statistic)
        if rough_p >= SUSPECT:
            return GoodnessOfFit(statistic, dof, "none")

    reached = 1
    for chunk in range(TOYS // CHUNK):
        data = toys(chunk)
        fits = Fits(experiment.fitter, data, experiment.observed.point, experiment.executor)
        nll = fits.best_nll(fits.all_rows) if mu is None else fits.nll(mu, fits.all_rows)
        reached += int(at_least(2 * nll, [statistic], experiment.fitter.noise).sum())
    p = reached / (TOYS + 1)
    return GoodnessOfFit(statistic, dof, "toys", p, math.sqrt(p * (1 - p) / TOYS), TOYS, seed)


def _chi_square_holds(rates: Array, dof: int) -> bool:
    """A bin of mean m adds about 1/(6m) too much to the statistic. The sum must be small beside the law's width."""
    return rates.min(initial=math.inf) >= FEWEST_EVENTS and (1 / (6 * rates)).sum() < 0.1 * math.sqrt(2 * dof)
