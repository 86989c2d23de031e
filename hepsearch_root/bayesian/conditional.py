"""The p-values and the decision of a conditional frequentist test (Berger's section 2.5)."""

import math
from functools import partial

import numpy as np
from scipy.interpolate import PchipInterpolator

from hepsearch_root.bayesian.marginal import yields_at
from hepsearch_root.bayesian.posterior import Posterior
from hepsearch_root.bayesian.priors import Elicited, ProperPrior
from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.statistics import Statistic

_NODES = 33
"""The alternative's p-value is computed at so many values of mu, and interpolated."""

_FAR_TAIL = 16.0
"""The alternative's p-value is followed in mu until -2 ln(profile ratio) is this large."""

_WIDEST = 5.0
"""Where the likelihood falls slowly, that p-value is followed for this many errors of mu."""

_ROUNDING = 1e-9
"""Two logarithms of p-values that differ by less are equal."""


def rejects(log_p0: float, log_p1: float) -> bool:
    """Berger's rule, p0 <= p1. Where both are 1, no outcome is less like a signal, and the background is kept."""
    return bool(log_p0 <= log_p1 + _ROUNDING and log_p0 < -_ROUNDING)


def log_upper_tail(engine: Engine, statistic: Statistic) -> Replicas:
    """ln p0: the probability of as large a statistic without a signal."""
    experiment = engine.experiment
    tail_z = math.sqrt(experiment.observed.t(0.0))
    return engine.distribution(statistic, experiment.null, tail_z=tail_z).log_p()[0]


def log_lower_tail(engine: Engine, statistic: Statistic, mu: float) -> Replicas:
    """ln p1 of a simple alternative: the probability of as small a statistic with the signal `mu`."""
    try:
        found = engine.distribution(statistic, engine.experiment.profiled.at(mu))
    except NegativeMeanError:
        return np.array([-np.inf])
    return found.log_cdf(found.observed)


def log_mixed_tail(engine: Engine, statistic: Statistic, posterior: Posterior) -> Replicas:
    """ln p1, averaged over the posterior's prior.

    The tail is computed at nodes in mu. It is 1 far below the estimate, and falls with the likelihood far above it.
    """
    scale = engine.experiment.scale
    lowest, highest = _range_of_nodes(posterior)
    nodes = np.linspace(math.sqrt(lowest + scale), math.sqrt(highest + scale), _NODES) ** 2 - scale
    nodes[0] = lowest
    tails = np.array(np.broadcast_arrays(*(log_lower_tail(engine, statistic, mu) for mu in nodes.tolist())))
    top = tails.max()
    if top == -np.inf:
        return tails[0]
    mus = posterior.middles
    likelihood = posterior.marginal.log_likelihood
    logs = PchipInterpolator(nodes, (tails - top).clip(-40))(mus.clip(lowest, highest)).T
    logs += likelihood(mus)[0] - likelihood(mus.clip(None, highest))[0]
    with np.errstate(divide="ignore"):
        return np.minimum(top + log_sum(logs + np.log(_prior_masses(posterior))), 0.0)


def _range_of_nodes(posterior: Posterior) -> tuple[float, float]:
    """The values of mu between which the tail changes from 1 to nearly 0."""
    experiment = posterior.marginal.experiment
    observed = experiment.observed
    scale = experiment.scale
    best = observed.estimate

    def step_to(level: float) -> float:
        return falling_root(lambda step: level - observed.t(best + step), scale, 0.02, span=1e6)

    step = _WIDEST * step_to(1.0)
    if observed.t(best + step) >= _FAR_TAIL:
        step = step_to(_FAR_TAIL)
    lowest = 0.0
    if observed.t(0.0) > _FAR_TAIL:
        lowest = falling_root(lambda mu: observed.t(min(mu, best)) - _FAR_TAIL, best / 2, 1e-3 * min(scale / best, 1))
    return lowest, min(best + step, posterior.marginal.reach)


def _prior_masses(posterior: Posterior) -> Array:
    """The prior probability of each of the posterior's cells. The intrinsic prior is taken at the median's fit."""
    prior = posterior.prior
    if isinstance(prior, Elicited):
        return np.diff(prior.below(posterior.edges)).clip(0)
    assert isinstance(prior, ProperPrior)
    experiment = posterior.marginal.experiment
    point = experiment.observed.point(float(posterior.quantile(0.5)[0]))
    at = partial(yields_at, experiment.model, point[None], experiment.scale)
    line = at()
    below = [prior.below(mu, line if experiment.is_linear else at(mu))[0] for mu in posterior.edges[1:].tolist()]
    return np.diff([0.0, *below]).clip(0)
