"""Bayes factors, their lower bounds, and what they mean."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.marginal import Marginal, yields_at
from hepsearch_root.bayesian.posterior import NEGLIGIBLE, Posterior, posteriors
from hepsearch_root.bayesian.priors import OBJECTIVE, Elicited, Flat, Intrinsic, Jeffreys, SignalPrior
from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.sampling.experiment import Experiment

WORST_ERROR = 0.5
"""Past this error of ln B01, no result is given."""

FEWEST_EFFECTIVE = 40
"""Below this effective sample size, the error itself is unreliable, and no result is given."""

ENOUGH_EFFECTIVE = 200
"""The effective sample size that is aimed at."""

MOST_BY_DEFAULT = 40_000
"""The number of samples at which the pursuit of a goal ends."""

_FAR_OUT = 1e30
_UNBOUNDED = 1e6
"""A signal that has grown so many times, when mu has grown by the first factor, is taken to grow without end."""

_KASS_RAFTERY = ((10, "very strong"), (6, "strong"), (2, "positive"), (0, "not worth more than a bare mention"))
"""The least |2 ln B01| for each description."""

_NO_EXCESS = (
    "the signal adds events to no bin, and the intrinsic, Jeffreys and inverse priors describe an excess. "
    "Choose a proper prior such as uniform:0,10."
)
_NO_BACKGROUND = (
    "the intrinsic prior, b/(s+b)^2, takes its scale from the background, which is exactly 0 wherever "
    "there is signal. Give the background an error, or choose a proper prior such as uniform:0,10."
)


def weigh(
    experiment: Experiment,
    priors: Sequence[SignalPrior],
    settings: Integration,
    *,
    others: Sequence[SignalPrior] = (),
    reach: float = 0.0,
) -> list[Posterior]:
    """The `posteriors`, from enough samples for the Bayes factor under the first prior to meet the settings' goal."""
    for prior in priors:
        if reason := why_undefined(prior, experiment):
            raise NotApplicableError(reason)
    while True:
        found = posteriors(experiment, priors, settings, others=others, reach=reach)
        marginal = found[0].marginal
        size = found[0].effective_size
        if not (settings.goal and size and settings.samples < MOST_BY_DEFAULT):
            return found
        spread = error(marginal.log_null - found[0].log_evidence) or 0.0
        shortfall = max((spread / settings.goal) ** 2, ENOUGH_EFFECTIVE / size)
        if shortfall <= 1:
            return found
        samples = 1000 * math.ceil(min(1.5 * shortfall * settings.samples, MOST_BY_DEFAULT) / 1000)
        settings = replace(settings, samples=samples)


def defined_priors(experiment: Experiment) -> list[SignalPrior]:
    """The objective priors that this model defines."""
    return [prior for prior in OBJECTIVE.values() if why_undefined(prior, experiment) is None]


def why_undefined(prior: SignalPrior, experiment: Experiment) -> str | None:
    """Why a prior has no meaning for this model, if it has none."""
    if isinstance(prior, Elicited | Flat):
        return None
    if not _grows_without_end(experiment):
        if isinstance(prior, Jeffreys) and not (experiment.is_linear and experiment.model.bounds()[0] == 0):
            return None
        if not isinstance(prior, Jeffreys):
            return (
                f"the {prior} prior describes a signal that grows from 0 without end, which is not how the counts "
                f"depend on {experiment.poi} over its range. Choose a proper prior, such as normal:0,1"
            )
    if experiment.is_linear and not (experiment.signal > 0).any():
        return _NO_EXCESS
    if isinstance(prior, Intrinsic) and share_at_zero(experiment) > 1 - 1e-9:
        return _NO_BACKGROUND
    return None


