"""Upper limits on one count whose background has a prior, for many counts at once (Berger's section 4)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # its modules load on first use, so a search that only names these types does not wait for them
from scipy import special

from hepsearch_root.errors import InputError, NotApplicableError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.tails import log_sum, poisson_window

POWERS = {"marginal_jeffreys": 0.0, "flat": 0.0, "jeffreys": -0.5, "inverse": -1.0}
"""The power of s + b in each prior of the signal. The marginal Jeffreys prior has sqrt(I(s)) instead."""

MOST_COUNT = 1_000_000
"""The limit on counts and backgrounds, which are summed one by one."""

_MOST_CELLS = 30_000_000
"""The limit on the terms that one array holds."""

_NEAR_ZERO = -np.geomspace(35, 4, 24, endpoint=False)
_STEP = 0.125
"""The grid's points near a signal of 0, and its step beyond them; see `_grid`."""

_INFORMATION_NODES = 400
"""On a longer grid, Fisher's information is taken at some of the points, and interpolated."""


def log_poisson(counts: Array | float, means: Array) -> Array:
    return special.xlogy(counts, means) - means - special.gammaln(counts + 1)


@dataclass(frozen=True)
class Sideband:
    """A count with the mean `tau` x b, which updates the prior b^`power`."""

    tau: float
    power: float

    def law(self, m: float) -> Any:
        return scipy.stats.gamma(m + 1 + self.power, scale=1 / self.tau)


@dataclass(frozen=True)
class BackgroundPrior:
    """The prior of the background, as a scipy distribution `law`. `case` and `words` say where it came from."""

    case: str
    law: Any
    words: str
    sideband: Sideband | None = None

    def typical(self) -> list[float]:
        """The mean, and the values two standard deviations out. Without a sideband, nothing rules out 0 either."""
        values = [*self.law.ppf(special.ndtr([-2, 2])).tolist(), float(self.law.mean())]
        return sorted(values if self.sideband else [0.0, *values])


@dataclass(frozen=True, eq=False)
class BackgroundNodes:
    """The prior of b, as `nodes` that are less than a Poisson deviation apart, with normalised `log_weights`."""

    nodes: Array
    log_weights: Array

    @staticmethod
    def known(b: float) -> "BackgroundNodes":
        return BackgroundNodes(np.array([b]), np.zeros(1))

    @staticmethod
    def of(law: Any, sigmas_below: float = 36.0) -> "BackgroundNodes":
        """From a scipy distribution, by the trapezoid rule in its normal scores, from -`sigmas_below` to 7."""
        step = 0.25
        while True:
            z = np.arange(-sigmas_below, 7.0, step)
            nodes = np.concatenate([law.ppf(special.ndtr(z[z < 0])), law.isf(special.ndtr(-z[z >= 0]))]).clip(0)
            if not (nodes[z <= 5] <= MOST_COUNT).all():
                raise InputError(f"the background's prior must lie between 0 and {MOST_COUNT:,} events")
            if (gap := 2 * np.diff(np.sqrt(nodes[z <= 5])).max()) <= 1:
                return BackgroundNodes(nodes, -(z**2) / 2 - log_sum(-(z**2) / 2))
            step /= 1.2 * gap
            _check_size(100 * sigmas_below / step)

    @cached_property
    def weights(self) -> Array:
        return np.exp(self.log_weights)

    @cached_property
    def bulk(self) -> "BackgroundNodes":
        """Without the 1e-7 at each end."""
        below = np.cumsum(self.weights)
        kept = (below > 1e-7) & (below - self.weights < 1 - 1e-7)
        return BackgroundNodes(self.nodes[kept], self.log_weights[kept])

    def counts(self, factor: float = 1.0, signal: float = 0.0, reach: float = 6.0) -> Array:
        """The counts that can occur if their mean is `factor` x b, plus up to this much signal."""
        ends = poisson_window(factor * self.bulk.nodes[[0, -1]] + [0, signal], reach)
        return np.arange(ends[0, 0], ends[1, 1] + 1)

    def information(self, signals: Array) -> Array:
        """Fisher's I(s) of the count, with the background integrated out. df(n)/ds = f(n - 1) - f(n)."""
        counts = self.counts(reach=7.0)
        _check_size(len(counts) * len(self.nodes))
        background = np.exp(log_poisson(counts[:, None], self.nodes)) @ self.weights
        found = []
        for signal, lowest, highest in zip(signals, *poisson_window(signals, 8.0), strict=True):
            pmf = np.convolve(background, np.exp(log_poisson(np.arange(lowest, highest + 1), signal)))
            slope = np.diff(pmf, prepend=0.0)
            kept = pmf > 1e-300
            found.append((slope[kept] ** 2 / pmf[kept]).sum())
        return np.array(found)


