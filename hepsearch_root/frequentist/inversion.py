"""Inverting a test: finding the values of mu at which a curve crosses its level, with no range given."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise

import numpy as np

from hepsearch_root.fitting.levels import Basin, joined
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
"""Nor does one that gains fewer standard deviations while mu grows fourfold: nuisance parameters absorb the signal."""

SATURATION_FROM = 30.0
"""In standard deviations. A weaker signal can gain little just because it is weak."""

STRIDE_GROWTH = 3.0
"""Each step of the search for a bracket is so many times longer than the last."""

JUMP = 8.0
"""Where a p-value jumps as outcomes change rank, it does so by less than this factor."""

MOST_WIDENING = 3.0
"""The most that the error of a crossing is widened for an uncertain slope. More toys then make the slope known."""

CURVED_GRID = 0.15
"""In standard deviations: the step over which toys are interpolated, if the signal is not linear in mu."""

MOST_PROBES = 1500
"""The search for holes and islands stops after so many values of mu."""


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

    @property
    def mirrored(self) -> "Interval":
        """The same set of -mu."""
        pieces = tuple((0.0 - upper, 0.0 - lower) for lower, upper in reversed(self.pieces))
        return Interval(pieces, self.errors and (self.errors[1], self.errors[0]))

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
    margin: Curve,
    family: Family,
    resolution: Resolution,
    guess: float,
    start: float = 0.0,
    stop: float = math.inf,
    *,
    gain: Callable[[float, float], float] | None = None,
) -> Replicas:
    """Where `margin` falls through 0 between `start` and `stop`. If it never does, the end that it runs into.

    The search strides outward from `guess` until it has a bracket. A smooth curve is then solved by Brent's method. A
    curve from toys is computed only at the nodes of the family's grid, and interpolated between two neighbours.

    `gain(weaker, stronger)` is the number of standard deviations by which the curve can move between two signals. By
    default it is the distance between their ensembles. Where the gain ends, the crossing is at infinity. A curve with a
    gain of its own can be flat beside the noise of toys, and the error of its crossing allows for that.
    """
    origin = start if family.model.nonlinear else 0.0
    bracket = _Bracket(cache(margin), family.scale(), start, stop, gain or family.distance, origin)
    first = min(max(guess, start), bracket.stop) if 0 < guess < math.inf else start + family.scale()
    if resolution.grid is None:
        return _smooth_crossing(bracket, first, resolution)
    found = _crossing_on_grid(bracket, first, family, resolution.grid)
    return bracket.widened(found) if gain and math.isfinite(found[0]) else found


class _Bracket:
    """What is known of a falling curve: it is positive at `low`, and not at `high`. An end not yet found is infinite.

    `scale` is about one standard deviation of mu. The signal grows from `origin` on.
    """

    def __init__(
        self,
        margin: Curve,
        scale: float,
        start: float,
        stop: float,
        gain: Callable[[float, float], float],
        origin: float,
    ) -> None:
        self.margin = margin
        self.scale = scale
        self.start = start
        self.stop = min(stop, start + FARTHEST * scale)
        self.low = -math.inf
        self.high = math.inf
        self._gain = gain
        self._origin = origin
        self._out_of_reach = math.inf
        self._stride = 0.5 / STRIDE_GROWTH

    @property
    def is_closed(self) -> bool:
        return -math.inf < self.low and self.high < math.inf

    def probe(self, points: Sequence[float], width: float) -> None:
        """Compute the curve at rising values of mu, until it has crossed. `width` is the length of a short step."""
        for mu in points:
            try:
                crossed = not self.margin(mu)[0] > 0
            except OutOfReachError:
                may_have_overshot = self.high == math.inf and max(width, 0.1 * mu) < mu - self.low < math.inf
                if not may_have_overshot:
                    raise
                self._out_of_reach = mu
                return
            if crossed:
                self.high = mu
                return
            self.low = mu

    def end_reached(self) -> float | None:
        """The end of the range that the curve has run into without crossing, if it has."""
        if self.high <= self.start:
            return self.start
        if self.low >= self.stop:
            return self.stop if self.stop < FARTHEST * self.scale else math.inf
        grown = self.low - self._origin
        far_out = self.high == math.inf and grown > SATURATION_FROM * self.scale
        if far_out and self._gain(self._origin + grown / 4, self.low) < SATURATED:
            return math.inf
        return None

    def stride(self, width: float) -> float:
        """The next value of mu to try, toward the end of the bracket that is missing."""
        self._stride *= STRIDE_GROWTH
        step = self._stride * width
        if self.high < math.inf:
            room = self.high - self.start
            lowest = self.start + room / 8 if room > 1e-6 * width else self.start
            return max(self.high - step, lowest)
        mu = min(self.low + step, 4 * self.low + self.scale, self.stop)
        if mu < self._out_of_reach:
            return mu
        if self._out_of_reach > 1.1 * self.low:
            return (self.low + self._out_of_reach) / 2
        return self._out_of_reach  # no room is left before it, so the next probe raises the engine's error

    def interpolate(self) -> Replicas:
        """For each replica, where the straight line between the two ends is 0. It may lie up to a width outside."""
        above, below = np.broadcast_arrays(self.margin(self.low).clip(-20, 20), self.margin(self.high).clip(-20, 20))
        share = np.divide(above, above - below, out=np.full(len(above), 0.5), where=above > below)
        return self.low + (self.high - self.low) * share.clip(-1, 2)

    def widened(self, found: Replicas) -> Replicas:
        """The crossing with an error that allows for the uncertain slope of the line (Fieller's, at two errors).

        Where a curve is flat beside its noise, it is most often seen to cross in a cell where noise has made it steep.
        """
        if not self.is_closed:
            return found
        fall = self.margin(self.low).clip(-20, 20) - self.margin(self.high).clip(-20, 20)
        noise = replicas.error(fall) or 0.0
        factor = 1 / max(1 / MOST_WIDENING, 1 - (2 * noise / fall[0]) ** 2)
        return found[0] + factor * (found - found[0])


def _smooth_crossing(bracket: _Bracket, mu: float, resolution: Resolution) -> Replicas:
    def margin(x: float) -> float:
        value = bracket.margin(x)[0]
        return 0.0 if abs(value) < resolution.noise else value

    width = 0.3 * max(bracket.scale, 0.1 * mu)
    while True:
        bracket.probe([mu], width)
        if (end := bracket.end_reached()) is not None:
            return np.array([end])
        if bracket.is_closed:
            return np.array([root_between(margin, bracket.low, bracket.high, resolution.tolerance)])
        mu = bracket.stride(width)


def _crossing_on_grid(bracket: _Bracket, mu: float, family: Family, step: float) -> Replicas:
    """Probe the cell that holds each guess, until the bracket is one cell."""
    while True:
        lower, upper = family.cell(mu, step, relative=0.25)
        width = upper - lower
        nodes = (max(lower, bracket.start, bracket.low), min(upper, bracket.stop, bracket.high))
        if nodes == (bracket.low, bracket.high):
            return bracket.interpolate()
        bracket.probe(nodes, width)
        if (end := bracket.end_reached()) is not None:
            return np.array([end])
        if bracket.is_closed:
            inset = 0.05 * (bracket.high - bracket.low)
            mu = min(max(bracket.interpolate()[0], bracket.low + inset), bracket.high - inset)
        else:
            mu = bracket.stride(width)


def last_crossing(
    margin: Curve,
    family: Family,
    resolution: Resolution,
    guess: float,
    basins: Sequence[Basin],
    *,
    gain: Callable[[float, float], float] | None = None,
) -> Replicas:
    """The mu >= 0 above which `margin` stays below 0. It can come back above 0 only in one of the `basins`.

    It is infinite if the margin is above 0 at the end of the range.
    """
    margin = cache(margin)
    start = next((basin.bottom for basin in reversed(basins[1:]) if margin(basin.bottom)[0] > 0), 0.0)
    stop = family.model.positive_range[1]
    found = crossing(
        margin, family, resolution, guess if guess > start else start + family.scale(), start, stop, gain=gain
    )
    return found if found[0] < stop else np.array([math.inf])


def accepted_around(
    log_p: Curve, alpha: float, family: Family, resolution: Resolution, centre: float, start: float = 0.0
) -> Interval:
    """The values of mu >= 0 whose p-value is above alpha, given one of them. `start` stands for 0."""
    found = _accepted_in(excluding_impossible(log_p), alpha, family, resolution, Basin(start, centre, math.inf))
    return replace(found, pieces=tuple((0.0 if lower <= start else lower, upper) for lower, upper in found.pieces))


def accepted_in_basins(
    log_p: Curve, alpha: float, family: Family, resolution: Resolution, basins: Sequence[Basin]
) -> Interval:
    """The values of mu, of either sign, whose p-value is above alpha. In each basin it falls away from the bottom."""
    log_p = excluding_impossible(log_p)
    if resolution.grid is not None and family.model.nonlinear:
        resolution = replace(resolution, fine_grid=CURVED_GRID)
    least = math.log(alpha if resolution.detail is None else alpha / JUMP)
    parts = []
    for lower, bottom, upper in basins:
        if upper > 0 and log_p(max(bottom, 0.0))[0] > least:
            positive = Basin(max(lower, 0.0), max(bottom, 0.0), upper)
            parts.append(_accepted_in(log_p, alpha, family, resolution, positive))
        if lower < 0 and log_p(min(bottom, 0.0))[0] > least:
            mirrored = Basin(max(0.0, -upper), max(0.0, -bottom), -lower)
            parts.append(
                _accepted_in(lambda mu: log_p(0.0 - mu), alpha, family.mirrored, resolution, mirrored).mirrored
            )
    parts = sorted(filter(None, parts), key=lambda part: part.pieces)
    errors = None
    if any(part.errors for part in parts):
        errors = ((parts[0].errors or (0.0, 0.0))[0], (parts[-1].errors or (0.0, 0.0))[1])
    return Interval(tuple(joined(piece for part in parts for piece in part.pieces)), errors)


def _accepted_in(log_p: Curve, alpha: float, family: Family, resolution: Resolution, basin: Basin) -> Interval:
    """The accepted values in one basin at mu >= 0."""
    start, centre, stop = basin
    scale = family.scale()
    if resolution.detail is not None:
        lowest, highest = (_far_outside(log_p, alpha, family, basin, side) for side in (-1, 1))
        return accepted_between(log_p, alpha, family, resolution, lowest, highest, through=centre)

    def margin(mu: float) -> Replicas:
        return log_p(mu) - math.log(alpha)

    def end(curve: Curve, guess: float, lowest: float, highest: float) -> Replicas:
        if lowest == highest:
            return np.array([lowest])
        found = crossing(curve, family, resolution, guess, lowest, highest)
        if resolution.fine_grid is None or not lowest < found[0] < highest:
            return found
        return crossing(curve, family, replace(resolution, grid=resolution.fine_grid), found[0], lowest, highest)

    upper = end(margin, centre + scale, centre, stop)
    lower = end(lambda mu: -margin(mu), max(centre - scale, (start + centre) / 2), start, centre)
    errors = None if len(lower) == len(upper) == 1 else (replicas.error(lower) or 0.0, replicas.error(upper) or 0.0)
    return Interval(((float(lower[0]), float(upper[0])),), errors)


def _far_outside(log_p: Curve, alpha: float, family: Family, basin: Basin, side: int) -> float:
    """A value of mu beyond which the p-value is too small to jump back above alpha, or the edge of the basin."""
    mu = basin.bottom
    edge = basin.lower if side < 0 else min(basin.upper, FARTHEST * family.scale())
    while side * (edge - mu) > 0:
        mu = max(edge, family.cell(mu * (1 - 1e-12), 1.0)[0]) if side < 0 else min(edge, family.cell(mu, 1.0)[1])
        if log_p(mu)[0] < math.log(alpha / JUMP):
            break
    return mu


def accepted_between(
    log_p: Curve,
    alpha: float,
    family: Family,
    resolution: Resolution,
    lowest: float,
    highest: float,
    through: float = 0.0,
) -> Interval:
    """Every piece of the accepted set in a range, for a p-value that jumps as outcomes change rank.

    Between jumps, the angle 2 arcsin(sqrt(p)) moves no faster than the ensemble does, in standard deviations. A cell is
    halved while that leaves room for a crossing, down to the engine's `detail`. `through` is a value that is
    likely to be accepted, which is tried if the ensembles follow a curve.
    """

    @cache
    def margin(mu: float) -> float:
        return 2 * (math.asin(math.exp(log_p(mu)[0] / 2)) - math.asin(math.sqrt(alpha)))

    nodes = [lowest]
    while nodes[-1] < highest:
        nodes.append(min(family.cell(nodes[-1], 0.3)[1], highest))
    if family.model.nonlinear and lowest < through < highest:
        nodes = sorted({*nodes, through})
    cells = [(-min(family.distance(*cell), 1.0), *cell) for cell in pairwise(nodes)]
    heapq.heapify(cells)
    while cells and len(nodes) < MOST_PROBES:
        negative_size, lower, upper = heapq.heappop(cells)
        ends = (margin(lower), margin(upper))
        size = -negative_size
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
