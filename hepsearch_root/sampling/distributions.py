"""The distribution of a statistic under an ensemble. All probabilities are logarithms, and come as replicas."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.numerics.tails import log_normal_mass, log_sum

LOG_P_NOISE = 1e-7
"""How far two sums may be apart in ln p, if they stand for one p-value."""

SLOPE_REACH = 2.0
FEWEST_FOR_A_SLOPE = 10
"""The density at a quantile is taken over so many Monte Carlo errors to each side, if that holds enough toys."""


class Distribution(Protocol):
    @property
    def observed(self) -> float:
        """The statistic's value for the observed data."""

    def log_sf(self, value: ArrayLike) -> Replicas:
        """ln P(T >= value). Ties count."""

    def log_cdf(self, value: ArrayLike) -> Replicas:
        """ln P(T <= value). Ties count, so this is not the complement of `log_sf`."""

    def upper_quantile(self, level: float) -> Replicas:
        """The largest value t with P(T >= t) >= level."""

    def critical_value(self, alpha: float) -> Replicas:
        """The start of the largest region T >= t whose probability is at most alpha."""

    def log_p(self) -> tuple[Replicas, bool]:
        """ln P(T >= observed), and whether that is only an upper bound, since no toy reached the observation."""


def tie_margin(value: ArrayLike, noise: float) -> Array:
    """How close two values must be to count as equal, if a fit can be off by `noise`."""
    size = np.abs(np.atleast_1d(value))
    return noise + 1e-11 * np.where(np.isfinite(size), size, 0.0)


def at_least(values: Array, threshold: ArrayLike, noise: float) -> NDArray[np.bool_]:
    """Which values reach the threshold, ties included. There is one row for each replica of the threshold."""
    return values >= (np.asarray(threshold, dtype=float) - tie_margin(threshold, noise))[:, None]


def with_ties(log_p: float) -> float:
    """The largest ln p that counts as equal to this one."""
    return log_p + float(tie_margin(log_p, LOG_P_NOISE)[0])


def _first_to_reach(values: Array, sums: Array, level: float) -> Replicas:
    return values[np.minimum((sums < level * (1 - 1e-12)).sum(axis=1), len(values) - 1)]


def _smooth_quantile(values: Array, sums: Array, level: float, noise: float) -> Replicas | None:
    """A quantile whose replicas follow the tail's mass along the local slope (Woodruff's method); `None` among ties.

    A replica's own quantile moves only from one toy to the next, so its jackknife error is erratic, and often far too
    small where a few toys carry the weight.
    """

    def position(mass: float) -> int:
        return min(int(np.searchsorted(sums[0], mass * (1 - 1e-12))), len(values) - 1)

    at = position(level)
    reach = SLOPE_REACH * (error(sums[:, at]) or 0.0)
    first = position(level - reach)
    last = position(level + reach)
    nearby = values[first : last + 1]
    if len(nearby) < FEWEST_FOR_A_SLOPE or not np.isfinite(nearby).all() or not np.isfinite(sums[:, at]).all():
        return None
    if (
        np.mean(-np.diff(nearby) > noise) < 0.5
        or np.count_nonzero(np.abs(nearby - values[at]) <= noise) > len(nearby) / 5
    ):
        return None
    slope = (nearby[0] - nearby[-1]) / (sums[0, last] - sums[0, first])
    return values[at] + slope * (sums[:, at] - sums[0, at])


