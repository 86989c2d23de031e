"""Posterior probabilities of many hypotheses, from their Bayes factors (Berger, section 3).

The price of looking in many places is paid through the prior probabilities alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.quadrature import gauss_legendre

_NODES = 128
"""The nodes of Gauss's rule for the integral over the rate."""

_NEGLIGIBLE = 45.0
"""That integral ends where the logarithm of the evidence has fallen by this."""


@dataclass(frozen=True, eq=False)
class Exclusive:
    """The posterior probability of no signal, and that of each hypothesis."""

    no_signal: float
    points: Array


@dataclass(frozen=True, eq=False)
class Independent:
    """`rate` is the posterior mean of the share of channels that have a signal."""

    no_signal: float
    inclusion: Array
    rate: float


def exclusive(log_b10: Array, weights: Array, no_signal: float) -> Exclusive:
    """At most one hypothesis is true. None is with the prior probability `no_signal`; `weights` share out the rest."""
    prior = np.append((1 - no_signal) * weights / weights.sum(), no_signal)
    with np.errstate(divide="ignore"):
        posterior = special.softmax(np.log(prior) + np.append(np.minimum(log_b10, 1e300), 0.0))
    return Exclusive(float(posterior[-1]), posterior[:-1])


def independent(log_b10: Array) -> Independent:
    """Each of independent channels has a signal with one unknown probability, uniform a priori (Scott and Berger).

    Given that rate r, the evidence is the product of 1 - r + r B10. It is log-concave, so Gauss's rule over the range
    in which it is not negligible stands in for the sum over all 2^m models.
    """
    signal = special.expit(log_b10)  # B10 / (1 + B10)
    none = special.expit(-log_b10)  # 1 / (1 + B10)

    def log_evidence(rate: float) -> float:
        with np.errstate(divide="ignore"):
            return float(np.log((1 - rate) * none + rate * signal).sum())

    peak = optimize.minimize_scalar(lambda r: -log_evidence(r), bounds=(0, 1), options={"xatol": 1e-12})

    def height(rate: float) -> float:
        return max(log_evidence(rate) + peak.fun + _NEGLIGIBLE, -_NEGLIGIBLE)

    lower, upper = (end if height(end) > 0 else optimize.brentq(height, end, peak.x) for end in (0.0, 1.0))
    (rates,), (weights,) = gauss_legendre([lower, upper], _NODES)
    logs = np.log(weights) + [log_evidence(rate) for rate in rates]
    posterior = special.softmax(logs)
    inclusion = np.zeros(len(log_b10))
    for rate, share in zip(rates, posterior, strict=True):
        inclusion += share * special.expit(log_b10 + special.logit(rate))
    no_signal = np.exp(special.log_expit(-log_b10).sum() - special.logsumexp(logs)) / (len(log_b10) + 1)
    return Independent(float(no_signal), np.minimum(inclusion, 1.0), float(posterior @ rates))
