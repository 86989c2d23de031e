"""Merging neighbouring bins until each has enough background, and a small enough MC error."""

import math
from dataclasses import dataclass

from hepsearch_root.numerics.arrays import Array

ROUNDING = 1e-9
"""Thirty weights of 0.1 are three events, however their sum is rounded."""


@dataclass(frozen=True)
class Demands:
    """What each bin must have: at least so much background, and at most this relative MC error on it."""

    min_background: float
    max_mc_error: float

    def are_met(self, background: float, variance: float) -> bool:
        generous = background * (1 + ROUNDING)
        return (
            background > 0 and generous >= self.min_background and math.sqrt(variance) <= self.max_mc_error * generous
        )


def kept_edges(yields: Array, variances: Array, demands: Demands, *, from_high: bool = True) -> list[int]:
    """The numbers of the edges that stay, the outer two among them.

    From one end, each bin is closed as soon as it meets the demands. What is left at the other end joins as many of its
    neighbours as it takes. If even the sum of all bins falls short, that one bin is returned.
    """
    bins = len(yields)
    if from_high:
        mirrored = kept_edges(yields[::-1], variances[::-1], demands, from_high=False)
        return [bins - edge for edge in reversed(mirrored)]
    starts = [0]
    background = 0.0
    variance = 0.0
    for index in range(bins - 1):
        background += yields[index]
        variance += variances[index]
        if demands.are_met(background, variance):
            starts.append(index + 1)
            background = 0.0
            variance = 0.0
    while len(starts) > 1 and not demands.are_met(yields[starts[-1] :].sum(), variances[starts[-1] :].sum()):
        starts.pop()
    return [*starts, bins]