@dataclass(frozen=True, eq=False)
class Weighted:
    """Values with weights, from enumeration or from toys. `log_weights` has a row per replica, not yet normalised."""

    values: Array
    log_weights: Array
    observed: float
    noise: float

    @cached_property
    def _normalised(self) -> tuple[Array, Replicas]:
        """The weights, which sum to 1 in each replica, and the logarithm of what they summed to before."""
        top = self.log_weights.max(initial=-1e300)
        weights = np.exp(self.log_weights - top)
        total = weights.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            weights /= total[:, None]
            return weights, np.log(total) + top

    @property
    def _weights(self) -> Array:
        return self._normalised[0]

    @property
    def _log_total(self) -> Replicas:
        return self._normalised[1]

    @cached_property
    def effective_size(self) -> float:
        """The number of equally weighted outcomes that would be as precise."""
        return float(1 / np.square(self._weights[0]).sum())

    def log_mass(self, chosen: NDArray[np.bool_]) -> Replicas:
        """ln P of the outcomes chosen."""
        chosen = np.atleast_2d(chosen)
        if len(chosen) == 1:
            mass = np.einsum("ij,j->i", self._weights, chosen[0].astype(np.float64))
        else:
            mass = np.add.reduce(self._weights, axis=1, where=chosen)
        mass = np.where(chosen.all(axis=1), 1.0, mass)  # rounding would give certainty a Z of -8
        if (mass > 1e-250).all():
            return np.minimum(np.log(mass), 0.0)
        with np.errstate(invalid="ignore"):
            return np.minimum(log_sum(np.where(chosen, self.log_weights, -np.inf)) - self._log_total, 0.0)

    def log_sf(self, value: ArrayLike) -> Replicas:
        return self.log_mass(at_least(self.values, value, self.noise))

    def log_cdf(self, value: ArrayLike) -> Replicas:
        return self.log_mass(at_least(-self.values, -np.asarray(value), self.noise))

    def log_tails(self, values: Array) -> Array:
        """The estimate of ln P(T >= value) for each of many values."""
        order = np.argsort(-self.values)
        tails = np.append(-np.inf, np.logaddexp.accumulate(self.log_weights[0, order]) - self._log_total[0])
        return tails[np.searchsorted(-self.values[order], tie_margin(values, self.noise) - values, side="right")]

    @cached_property
    def _from_top(self) -> tuple[Array, Array]:
        return self._along(np.argsort(-self.values, kind="stable"))

    def _along(self, order: NDArray[np.intp]) -> tuple[Array, Array]:
        return self.values[order], np.cumsum(self._weights.take(order, axis=1), axis=1)

    def upper_quantile(self, level: float) -> Replicas:
        values, sums = self._from_top
        smooth = _smooth_quantile(values, sums, level, self.noise) if len(sums) > 1 else None
        return _first_to_reach(values, sums, level) if smooth is None else smooth

    def quantiles_along(self, order: NDArray[np.intp], levels: Sequence[float]) -> list[Replicas]:
        """With the outcomes taken in this order, the values at which their probability reaches each level."""
        values, sums = self._along(order)
        return [_first_to_reach(values, sums, level) for level in levels]

    def critical_value(self, alpha: float) -> Replicas:
        last_accepted = self.upper_quantile(alpha * (1 + 1e-9))
        return last_accepted + 2 * tie_margin(last_accepted, self.noise)

    def log_p(self) -> tuple[Replicas, bool]:
        tail = self.log_sf(self.observed)
        if len(tail) == 1 or tail[0] > -np.inf or self.observed == math.inf:
            return tail, False
        # With none seen, three are allowed at 95%. Each would weigh about as much as the most extreme toys.
        weight = self.log_weights[0, np.argsort(self.values)[-10:]].max() - self._log_total[0]
        return np.full(len(tail), min(math.log(3) + weight, 0.0)), True


@dataclass(frozen=True)
class GaussianLaw:
    """A statistic as a function of one unit Gaussian variable x, the estimate of mu in standard deviations.

    The observation is at `position`. The statistic reaches t where x <= `tails(t)[0]` or x >= `tails(t)[1]`. If it is
    monotone, `slope` is +1 or -1.
    """

    position: float
    value: Callable[[float], float]
    tails: Callable[[float], tuple[float, float]]
    slope: int = 0


@dataclass(frozen=True)
class Asymptotic:
    """The law with x centred at `centre`, and truncated to `bounds`."""

    law: GaussianLaw
    centre: float
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def observed(self) -> float:
        return self.law.value(self.law.position)

    def _log_mass(self, lower: float, upper: float) -> float:
        first, last = self.bounds
        inside = log_normal_mass(max(lower, first) - self.centre, min(upper, last) - self.centre)
        return inside - log_normal_mass(first - self.centre, last - self.centre)

    def log_sf(self, value: ArrayLike) -> Replicas:
        below, above = self.law.tails(float(np.ravel(value)[0]))
        return np.array([min(np.logaddexp(self._log_mass(-math.inf, below), self._log_mass(above, math.inf)), 0.0)])

    def log_cdf(self, value: ArrayLike) -> Replicas:
        return np.array([self._log_mass(*self.law.tails(float(np.ravel(value)[0])))])

    def upper_quantile(self, level: float) -> Replicas:
        if self.law.slope and np.isinf(self.bounds).all():
            return np.array([self.law.value(self.centre - self.law.slope * float(special.ndtri(level)))])
        return np.array([falling_root(lambda t: self.log_sf(t)[0] - math.log(level), 1.0, 1e-10)])

    def critical_value(self, alpha: float) -> Replicas:
        return self.upper_quantile(alpha)

    def log_p(self) -> tuple[Replicas, bool]:
        return self.log_sf(self.observed), False
