"""Neyman's construction in a plane: the critical likelihood ratio from toys, at points along the boundaries."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.interpolate import RBFInterpolator

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist.plane import Plane, Thresholds
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.distributions import tie_margin
from hepsearch_root.sampling.toy_loop import CHUNK, Chunk, ToyLoop, ToyResults
from hepsearch_root.sampling.toys import MOST_BY_DEFAULT, ToySettings

SPACING = 0.7
"""In standard deviations: toys are thrown until no point of a boundary is further from them."""

MOST_POINTS = 64
MOST_ROUNDS = 4
"""The toys move the boundaries, which may then need more of them."""

FEWEST_IN_TAIL = 10

SIGNIFICANT = 3.0
"""Toys contradict Wilks's theorem if they differ from it by so many Monte Carlo errors."""


def wilks_roots(levels: Sequence[float]) -> Array:
    """The root of the critical likelihood ratio for two parameters, at each confidence level."""
    return np.sqrt(stats.chi2.ppf(levels, 2))


def by_wilks(levels: Sequence[float]) -> Thresholds:
    return lambda places: np.repeat(wilks_roots(levels)[:, None], len(places), axis=1)


@dataclass(frozen=True)
class _Point:
    """The fit at which toys were thrown, and their critical root at each level."""

    parameters: Array
    roots: Array
    status_counts: Counter[Status]


class Calibration:
    """The critical values on a plane. The nuisance parameters of each point's toys are those of its fit to the data."""

    def __init__(self, plane: Plane, levels: Sequence[float], settings: ToySettings, executor: Executor) -> None:
        self.plane = plane
        self.levels = np.array(levels)
        self.seed = settings.seed
        wanted = (self._spread / wilks_roots(levels) / settings.precision) ** 2
        self.toys = settings.count or min(CHUNK * math.ceil(wanted.max() / CHUNK), MOST_BY_DEFAULT)
        if self.toys * (1 - max(levels)) < FEWEST_IN_TAIL:
            needed = math.ceil(FEWEST_IN_TAIL / (1 - max(levels)))
            raise InputError(f"a region of {100 * max(levels):g}% needs {needed:,} toys, or the asymptotic engine")
        self.points: list[_Point] = []
        self.widest_gap = math.inf
        thresholds = by_wilks(levels)
        for _ in range(MOST_ROUNDS):
            new = self._farthest(plane.boundary_fits(thresholds))
            if not new:
                break
            tasks = list(enumerate(new, start=len(self.points)))
            context = (plane.profile.fitter, self.levels, self.toys, self.seed)
            self.points += executor.map(_thrown_at, context, tasks, "Toys along the boundary")
            thresholds = self.thresholds()
            plane.follow(thresholds)

    @property
    def status_counts(self) -> Counter[Status]:
        return sum((point.status_counts for point in self.points), Counter())

    @property
    def errors(self) -> Array:
        """The Monte Carlo error of a critical root at each level, which is that of the boundary in deviations."""
        return self._spread / math.sqrt(self.toys)

    @property
    def confirms_wilks(self) -> bool:
        """Whether neither any point nor the mean of all differs significantly from the chi-square law."""
        pulls = (np.array([point.roots for point in self.points]) - wilks_roots(self.levels.tolist())) / self.errors
        mean_pulls = pulls.mean(axis=0) * math.sqrt(len(pulls))
        return bool((np.abs(pulls) < SIGNIFICANT).all() and (np.abs(mean_pulls) < SIGNIFICANT).all())

    def thresholds(self) -> Thresholds:
        """The critical roots, interpolated between the points."""
        places = np.array([point.parameters[:2] for point in self.points])
        roots = np.array([point.roots for point in self.points])
        if len(places) < 3:
            return lambda wanted: np.repeat(roots.mean(axis=0)[:, None], len(wanted), axis=1)
        variances, directions = np.linalg.eigh(np.cov((places / self._lengths).T))
        whiten = directions / np.sqrt(variances + 1e-6) / self._lengths[:, None]
        between = RBFInterpolator(places @ whiten, roots, kernel="linear", degree=0)
        return lambda wanted: between(wanted @ whiten).T

    @property
    def _lengths(self) -> Array:
        return np.array([np.ptp(axis) for axis in self.plane.axes])

    @property
    def _spread(self) -> Array:
        """The error of a quantile from one toy. The root's density is r exp(-r^2 / 2), which is r (1 - level) there."""
        return np.sqrt(self.levels / (1 - self.levels)) / wilks_roots(self.levels.tolist())

    def _farthest(self, candidates: Array) -> list[Array]:
        """The fits at which to throw next: each time, the one that is furthest from all so far.

        Distance is that between the expected data. That in the plane counts too, so that mirror images get their own.
        """
        model = self.plane.profile.model
        known = [point.parameters for point in self.points]
        origin = model.means(self.plane.profile.point())
        both = np.vstack([candidates, *known])
        moves = [model.observables.displacement(origin, means) for means in model.means(both)]
        positions = np.hstack([moves, 2 * both[:, :2] / self._lengths])
        gaps = np.full(len(both), np.inf)
        for position in positions[len(candidates) :]:
            gaps = np.minimum(gaps, np.linalg.norm(positions - position, axis=1))
        new: list[Array] = []
        while gaps.max() > SPACING and len(known) + len(new) < MOST_POINTS:
            furthest = int(gaps.argmax())
            new.append(both[furthest])
            gaps = np.minimum(gaps, np.linalg.norm(positions - positions[furthest], axis=1))
        self.widest_gap = float(gaps.max())
        return new


def _thrown_at(context: tuple[Fitter, Array, int, int], task: tuple[int, Array]) -> _Point:
    fitter, levels, toys, seed = context
    number, point = task
    loop = ToyLoop(
        label="toys at a point of the boundary",
        simulate=_fit_chunk,
        context=(fitter, point),
        means=fitter.model.means(point),
        seed=seed,
        stream=number,
    )
    ratios = loop.run(toys)
    critical = np.quantile(ratios.values[:, 0], levels, method="inverted_cdf")
    return _Point(point, np.sqrt(critical + tie_margin(critical, fitter.noise)), ratios.status_counts)


def _fit_chunk(context: tuple[Fitter, Array], chunk: Chunk) -> ToyResults:
    """Each toy's -2 ln lambda at the point that it was thrown from."""
    fitter, point = context
    data = fitter.model.observables.sample(chunk.means, chunk.generator(), chunk.size)
    held = fitter.fit_globally(data, point, {0: point[0], 1: point[1]}, in_lanes=True)
    free = fitter.fit_globally(data, held.points, {}, in_lanes=True)
    ratios = 2 * (held.nll - free.nll).clip(0)
    return ToyResults(ratios[:, None], Counter(map(Status, [*held.status.tolist(), *free.status.tolist()])))
