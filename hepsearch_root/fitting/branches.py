"""Where to start fits so that one starts in the basin of every minimum.

As a parameter runs through its range, the expected counts trace a curve, and the likelihood has a minimum wherever that
curve passes the data. It can pass them again only after some bin's count has turned back. So each *branch*, between two
such turning points, gets a start.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from hepsearch_root.model.model import Model
from hepsearch_root.numerics.arrays import Array

_OCTAVES = 2.0 ** np.arange(-40, 41)
"""The steps among which that of one standard deviation is looked for."""

_LADDER = 2.0 ** (np.arange(-24, 57) / 4)
"""The curve is looked at from 1/64 to 16,000 times the step that moves the counts by one standard deviation."""

_EVEN_STEPS = 129
"""And at so many even steps, in a range with two ends."""

LEAST_TURN = 0.02
"""In standard deviations. A count that turns back by less is taken not to."""

MOST_BRANCHES = 12
MOST_COMBINATIONS = 24
"""The starts for one parameter, and those in which several parameters are on other branches at once."""

_THOROUGH_STEPS = 4.0 ** np.arange(-1, 5)
"""In standard deviations to each side of 0: the further starts of a thorough search."""


@dataclass(frozen=True)
class Branches:
    """Along one parameter: the values at which counts turn back, and starts between them.

    `more_starts` serve a thorough search, which also finds the minima of a curve that bends without turning back.
    """

    turns: tuple[float, ...]
    starts: tuple[float, ...]
    more_starts: tuple[float, ...]

    @staticmethod
    def along(model: Model, index: int) -> "Branches":
        """With the other parameters at their starting values."""
        lower = model.lower[index]
        upper = model.upper[index]
        origin = min(max(0.0, lower), upper)
        unit = _one_deviation(model, index, origin)
        values = origin + unit * np.concatenate([-_LADDER, [0.0], _LADDER])
        if math.isfinite(upper - lower):
            values = np.append(values, np.linspace(lower, upper, _EVEN_STEPS))
        values = np.unique(values.clip(lower, upper))
        counts = _counts(model, index, values)
        defined = np.isfinite(counts).all(axis=1)
        values = values[defined]
        counts = counts[defined]
        turns = values[_turning_rows(counts)]
        possible = values[(counts >= 0).all(axis=1)]
        ladder = origin + unit * np.concatenate([_THOROUGH_STEPS, -_THOROUGH_STEPS])
        if math.isfinite(upper - lower):
            ladder = np.append(ladder, np.linspace(lower, upper, MOST_BRANCHES))
        starts = _nearest(possible, _between(turns, unit, lower, upper))
        return Branches(tuple(turns.tolist()), starts, _nearest(possible, np.append(ladder, turns[:MOST_BRANCHES])))


def other_starts(branches: dict[int, Branches], thorough: bool) -> list[dict[int, float]]:
    """Each start, as the values of those parameters that differ from the usual start."""
    choices = {index: each.starts + (each.more_starts if thorough else ()) for index, each in branches.items()}
    found = [{index: value} for index, values in choices.items() for value in dict.fromkeys(values)]
    turning = {index: each.starts for index, each in branches.items() if each.starts}
    if len(turning) < 2:
        return found
    most = MOST_COMBINATIONS * (4 if thorough else 1)
    if math.prod(map(len, turning.values())) <= most:
        return found + [dict(zip(turning, values, strict=True)) for values in itertools.product(*turning.values())]
    rng = np.random.default_rng(0)
    return found + [{index: float(rng.choice(values)) for index, values in turning.items()} for _ in range(most)]


def _counts(model: Model, index: int, values: Array) -> Array:
    points = np.tile(model.start, (len(values), 1))
    points[:, index] = values
    return model.expected(points)[:, model.bin_used]


def _one_deviation(model: Model, index: int, origin: float) -> float:
    """About the smallest step from the origin that moves the counts by one standard deviation; 1 if none does."""
    (there,) = _counts(model, index, np.array([origin]))
    moved = np.zeros(len(_OCTAVES), dtype=np.bool_)
    with np.errstate(all="ignore"):
        for side in 1, -1:
            changes = _counts(model, index, origin + side * _OCTAVES) - there
            moved |= (changes**2 / (1 + np.abs(there))).sum(axis=1) >= 1
    return float(_OCTAVES[moved][0]) if moved.any() else 1.0


def _turning_rows(counts: Array) -> list[int]:
    """The rows at which some column has a peak or a trough that stands out on both sides."""
    if len(counts) < 3:
        return []
    found = np.zeros(len(counts), dtype=np.bool_)
    least = LEAST_TURN * np.sqrt(1 + np.abs(counts))
    for heights in counts, -counts:
        lowest_before = np.minimum.accumulate(heights)
        lowest_after = np.minimum.accumulate(heights[::-1])[::-1]
        stands_out = heights - np.maximum(lowest_before, lowest_after) > least
        is_peak = (heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])
        found[1:-1] |= (is_peak & stands_out[1:-1]).any(axis=1)
    return np.flatnonzero(found).tolist()


def _between(turns: Array, unit: float, lower: float, upper: float) -> Array:
    """A value on each branch. The two outer ones lie well beyond the turns, from where a fit comes down the slope."""
    if not len(turns):
        return turns
    if len(turns) >= MOST_BRANCHES:
        turns = turns[np.linspace(0, len(turns) - 1, MOST_BRANCHES - 1).round().astype(int)]
    reach = max(np.abs(turns).max(), 2 * unit)
    first = max(turns[0] - reach, (lower + turns[0]) / 2)
    last = min(turns[-1] + reach, (upper + turns[-1]) / 2)
    return np.concatenate([[first], (turns[1:] + turns[:-1]) / 2, [last]])


def _nearest(allowed: Array, wanted: Array) -> tuple[float, ...]:
    if not len(allowed) or not len(wanted):
        return ()
    return tuple(np.unique(allowed[np.abs(allowed - wanted[:, None]).argmin(axis=1)]).tolist())
