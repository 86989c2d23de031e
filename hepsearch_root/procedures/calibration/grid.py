"""The values of mu along which a curve is given."""

import math
from collections.abc import Iterable
from numbers import Real

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.fitting.levels import level_set
from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.sampling.ensembles import Family
from hepsearch_root.sampling.experiment import Experiment

MOST_POINTS = 2000
FARTHEST = 1e4
"""In standard deviations."""

Points = float | Iterable[float] | None


def numbers(name: str, given: Points) -> list[float] | None:
    """One number or several, each finite, in order and without repeats."""
    if given is None:
        return None
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for value in values:
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"{name} must be finite numbers, not {value!r}")
    if not 0 < len(values) <= MOST_POINTS:
        raise InputError(f"give from 1 to {MOST_POINTS:,} values of {name}, not {len(values):,}")
    return sorted({float(value) for value in values})


def reach(family: Family, distance: float, start: float = 0.0) -> float:
    """The mu whose data lie so many standard deviations above those of `start`, or the last that the model allows."""
    scale = family.scale()
    step = falling_root(lambda step: distance - family.distance(start, start + step), scale, 1e-3, FARTHEST)
    return start + 0.99 * min(step, FARTHEST * scale)


def check_possible(family: Family, mus: list[float] | None) -> None:
    """Refuse a user's value that the model does not allow."""
    lower, upper = family.model.bounds()
    for mu in mus or ():
        if not lower <= mu <= upper:
            raise InputError(f"mu = {mu:g} is outside the range [{lower:g}, {upper:g}] of '{family.model.names[0]}'")
        try:
            family.at(mu)
        except NegativeMeanError as stop:
            raise InputError(f"mu = {mu:g} is impossible: {stop}") from stop


def grid(family: Family, top: float, points: int) -> list[float]:
    """About so many round values from 0 to `top`, without those at which the model predicts a negative count."""
    step = _round_step(top, points)
    values = [float(f"{value:.12g}") for value in np.arange(0, top + step, step)]
    return [mu for mu in values if family.distance(0.0, mu) < math.inf]


def signed_grid(experiment: Experiment, family: Family, distance: float, points: int) -> list[float]:
    """The same on both sides of 0, as far as the range of mu has values within so many standard deviations of it."""
    lower, upper = experiment.model.bounds()
    if experiment.is_linear:
        ends = [reach(family.mirrored, distance) if lower < 0 else 0.0, reach(family, distance)]
    else:
        pieces = level_set(experiment.asimov, distance**2, experiment.scale, 1e-2)
        ends = [min(abs(end), FARTHEST * experiment.scale) for end in (pieces[0][0], pieces[-1][1])]
    ends = [min(ends[0], -lower), min(ends[1], upper)]
    if not ends[0] > 0:
        return [mu for mu in grid(family, ends[1], points) if mu <= upper]
    step = _round_step(sum(ends), points)
    values = [float(f"{step * k:.12g}") for k in range(-int(ends[0] / step), int(ends[1] / step) + 1)]
    return [mu for mu in values if family.distance(mu, mu) == 0]


def _round_step(length: float, points: int) -> float:
    unit = 10.0 ** math.floor(math.log10(length / points))
    return next(unit * factor for factor in (1, 2, 2.5, 5, 10) if length / (unit * factor) <= 1.4 * points)