def _grows_without_end(experiment: Experiment) -> bool:
    if experiment.model.bounds() != (0, math.inf) or not experiment.is_monotonic:
        return False
    if experiment.is_linear:
        return True
    point = experiment.observed.point(0.0)[None]
    near = yields_at(experiment.model, point, experiment.scale).signal
    far = yields_at(experiment.model, point, _FAR_OUT * experiment.scale).signal * _FAR_OUT
    return bool((near >= 0).all() and (far >= _UNBOUNDED * near).all())


def share_at_zero(experiment: Experiment) -> float:
    """The intrinsic prior's mass at mu = 0. A background that is merely fitted to 0 does not count."""
    points = np.array([experiment.observed.point(0.0), experiment.model.start])
    yields = yields_at(experiment.model, points, experiment.scale)
    return float(yields.shares[0, (yields.background <= 0).all(axis=0)].sum())


def log_b01(posterior: Posterior) -> Replicas:
    """ln B01 under the posterior's prior, which must be proper."""
    if not posterior.lost_above < NEGLIGIBLE:
        raise ComputationError(
            f"with the prior {posterior.prior}, the evidence for a signal lies beyond mu = "
            f"{posterior.marginal.reach:.3g}, which is as far as the likelihood could be followed"
        )
    return trusted(posterior.marginal.log_null - posterior.log_evidence, posterior.effective_size)


def trusted(logs: Replicas, size: float | None) -> Replicas:
    """The logarithm of a Bayes factor, unless its error or its effective sample `size` is too poor."""
    spread = error(logs) or 0.0
    if spread > WORST_ERROR or (size is not None and size < FEWEST_EFFECTIVE):
        advice = "" if size is None else f", from {size:.0f} effective samples. Ask for more samples"
        raise ComputationError(
            f"the integral over the nuisance parameters is too poor to use: ln B01 has an error of {spread:.2g}{advice}"
        )
    return logs


def log_likelihood_bound(marginal: Marginal) -> Replicas:
    """The least ln B01 over all priors in mu: a point mass at the peak, or at 0 for a deficit."""
    return marginal.log_null - marginal.log_peak


def log_ockham_factor(posterior: Posterior) -> Replicas:
    """ln of B01 over the likelihood bound: what the signal hypothesis pays for not knowing mu."""
    return posterior.marginal.log_peak - posterior.log_evidence


def log_nonincreasing_bound(marginal: Marginal) -> Replicas:
    """The least ln B01 over priors that do not rise with mu. They are mixtures of uniform ones that start at 0.

    For a signed parameter, the priors are symmetric about 0, as far as its range allows.
    """
    flat = Posterior(marginal, Flat())
    if marginal.start < 0:
        return marginal.log_null - np.maximum(_best_symmetric(flat), marginal.log_null)
    best = np.log((np.cumsum(flat.masses, axis=1) / flat.edges[1:]).max(axis=1)) + flat.log_evidence
    return marginal.log_null - np.maximum(best, marginal.log_null)


def _best_symmetric(flat: Posterior) -> Replicas:
    """ln of the largest mean likelihood over an interval [-a, a]."""
    half = np.abs(flat.middles)
    lower, upper = (end.clip(*flat.marginal.experiment.model.bounds()) for end in (-half, half))
    lengths = np.where(half > 0, upper - lower, np.inf)
    totals = [np.append(0.0, np.cumsum(masses)) for masses in flat.masses]
    means = [(np.interp(upper, flat.edges, total) - np.interp(lower, flat.edges, total)) / lengths for total in totals]
    return np.log(np.max(means, axis=1)) + flat.log_evidence


def null_probability(log_b01: Replicas, prior_odds: float) -> Replicas:
    """P(H0 | data), for prior odds P(H0) / P(H1)."""
    return special.expit(log_b01 + math.log(prior_odds))


def kass_raftery(log_b01: float) -> str:
    """The strength of the evidence, for whichever hypothesis it favours, in the words of Kass and Raftery (1995)."""
    return next(words for least, words in _KASS_RAFTERY if 2 * abs(log_b01) >= least)
