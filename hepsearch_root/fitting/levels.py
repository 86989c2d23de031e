"""The shape of a profile likelihood: its basins, and the values of mu at which it lies below a level."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import optimize

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model.workspace import Range
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.roots import falling_root, root_between

FAR_BASIN = 100.0
"""A minimum that is 10 standard deviations above the best one is in no confidence set."""

SAME_MU = 1e-5
"""Minima whose mu agrees to this share differ in other parameters alone, and are one minimum of the profile."""

ENDLESS = 1e9
"""A profile that is still low so many errors away, where fits drown in rounding, is taken never to rise."""

_BARRIER_STEPS = 8
_HIGHEST = 1e6
"""Stands for an infinite -2 ln(ratio) while a barrier is searched for."""


class Basin(NamedTuple):
    """A stretch of mu over which a curve falls to its minimum at `bottom`, and then rises."""

    lower: float
    bottom: float
    upper: float


def basins(profile: Profile, highest: float = math.inf) -> list[Basin]:
    """The basins of the profile likelihood in rising order of mu.

    Together they cover its range, but for those in which -2 ln(ratio) stays above `highest`.
    """
    lower, upper = profile.range
    if not profile.is_nonlinear:
        return [Basin(lower, profile.estimate, upper)]
    tested = profile.fitter.tested
    bottoms = [profile.estimate]
    for _, point in profile.other_minima():
        if not np.isclose(bottoms, point[tested], rtol=SAME_MU, atol=0).any():
            bottoms.append(float(point[tested]))
    bottoms.sort()
    edges = [lower, *(_barrier(profile.t, *pair) for pair in pairwise(bottoms)), upper]
    found = [Basin(start, bottom, end) for bottom, (start, end) in zip(bottoms, pairwise(edges), strict=True)]
    return [basin for basin in found if profile.t(basin.bottom) <= highest]


def basins_of_table(nodes: Array, values: Array, bounds: Range) -> list[Basin]:
    """The basins of a curve that is known at rising nodes, and rises beyond them. Those far up are left out."""
    padded = np.pad(values, 1, constant_values=np.inf)
    bottoms = np.flatnonzero((values < padded[:-2]) & (values <= padded[2:])).tolist()
    tops = [float(nodes[left + values[left:right].argmax()]) for left, right in pairwise(bottoms)]
    return [
        Basin(lower, float(nodes[bottom]), upper)
        for bottom, (lower, upper) in zip(bottoms, pairwise([bounds[0], *tops, bounds[1]]), strict=True)
        if values[bottom] <= values.min() + FAR_BASIN
    ]


def _barrier(curve: Callable[[float], float], left: float, right: float) -> float:
    """Where the curve is highest between two minima."""
    nodes = np.linspace(left, right, _BARRIER_STEPS + 1).tolist()
    top = max(range(1, _BARRIER_STEPS), key=lambda i: curve(nodes[i]))
    if curve(nodes[top]) > _HIGHEST:
        return float(nodes[top])
    options = {"xatol": 1e-3 * (right - left)}
    around = (nodes[top - 1], nodes[top + 1])
    found = optimize.minimize_scalar(lambda mu: -min(curve(float(mu)), _HIGHEST), bounds=around, options=options)
    return float(found.x)


def level_set(profile: Profile, level: float, guess: float, tolerance: float = 1e-6) -> list[Range]:
    """The pieces of the range in which -2 ln(ratio) is at most `level`. `guess` is about half the width of one."""
    pieces = []
    for basin in basins(profile):
        if profile.t(basin.bottom) <= level:
            end = partial(_end, profile, level, guess, tolerance, basin.bottom)
            pieces.append((end(basin.lower), end(basin.upper)))
    return joined(pieces)


def _end(profile: Profile, level: float, guess: float, tolerance: float, bottom: float, edge: float) -> float:
    """Where the profile reaches the level, on the way from the bottom of a basin to its edge."""
    if edge == bottom or (math.isfinite(edge) and profile.t(edge) <= level):
        return edge
    side = math.copysign(1.0, edge - bottom)
    room = abs(edge - bottom)

    def margin(step: float) -> float:
        try:
            return math.sqrt(level) - math.sqrt(profile.t(bottom + side * step if step < room else edge))
        except ComputationError:
            if step < ENDLESS * guess:
                raise
            return 1.0

    if room < 2 * guess:
        return bottom + side * root_between(margin, 0.0, room, tolerance)
    return bottom + side * falling_root(margin, guess, tolerance, span=1e15)


def joined(pieces: Iterable[Range]) -> list[Range]:
    """The pieces in rising order, with those that touch made one."""
    found: list[Range] = []
    for lower, upper in sorted(pieces):
        if found and lower <= found[-1][1]:
            found[-1] = (found[-1][0], max(upper, found[-1][1]))
        else:
            found.append((lower, upper))
    return found


def piece_around(pieces: Sequence[Range], mu: float) -> Range:
    """The piece that holds mu, or else the nearest."""
    return min(pieces, key=lambda piece: max(piece[0] - mu, mu - piece[1]))
