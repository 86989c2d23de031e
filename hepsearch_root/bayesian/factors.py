"""Bayes factors, their lower bounds, and what they mean."""

import math

import numpy as np
from scipy import special

from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.marginal import Marginal
from hepsearch_root.bayesian.posterior import NEGLIGIBLE, Posterior, posteriors
from hepsearch_root.bayesian.priors import Flat, Intrinsic
from hepsearch_root.errors import ComputationError
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.sampling.experiment import Experiment

WORST_ERROR, FEWEST_EFFECTIVE = 0.5, 40
"""Past this error of ln B01, or below this effective sample size, no result is given."""

_KASS_RAFTERY = ((10, "very strong"), (6, "strong"), (2, "positive"), (0, "not worth more than a bare mention"))


def log_b10(
    experiment: Experiment, *, background_prior: str = "auto", seed: int = 0, samples: int = 1000
) -> tuple[float, float | None]:
    """ln B10 with the intrinsic prior, and its Monte Carlo error if the model is sampled. Cheap enough for a scan."""
    (posterior,) = posteriors(experiment, [Intrinsic()], Integration(background_prior, seed, samples))
    logs = log_b01(posterior)
    return -float(logs[0]), error(logs) if posterior.marginal.sampled else None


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
    """The least ln B01 over priors that do not rise with mu. They are mixtures of uniform ones that start at 0."""
    flat = Posterior(marginal, Flat())
    best = np.log((np.cumsum(flat.masses, axis=1) / flat.edges[1:]).max(axis=1)) + flat.log_evidence
    return marginal.log_null - np.maximum(best, marginal.log_null)


def null_probability(log_b01: Replicas, prior_odds: float) -> Replicas:
    """P(H0 | data), for prior odds P(H0) / P(H1)."""
    return special.expit(log_b01 + math.log(prior_odds))


def kass_raftery(log_b01: float) -> str:
    """The strength of the evidence, for whichever hypothesis it favours, in the words of Kass and Raftery (1995)."""
    return next(words for least, words in _KASS_RAFTERY if 2 * abs(log_b01) >= least)
