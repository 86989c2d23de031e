"""Moving one nuisance parameter, in steps that are measured in standard deviations of the data."""

import math
from functools import cached_property

import numpy as np

from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.roots import falling_root, root_between
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment

_NEAR_BOUND = 0.03
"""In standard deviations: how near a line comes to a bound of 0, where all counts may vanish."""

_RATIO = 1.4
"""Near 0, a tail goes as a power of the parameter, so neighbouring nodes differ by at most this factor."""


class Line:
    """The points that differ from the fit at `mu` in the parameter at `index` alone."""

    def __init__(self, experiment: Experiment, mu: float, index: int) -> None:
        self.model = experiment.model
        self.mu = mu
        self.index = index
        self.origin = experiment.observed.point(mu)
        self.start = float(self.origin[index])
        self.is_rate = bool(self.model.lower[index] >= 0)

    def point(self, value: float) -> Array:
        point = self.origin.copy()
        point[self.index] = value
        return point

    def ensemble(self, value: float) -> Ensemble:
        return Ensemble(self.mu, self.model.means(self.point(value)))

    def distance(self, value: float, other: float) -> float:
        try:
            return self.model.observables.distance(*self.model.means(np.array([self.point(value), self.point(other)])))
        except NegativeMeanError:
            return math.inf

    def coordinate(self, values: Array) -> Array:
        """The variable in which tails are interpolated."""
        return np.log(values) if self.is_rate else values

    @cached_property
    def lowest(self) -> float:
        lower = float(self.model.lower[self.index])
        return self._step(0.0, _NEAR_BOUND) if lower == 0 else lower

    def walk(self, distance: float, start: float | None = None) -> float:
        """The value this many standard deviations above or below `start`, or the last possible one on the way."""
        value = self._step(self.start if start is None else start, distance)
        return min(max(value, self.lowest), float(self.model.upper[self.index]))

    def even(self, lower: float, upper: float, step: float, most: int) -> tuple[Array, bool]:
        """Nodes from end to end, and whether `most` of them were enough to be `step` standard deviations apart."""
        count = math.ceil(self.distance(lower, upper) / step) + 1
        stride = self.distance(lower, upper) / max(min(count, most) - 1, 1)
        inner = [self.walk(i * stride, lower) for i in range(1, min(count, most) - 1)]
        return np.unique([lower, *inner, upper]), count <= most

    def graded(self, lower: float, upper: float, step: float) -> Array:
        """Nodes from end to end, which crowd toward 0."""
        nodes = [lower]
        while nodes[-1] < upper:
            stride = self._step(nodes[-1], step)
            nodes.append(min(stride, _RATIO * nodes[-1] if self.is_rate else math.inf))
            if nodes[-1] - nodes[-2] <= 1e-3 * (upper - nodes[-2]) and not self.is_rate:
                break
        return np.array([*nodes[:-1], min(nodes[-1], float(self.model.upper[self.index]))])

    def _step(self, start: float, distance: float) -> float:
        side = math.copysign(1, distance)
        size = abs(distance)
        room = float(self.model.upper[self.index] - start if side > 0 else start - self.model.lower[self.index])

        def shortfall(length: float) -> float:
            return size - self.distance(start, start + side * min(length, room))

        if room < math.inf:
            length = room if shortfall(room) >= 0 else root_between(shortfall, 0.0, room, 1e-6)
        else:
            length = min(falling_root(shortfall, max(0.1 * abs(start), 0.01), 1e-6, 1e12), 1e3 * (1 + abs(start)))
        return start + side * length * (1 if shortfall(length) > -math.inf else 1 - 1e-4)
