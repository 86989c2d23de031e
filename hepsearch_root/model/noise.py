"""The MC noise in a variation: how much of it there is, and smoothing it away.

A variation mostly has the events of the nominal, so the errors of the two templates say little about their difference.
They only bound its noise. The noise is measured by how far each bin's relative shift lies from the mean of its two
neighbours', which assumes that the true shift changes smoothly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ModelError
from hepsearch_root.numerics.arrays import Array

FEWEST_BINS = 4
"""In fewer bins, noise looks like a trend."""
NEGLIGIBLE_NOISE = 0.05**2
"""Noise below 5% of the nominal's own MC error does no harm, and could as well be a true shift's curvature."""
MOST_SMOOTHED_BINS = 1000
"""The smoother is a square matrix of this size."""
WIDTHS = (0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 5.0, 8.0, 15.0, 30.0, 100.0, np.inf)
"""The widths in bins of the Gaussian kernels that are tried. The last gives a straight line."""
PRICE_OF_FREEDOM = 4.0
"""The chi-square that a degree of freedom must gain: a feature is kept if it has about two standard deviations."""


@dataclass(frozen=True)
class Nominal:
    """A sample's yields in a channel, with their MC variances if these are known.

    The bins are rows of `row_length` neighbours: one row for a plain spectrum, and rows of 1 for categories.
    """

    yields: Array
    variances: Array | None
    row_length: int

    @property
    def has_errors(self) -> bool:
        return self.variances is not None and bool(self.variances.any())

    @property
    def weights(self) -> Array:
        """1 / relative variance of each bin, or 0 for one that has no relative shift. Without errors, the yields."""
        variances = self.variances if self.variances is not None and self.has_errors else self.yields
        usable = (self.yields > 0) & (variances > 0)
        return np.divide(self.yields**2, variances, out=np.zeros(len(self.yields)), where=usable)

    def rows(self) -> list[NDArray[np.intp]]:
        """The numbers of the usable bins, for each row that has enough to tell noise from a trend."""
        usable = (self.weights > 0).reshape(-1, self.row_length)
        long_enough = np.flatnonzero(usable.sum(axis=1) >= FEWEST_BINS)
        return [row * self.row_length + np.flatnonzero(usable[row]) for row in long_enough]

    def shifts(self, varied: Array) -> Array:
        """The relative shift of each bin, or 0 where the nominal is 0."""
        return np.divide(varied - self.yields, self.yields, out=np.zeros(len(varied)), where=self.yields != 0)


@dataclass(frozen=True)
class Varied:
    """The yields of one side. `variance` is the MC variance of their total, if it is known."""

    yields: Array
    variance: float | None = None
    has_other_events: bool = False


def noise_share(nominal: Nominal, sides: Sequence[Varied]) -> float | None:
    """The share of the variation's chi-square against the nominal that MC noise explains; `None` if none can tell."""
    if not nominal.has_errors:
        return None
    weights = nominal.weights
    noise = 0.0
    chi_square = 0.0
    for side in sides:
        if (level := _noise_level(nominal, side)) is None:
            return None
        if level > NEGLIGIBLE_NOISE:
            noise += level * np.count_nonzero(weights)
        chi_square += float(weights @ nominal.shifts(side.yields) ** 2)
    return float(min(noise / chi_square, 1.0)) if chi_square > 0 else None


def smoothed(nominal: Nominal, side: Varied) -> Array:
    """The yields with their relative shifts smoothed by local linear regression, and with their total unchanged.

    The kernel is the one that minimises chi-square + `PRICE_OF_FREEDOM` x degrees of freedom, at the measured level of
    noise. Leaving the shifts as they are competes too. Bins with no nominal yield, and short rows, stay as they are.
    """
    level = _noise_level(nominal, side)
    yields = side.yields.copy()
    shifts = nominal.shifts(side.yields)
    weights = nominal.weights
    for bins in nominal.rows():
        assert level is not None
        if len(bins) > MOST_SMOOTHED_BINS:
            raise ModelError(
                f"it has {len(bins):,} bins in a row, and the limit for smoothing is {MOST_SMOOTHED_BINS:,}"
            )
        curve = _best_curve(shifts[bins], weights[bins], level)
        change = curve - shifts[bins]
        change -= np.average(change, weights=nominal.yields[bins])
        yields[bins] += change * nominal.yields[bins]
    return yields


def _noise_level(nominal: Nominal, side: Varied) -> float | None:
    """The variance of the relative shifts, in units of the nominal's own relative variance."""
    if_independent = np.inf
    if nominal.variances is not None and nominal.has_errors:
        if_independent = 2.0 if side.variance is None else 1 + side.variance / nominal.variances.sum()
    shifts = nominal.shifts(side.yields)
    weights = nominal.weights
    squared_pulls = []
    for bins in nominal.rows():
        variances = 1 / weights[bins]
        curvature_variances = variances[:-2] + 4 * variances[1:-1] + variances[2:]
        squared_pulls.append(np.diff(shifts[bins], 2) ** 2 / curvature_variances)
    if squared_pulls:
        return float(min(np.concatenate(squared_pulls).mean(), if_independent))
    return float(if_independent) if side.has_other_events else None


def _best_curve(shifts: Array, weights: Array, noise_level: float) -> Array:
    price = PRICE_OF_FREEDOM * noise_level
    best = shifts
    least_cost = price * len(shifts)
    for width in WIDTHS:
        smoother = _local_lines(weights, width)
        curve = smoother @ shifts
        cost = weights @ (curve - shifts) ** 2 + price * np.trace(smoother)
        if cost < least_cost:
            best = curve
            least_cost = cost
    return best


def _local_lines(weights: Array, width: float) -> Array:
    """The matrix whose row i gives, at bin i, the straight line fitted with the weights times a kernel around it."""
    positions = np.arange(len(weights))
    distances = positions - positions[:, np.newaxis]
    local = weights * np.exp(-0.5 * (distances / width) ** 2)
    local /= local.sum(axis=1, keepdims=True)
    centres = (local * distances).sum(axis=1, keepdims=True)
    spreads = (local * (distances - centres) ** 2).sum(axis=1, keepdims=True)
    return local * (1 - centres * (distances - centres) / spreads)