def upper_limits(counts: Array, background: BackgroundNodes, prior: str, cl: float) -> Array:
    """The limit for each count. It is NaN if the posterior piles up at 0, as an improper one does."""
    grid = _grid(float(counts.max()), background)
    root = np.logaddexp(0, grid)
    signals = _signal_at(grid)
    _check_size(len(signals) * len(background.nodes))
    means = signals[:, None] + background.nodes
    terms = np.log(root * special.expit(grid))
    log_means = np.log(means)
    rest = POWERS[prior] * log_means - means + background.log_weights
    if prior == "marginal_jeffreys":
        some = grid if len(grid) <= _INFORMATION_NODES else _thinned(grid)
        log_information = np.log(background.information(_signal_at(some)))
        terms = terms + scipy.interpolate.CubicSpline(some, log_information)(grid) / 2
    logs = np.array([log_sum(count * log_means + rest) for count in counts.tolist()]).T + terms[:, None]
    density = np.exp(logs - logs.max(axis=0))
    limits = _signal_at(_quantiles(grid, density, cl))
    return np.where(density[0] > 1e-4, np.nan, limits)


def work(counts: Array, background: BackgroundNodes) -> int:
    """The number of terms that `upper_limits` sums."""
    return len(counts) * len(_grid(float(counts.max()), background)) * len(background.nodes)


def _grid(count: float, background: BackgroundNodes) -> Array:
    """In t, where 2 sqrt(s) = ln(1 + e^t): a Poisson deviation is 1 or more, and a pole at s = 0 is resolved."""
    highest = max(count - background.bulk.nodes[0], 0) + 10 * math.sqrt(count) + 40
    return np.append(_NEAR_ZERO, np.arange(-4, 2 * math.sqrt(highest), _STEP))


def _signal_at(t: Array) -> Array:
    """The signal at points of the `_grid`."""
    return np.logaddexp(0, t) ** 2 / 4


def _thinned(grid: Array) -> Array:
    """The information changes ever more slowly as the signal grows."""
    return np.append(grid[grid < 20], np.geomspace(20, grid[-1], 100))


def _quantiles(grid: Array, density: Array, level: float) -> Array:
    """Of each column: Newton's method on the integral of a spline, inside the cell that holds the quantile."""
    spline = scipy.interpolate.CubicSpline(grid, density)
    columns = np.arange(density.shape[1])
    integral = spline.antiderivative()
    below = integral(grid)
    target = level * below[-1]
    cell = ((below < target).sum(axis=0) - 1).clip(0, len(grid) - 2)
    width = np.diff(grid)[cell]
    step = width / 2
    for _ in range(6):
        excess = np.polyval(integral.c[:, cell, columns], step) - target
        step = (step - excess / np.polyval(spline.c[:, cell, columns], step)).clip(0, width)
    return grid[cell] + step


def _check_size(cells: float) -> None:
    if cells > _MOST_CELLS:
        raise NotApplicableError(
            "the background's prior spans too many counts to sum over. At such counts the limit hardly depends on the "
            "signal's prior: use bayes."
        )
