"""Gross and Vitells' extrapolation (2010), from how often background toys rise through a low level along a scan."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from hepsearch_root.numerics.arrays import Array

CROSSING_LEVEL = 1.0
"""The local Z at which upcrossings are counted: low, so that a few toys show many."""


def count_upcrossings(q0: Array) -> Array:
    """For each toy in an array of (toy, point), how often its local Z rises through `CROSSING_LEVEL`."""
    above = q0 > CROSSING_LEVEL**2
    return (above[:, 1:] & ~above[:, :-1]).sum(axis=1)


@dataclass(frozen=True)
class CrossingRate:
    """The mean number of upcrossings in a background toy, and its Monte Carlo error."""

    mean: float
    error: float

    @staticmethod
    def of(upcrossings: Array) -> "CrossingRate":
        return CrossingRate(float(upcrossings.mean()), float(upcrossings.std() / math.sqrt(len(upcrossings))))

    def log_p(self, z: float) -> float:
        """The bound on the global p-value of a local `z`: the first point's tail, plus the crossings of that level."""
        with np.errstate(divide="ignore"):
            crossings = np.log(self.mean) - (max(z, 0.0) ** 2 - CROSSING_LEVEL**2) / 2
        return min(float(np.logaddexp(special.log_ndtr(-z), crossings)), 0.0)
