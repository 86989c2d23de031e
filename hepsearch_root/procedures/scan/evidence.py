"""The Bayes factor of a point. Sampling a large model takes seconds, so a scan first tries its profile likelihood."""

import math

import numpy as np

from hepsearch_root.bayesian.factors import log_b10
from hepsearch_root.bayesian.marginal import yields_at
from hepsearch_root.bayesian.nuisances import is_small, space_of
from hepsearch_root.bayesian.priors import Intrinsic
from hepsearch_root.numerics.roots import falling_root, root_between
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.experiment import Experiment

QUADRATURE, SAMPLING, PROFILING = "quadrature", "sampling", "the profile likelihood (an approximation)"

_DEPTH = 40.0
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)


def evidence(experiment: Experiment, seed: int, *, sample: bool) -> tuple[float, str]:
    """ln B10 with the intrinsic prior, and how the nuisance parameters were removed."""
    if not (sample or is_small(space_of(experiment, "jeffreys"))):
        return profiled_log_b10(experiment), PROFILING
    log, error = log_b10(experiment, seed=seed)
    return log, QUADRATURE if error is None else SAMPLING


def profiled_log_b10(experiment: Experiment) -> float:
    """The profile likelihood ratio, averaged over the prior that the yields of the best fit give."""
    observed, scale, prior = experiment.observed, experiment.scale, Intrinsic()
    yields, best = yields_at(experiment.model, observed.point()[None], scale), observed.estimate
    guess, lowest = math.sqrt(_DEPTH) * scale, 1e-3 * scale
    highest = best + min(
        falling_root(lambda step: _DEPTH - observed.t(best + step), guess, 0.05, span=1e3), 1e3 * guess
    )
    if lowest < best and observed.t(lowest) > _DEPTH:
        lowest = best - root_between(lambda step: _DEPTH - observed.t(best - step), 0.0, best - lowest, 1e-2)
    half = math.log(highest / lowest) / 2
    mus = (lowest * np.exp(half * (_NODES + 1))).tolist()
    masses = [mu * half * weight * prior.density(mu, yields)[0] for mu, weight in zip(mus, _WEIGHTS, strict=True)]
    # Outside that range, the likelihood is taken to stay as it is at its ends.
    masses += [prior.below(lowest, yields)[0], max(1 - prior.below(highest, yields)[0], 0.0)]
    with np.errstate(divide="ignore"):
        terms = np.log(masses) - np.array([observed.t(mu) for mu in (*mus, lowest, highest)]) / 2
    return observed.t(0.0) / 2 + float(log_sum(terms))
