"""The exact law of the smallest p-value of independent counts over known backgrounds.

A count has only certain p-values, so it reaches a threshold t with a probability a(t) <= t: the largest of its p-values
that is t or less. The global p-value is 1 - prod(1 - a_j(t)). Sidak's formula puts t for every a_j(t).
"""

import math

import numpy as np
from scipy import special

from hepsearch_root.counting_tables.known_background import SMALLEST_TAIL, poisson_tail
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.distributions import LOG_P_NOISE

_CERTAIN = -37.0
"""Below this ln(1 - p), p is 1 to the last digit. Without signals, about so many rows lie above it."""

_MOST_WORK = 20_000_000
"""Thresholds times distinct backgrounds: some seconds."""

_SAME_P = 1 + LOG_P_NOISE
"""A row's own p-value must count as reached, although it comes back from its logarithm."""


def log_global_p(log_p: Array, backgrounds: Array, others: int, *, deficits_tie: bool) -> Array:
    """For each local p-value, ln P(some row has one as small). It is NaN where that is beyond reach.

    The rows have these known `backgrounds`. There are also `others`, whose p-values are taken to be uniform.
    With `deficits_tie`, as for q0, a count that is not above its background has p = 1.
    """
    means, repeats = np.unique(backgrounds, return_counts=True)
    fewest = np.floor(means) + 1 if deficits_tie else np.ones(len(means))
    thresholds, places = np.unique(np.exp(log_p), return_inverse=True)
    found = np.where(thresholds < 1, np.nan, 0.0)
    wanted = np.flatnonzero((thresholds > SMALLEST_TAIL) & (thresholds < 1))
    for i in wanted[: max(_MOST_WORK // len(means), 1)]:
        critical = np.maximum(_critical_counts(thresholds[i], means), fewest)
        with np.errstate(divide="ignore"):
            log_none = repeats @ np.log1p(-poisson_tail(critical, means)) + others * math.log1p(-thresholds[i])
            found[i] = max(np.log(-np.expm1(log_none)), math.log(thresholds[i]))
        if log_none < _CERTAIN:
            found[i:] = 0.0
            break
    return found[places]


def _critical_counts(threshold: float, means: Array) -> Array:
    """The smallest count above 0 whose p-value is at most the threshold, by steps from the Cornish-Fisher guess."""
    z = -special.ndtri(threshold)
    counts = np.maximum(np.round(means + z * np.sqrt(means) + (z * z + 2) / 6), 1)
    rows = np.arange(len(means))
    while len(rows := rows[poisson_tail(counts[rows], means[rows]) > _SAME_P * threshold]):
        counts[rows] += 1
    rows = np.flatnonzero(counts > 1)
    while len(rows := rows[poisson_tail(counts[rows] - 1, means[rows]) <= _SAME_P * threshold]):
        counts[rows] -= 1
        rows = rows[counts[rows] > 1]
    return counts
