"""P-values adjusted for the number of tests. All take and give logarithms, so that far tails do not underflow."""

import math

import numpy as np

from hepsearch_root.numerics.arrays import Array


def bonferroni(log_p: Array, trials: int) -> Array:
    """`trials` x p, which is valid under any dependence."""
    return np.minimum(log_p + math.log(trials), 0.0)


def sidak(log_p: Array, trials: int) -> Array:
    """1 - (1 - p)^trials, which needs independent tests."""
    with np.errstate(divide="ignore"):
        adjusted = np.log(-np.expm1(trials * np.log1p(-np.exp(log_p))))
    return np.where(log_p < -100, bonferroni(log_p, trials), adjusted)


def holm(log_p: Array, trials: int) -> Array:
    """Bonferroni's bound, stepping down. Trials beyond those given count as having p = 1."""
    order = np.argsort(log_p, kind="stable")
    adjusted = np.empty(len(log_p))
    adjusted[order] = np.maximum.accumulate(log_p[order] + np.log(trials - np.arange(len(log_p))))
    return np.minimum(adjusted, 0.0)
