"""Inverting a test: finding the values of mu at which a curve crosses its level, with no range given."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np

from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.numerics import replicas
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.numerics.roots import root_between
from hepsearch_root.sampling.engine import Resolution
from hepsearch_root.sampling.ensembles import Family
from hepsearch_root.sampling.experiment import OutOfReachError

Curve = Callable[[float], Replicas]

FARTHEST = 1e7
"""A curve that has not crossed within so many standard deviations never does."""

SATURATED = 0.05
"""Nor does one whose ensemble moves less than this while mu grows fourfold: nuisance parameters absorb the signal."""

MOST_PROBES = 1500


@dataclass(frozen=True, repr=False)
class Interval:
    """A set of values of mu. It unpacks as the two ends of its hull, and is false if empty.

    Its JSON form is `[lower, upper]`, or null. `errors` are the Monte Carlo errors of the two ends.
    """

    pieces: tuple[tuple[float, float], ...]
    errors: tuple[float, float] | None = field(default=None, compare=False)

    @property
    def lower(self) -> float:
        return self.pieces[0][0]

    @property
    def upper(self) -> float:
        return self.pieces[-1][1]

    def __iter__(self) -> Iterator[float]:
        return iter((self.lower, self.upper) if self.pieces else ())

    def __getitem__(self, index: int) -> float:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 2 if self.pieces else 0

    def __contains__(self, mu: float) -> bool:
        return any(lower <= mu <= upper for lower, upper in self.pieces)

    def __repr__(self) -> str:
        return " and ".join(f"[{lower:.4g}, {upper:.4g}]" for lower, upper in self.pieces) or "empty"

    def json_value(self) -> list[float] | None:
        return list(self) or None


def excluding_impossible(log_p: Curve) -> Curve:
    """A cached log p-value, for which a signal that would make a prediction negative has p = 0."""

    @cache
    def guarded(mu: float) -> Replicas:
        try:
            return log_p(mu)
        except NegativeMeanError:
            return np.array([-np.inf])

    return guarded


def crossing(
    margin: Curve, family: Family, resolution: Resolution, guess: float, start: float = 0.0, stop: float = math.inf
) -> Replicas:
    """Where `margin` falls through 0 between `start` and `stop`. If it never does, the end that it runs into."""
    margin, stop = cache(margin), min(stop, start + FARTHEST * family.scale())
    guess = min(max(guess, start), stop) if guess > 0 and guess < math.inf else start + family.scale()
    low, high, mu, width, stride = -math.inf, math.inf, guess, 0.0, 0.5
    out_of_reach = math.inf

    while True:
        if resolution.grid is None:
            ends: tuple[float, ...] = (mu,)
            width = width or 0.3 * max(family.scale(), 0.1 * mu)
        else:
            lower, upper = family.cell(mu, resolution.grid, relative=0.25)
            ends, width = (max(lower, start, low), min(upper, stop, high)), upper - lower
            if ends == (low, high):
                return _interpolate(margin, low, high)
        try:
            for end in ends:
                if not margin(end)[0] > 0:
                    high = end
                    break
                low = end
        except OutOfReachError:  # a long stride may have passed the crossing
            if not (high == math.inf and max(width, 0.1 * end) < end - low < math.inf):
                raise
            out_of_reach = end
        if high <= start or low >= stop:
            return np.array([start if high <= start else stop if stop < FARTHEST * family.scale() else math.inf])
        if high == math.inf and low > 30 * family.scale() and family.distance(low / 4, low) < SATURATED:
            return np.array([math.inf])
        if high == math.inf:
            mu = min(low + stride * width, 4 * low + family.scale(), stop)
            if mu >= out_of_reach:
                mu = (low + out_of_reach) / 2 if out_of_reach > 1.1 * low else out_of_reach
        elif low == -math.inf:
            mu = max(high - stride * width, start + (high - start) / 8 if high - start > 1e-6 * width else start)
        elif resolution.grid is None:
            return np.array([root_between(lambda x: margin(x)[0], low, high, resolution.tolerance)])
        else:
            mu = min(max(_interpolate(margin, low, high)[0], low + 0.05 * (high - low)), high - 0.05 * (high - low))
        stride *= 3


def _interpolate(margin: Curve, low: float, high: float) -> Replicas:
    above, below = np.broadcast_arrays(margin(low).clip(-20, 20), margin(high).clip(-20, 20))
    share = np.divide(above, above - below, out=np.full(len(above), 0.5), where=above > below)
    return low + (high - low) * share.clip(-1, 2)


def accepted_around(
    log_p: Curve, alpha: float, family: Family, resolution: Resolution, centre: float, start: float = 0.0
) -> Interval:
    """The values of mu whose p-value is above alpha, given one of them. `start` stands for 0."""
    log_p, scale = excluding_impossible(log_p), family.scale()
    if resolution.detail is not None:
        lowest, highest = (_far_outside(log_p, alpha, family, centre, start, side) for side in (-1, 1))
        found = accepted_between(log_p, alpha, family, resolution, lowest, highest)
        return Interval(tuple((0.0 if lower == start else lower, upper) for lower, upper in found.pieces))

    def margin(mu: float) -> Replicas:
        return log_p(mu) - math.log(alpha)

    upper = crossing(margin, family, resolution, centre + scale, start=centre)
    lower = np.zeros(1)
    if centre > start:
        lower = crossing(lambda mu: -margin(mu), family, resolution, max(centre - scale, centre / 2), start, centre)
    errors = None if len(upper) == 1 else (replicas.error(lower) or 0.0, replicas.error(upper) or 0.0)
    return Interval(((0.0 if lower[0] <= start else float(lower[0]), float(upper[0])),), errors)


def _far_outside(log_p: Curve, alpha: float, family: Family, centre: float, start: float, side: int) -> float:
    """A value of mu beyond which the p-value is too small to jump back above alpha."""
    mu = centre
    while start < mu < FARTHEST * family.scale() or (side > 0 and mu <= start):
        mu = max(start, family.cell(mu * (1 - 1e-12), 1.0)[0]) if side < 0 else family.cell(mu, 1.0)[1]
        if log_p(mu)[0] < math.log(alpha / 8):
            break
    return mu


def accepted_between(
    log_p: Curve, alpha: float, family: Family, resolution: Resolution, lowest: float, highest: float
) -> Interval:
    """Every piece of the accepted set in a range, for a p-value that jumps as outcomes change rank.

    Between jumps, the angle 2 arcsin(sqrt(p)) moves no faster than the ensemble does, in standard deviations. A cell is
    halved while that leaves room for a crossing, down to the engine's `detail`.
    """

    @cache
    def margin(mu: float) -> float:
        return 2 * (math.asin(math.exp(log_p(mu)[0] / 2)) - math.asin(math.sqrt(alpha)))

    nodes = [lowest]
    while nodes[-1] < highest:
        nodes.append(min(family.cell(nodes[-1], 0.3)[1], highest))
    cells = [(-min(family.distance(*cell), 1.0), *cell) for cell in pairwise(nodes)]
    heapq.heapify(cells)
    while cells and len(nodes) < MOST_PROBES:
        negative_size, lower, upper = heapq.heappop(cells)
        ends, size = (margin(lower), margin(upper)), -negative_size
        if size > (resolution.detail or 1.0) and min(ends) - size <= 0 <= max(ends) + size:
            nodes.append(middle := (lower + upper) / 2)
            heapq.heappush(cells, (-size / 2, lower, middle))
            heapq.heappush(cells, (-size / 2, middle, upper))

    edges = [lowest] if margin(lowest) > 0 else []
    for lower, upper in pairwise(sorted(nodes)):
        if (margin(lower) > 0) != (margin(upper) > 0):
            edges.append(root_between(lambda mu: margin(mu) or -1e-300, lower, upper, resolution.tolerance))
    edges += [highest] * (len(edges) % 2)
    return Interval(tuple(zip(edges[::2], edges[1::2], strict=True)))
