"""Tail probabilities in log space, so that 40 standard deviations are as good as 4."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special


def z_from_log_p(log_p: float) -> float:
    """The one-sided significance of a p-value, given its logarithm."""
    return 0.0 - float(special.ndtri_exp(min(log_p, 0.0)))


def log_p_from_z(z: float) -> float:
    return float(special.log_ndtr(-z))


def log_normal_mass(lower: float, upper: float) -> float:
    """ln P(lower <= X <= upper) for a standard normal X."""
    if not lower < upper:
        return -math.inf
    if lower > 0:  # the mirror image keeps the digits of a far tail
        return log_normal_mass(-upper, -lower)
    outer = float(special.log_ndtr(upper))
    inner = float(special.log_ndtr(lower))
    return outer + math.log(-math.expm1(inner - outer)) if inner < outer else -math.inf


def log_sum(logs: NDArray[np.float64]) -> NDArray[np.float64]:
    """ln(sum(exp(logs))) along the last axis. An empty sum gives -inf."""
    top = logs.max(axis=-1, initial=-np.inf, keepdims=True)
    top[np.isinf(top)] = 0.0
    with np.errstate(divide="ignore"):
        return np.log(np.exp(logs - top).sum(axis=-1)) + top[..., 0]


def poisson_window(means: NDArray[np.float64], reach: float) -> NDArray[np.float64]:
    """Two rows: the counts beyond which each Poisson tail is smaller than the Gaussian one at `reach`.

    They solve the Chernoff bound, k ln(k / mean) - k + mean = reach^2 / 2.
    """
    safe = np.maximum(means, 1e-200)
    argument = (reach**2 / 2 - safe) / (math.e * safe)
    highest = safe * np.exp(1 + special.lambertw(argument, 0).real)
    lowest = np.where(argument < 0, safe * np.exp(1 + special.lambertw(-np.abs(argument), -1).real), 0.0)
    large = safe > 1e6  # where Lambert's function is too close to its branch point
    spread = reach * np.sqrt(safe) + reach**2 / 3
    window = np.where(large, [safe - spread, safe + spread], [lowest, highest])
    return np.array([np.floor(window[0]), np.ceil(window[1]) * (means > 0)])
