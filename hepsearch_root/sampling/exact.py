"""The exact engine: sums over every outcome that matters, and quadrature over a Gaussian measurement."""

import math
from collections import Counter
from functools import cached_property, reduce

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.tails import log_sum, poisson_window
from hepsearch_root.sampling.distributions import Distribution, Weighted, at_least
from hepsearch_root.sampling.engine import Engine, Resolution, finite_tail_z
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment, OutOfReachError
from hepsearch_root.sampling.statistics import Statistic

MAX_OUTCOMES = 3_000_000
"""A sum over more outcomes is refused."""

MOST_WIDENED = 400_000
"""A sum given no discovery follows its weight outward up to so many outcomes. Beyond, it is out of reach."""

SPARE = 0.2
"""A list of outcomes that has to grow takes this share more than is needed, so that it need not grow again soon."""

NEGLIGIBLE = 22.0
"""Outcomes that are e^22 times less probable than any tail that is asked about are left out."""

NODES_PER_SIGMA = 16
"""The midpoint rule over a Gaussian measurement. The observed value is on the edge between two cells."""


class _Box:
    """All outcomes between two corners, `ends[0]` and `ends[1]`. A column whose ends are equal does not vary."""

    def __init__(self, experiment: Experiment, ends: Array, steps: Array) -> None:
        self.ends = ends
        self.observables = experiment.model.observables
        self.varying = np.flatnonzero(ends[1] > ends[0])
        self.axes = [np.arange(ends[0, c], ends[1, c] + steps[c] / 2, steps[c]) for c in self.varying]
        values = np.tile(ends[0], (math.prod(map(len, self.axes)), 1))
        for column, grid in zip(self.varying, np.meshgrid(*self.axes, indexing="ij"), strict=True):
            values[:, column] = grid.ravel()
        data = Data(values, experiment.model.bins)
        self.fits = Fits(experiment.fitter, data, experiment.observed.point, experiment.executor, capacity=16)

    def log_probabilities(self, ensemble: Ensemble, observed: Array) -> tuple[Array, float]:
        """ln P of every outcome, and of the observation, up to one constant that they share."""
        logs = np.full(len(self.fits.data) + 1, -np.inf)
        laws = [self.observables.of([column]) for column in self.varying]
        for means, weight in zip(ensemble.means, ensemble.probabilities, strict=True):
            if weight > 0:
                parts = [
                    law.log_density(np.append(axis, observed[column]), means[column])
                    for law, axis, column in zip(laws, self.axes, self.varying, strict=True)
                ]
                grid = reduce(np.add.outer, [part[:-1] for part in parts], np.zeros(1)).ravel()
                here = np.append(grid, sum(part[-1] for part in parts)) + math.log(weight)
                logs = here if len(ensemble.means) == 1 else np.logaddexp(logs, here)
        return logs[:-1], float(logs[-1])

    def widened(self, log_weights: Array, floor: float) -> Array | None:
        """Larger ends, if the weight on a face of the box shows that more lies beyond it."""
        grid = log_weights.reshape([len(axis) for axis in self.axes])
        ends = self.ends.copy()
        for axis, column in enumerate(self.varying):
            margin = (ends[1, column] - ends[0, column]) / 2
            if grid.take(-1, axis).max() > floor:
                ends[1, column] += margin
            if grid.take(0, axis).max() > floor:
                ends[0, column] -= margin
        ends[0, self.observables.poisson] = ends[0, self.observables.poisson].clip(0)
        return None if (ends == self.ends).all() else ends


class ExactEngine(Engine):
    """Lists the outcomes of a model with few observables, and weighs each by its probability."""

    name = "exact"
    is_exact = True

    def __init__(self, experiment: Experiment, nodes_per_sigma: int = NODES_PER_SIGMA) -> None:
        super().__init__(experiment)
        model = experiment.model
        self.nodes_per_sigma = nodes_per_sigma
        narrowest = np.minimum(model.observables.sigma, model.observables.above)
        self._steps = np.where(model.observables.poisson, 1.0, narrowest / nodes_per_sigma)
        self._observed = experiment.observed.data.values[0]
        self._idle = np.concatenate([np.zeros(model.bins, dtype=np.bool_), model.fixed[model.constrained]])
        self._boxes: dict[bytes | None, _Box] = {}
        self._retired: Counter[Status] = Counter()
        self._is_one_count = int((~self._idle).sum()) == 1

    @property
    def uses_quadrature(self) -> bool:
        return bool((~self._idle & ~self.experiment.model.observables.poisson).any())

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.uses_quadrature:
            return ()
        return (f"Gaussian measurements are summed in steps of 1/{self.nodes_per_sigma} sigma: p is good to about 2%.",)

    @property
    def resolution(self) -> Resolution:
        if self._is_one_count:
            return Resolution(1e-10, detail=3e-4, table=0.04)
        return Resolution(1e-3, table=0.6) if self.uses_quadrature else Resolution(1e-5, detail=0.03, table=0.4)

    @property
    def status_counts(self) -> Counter[Status]:
        return sum((box.fits.status_counts for box in self._boxes.values()), self._retired)

    def outcomes(self, ensemble: Ensemble, tail_z: float) -> float:
        """How many outcomes a sum over this ensemble lists."""
        return self._count(self._ends(ensemble, finite_tail_z(tail_z)))

    def distribution(
        self, statistic: Statistic, ensemble: Ensemble, *, beside: Ensemble | None = None, tail_z: float = 0.0
    ) -> Distribution:
        tail_z = finite_tail_z(tail_z)
        condition = ensemble.condition
        undiscovered = condition is not None and not condition.rejected
        # Without a discovery, what counts is near the threshold, however far above it the ensemble lies.
        ends = self._ends(ensemble, max(tail_z, condition.z if condition else 0.0), bulk=not undiscovered)
        while True:
            box = self._box(ensemble, ends)
            logs, floor = self._log_weights(box, ensemble, tail_z)
            wider = box.widened(logs, floor + NEGLIGIBLE / 2) if undiscovered else None
            if wider is None:
                break
            if self._count(wider) > max(MOST_WIDENED, len(box.fits.data)):
                raise OutOfReachError(f"the sum at mu = {ensemble.mu:.4g} needs too many outcomes")
            ends = wider
        rows = np.flatnonzero(logs > floor)
        if not len(rows):
            raise OutOfReachError(f"at mu = {ensemble.mu:.4g}, no outcome meets the condition")
        values = statistic.values(box.fits, rows)
        return Weighted(values, logs[None, rows], self.observe(statistic), self.experiment.fitter.noise)

    def list_warnings(self) -> list[str]:
        if self._is_one_count and self._observed[0] % 1 and not self.experiment.blinded:
            return ["The observed count is not a whole number, so its tails are those of the next whole ones."]
        return []

    def _log_weights(self, box: _Box, ensemble: Ensemble, tail_z: float) -> tuple[Array, float]:
        """ln P of each outcome, or -inf if it fails the condition; and the floor below which an outcome is negligible.

        The smallest probabilities that matter are the observation's, and a tail of `tail_z` standard deviations.
        """
        logs, observed = box.log_probabilities(ensemble, self._observed)
        if (condition := ensemble.condition) is not None:
            rows = np.flatnonzero(logs > -np.inf)
            tested = condition.statistic.values(box.fits, rows)
            rejected = at_least(tested, condition.threshold, self.experiment.fitter.noise)[0]
            logs[rows[rejected != condition.rejected]] = -np.inf
        smallest = float(log_sum(logs)) - tail_z * (tail_z / 2 + 1)
        if observed > -np.inf:
            smallest = min(smallest, observed)
        return logs, smallest - NEGLIGIBLE

    def _ends(self, ensemble: Ensemble, tail_z: float, bulk: bool = True) -> Array:
        """The corners of a box around the background, the observation and, with `bulk`, the ensemble."""
        centres = self.experiment.null.centre[None]
        if bulk:
            centres = np.vstack([centres, ensemble.means[ensemble.probabilities > 1e-300]])
        far = math.sqrt(2 * NEGLIGIBLE + tail_z * (tail_z + 2))
        extremes = np.array([centres.min(axis=0), centres.max(axis=0)])
        corners = np.vstack([self._windows(extremes, far), self._around_observed])
        ends = np.array([corners.min(axis=0), corners.max(axis=0)])
        if ensemble.auxiliary is None:
            return np.where(self._idle, self._observed, ends)
        held = self._idle.copy()
        held[self.experiment.model.bins :] = True
        return np.where(held, ensemble.centre, ends)

    @cached_property
    def _around_observed(self) -> Array:
        return self._windows(self._observed[None], math.sqrt(2 * NEGLIGIBLE))

    def _windows(self, means: Array, reach: float) -> Array:
        """The values that lie `reach` standard deviations below each row of means, and then those above."""
        observables = self.experiment.model.observables
        gaussian = [means - reach * observables.sigma, means + reach * observables.above]
        return np.concatenate(np.where(observables.poisson, poisson_window(means, reach), gaussian))

    def _count(self, ends: Array) -> float:
        with np.errstate(over="ignore"):
            return float(np.prod((ends[1] - ends[0]) / self._steps + 1))

    def _box(self, ensemble: Ensemble, ends: Array) -> _Box:
        """A box that holds `ends`: the last one if it will do, since its fits are then reused."""
        key = None if ensemble.auxiliary is None else ensemble.auxiliary.tobytes()
        old = self._boxes.get(key)
        if old is not None and (old.ends[0] <= ends[0]).all() and (old.ends[1] >= ends[1]).all():
            return old
        if (count := self._count(ends)) > MAX_OUTCOMES:
            raise NotApplicableError(
                f"an exact sum needs {min(count, 1e300):.2g} outcomes here, and the limit is {MAX_OUTCOMES:,}: "
                "use the toys engine, or auto"
            )
        if old is not None:
            self._retired += old.fits.status_counts
            joined = _joined(old.ends, ends)
            if self._count(joined) <= min(4 * count, MAX_OUTCOMES):
                ends = joined
        self._boxes[key] = _Box(self.experiment, self._on_nodes(ends), self._steps)
        return self._boxes[key]

    def _on_nodes(self, ends: Array) -> Array:
        """The ends, moved outward to whole counts and to the midpoints of a Gaussian measurement's cells."""
        poisson = self.experiment.model.observables.poisson
        origin = np.where(poisson, 0.0, self._observed + self._steps / 2)
        lower, upper = (ends - origin) / self._steps
        aligned = origin + self._steps * np.array([np.floor(lower + 1e-6), np.ceil(upper - 1e-6)])
        aligned[0, poisson] = aligned[0, poisson].clip(0)
        return np.where(ends[1] > ends[0], aligned, ends)


def _joined(old: Array, new: Array) -> Array:
    """The corners of a box that holds two others, with room to spare on each side where the new one sticks out."""
    spare = SPARE * (new[1] - new[0])
    lower = np.where(new[0] < old[0], new[0] - spare, old[0])
    upper = np.where(new[1] > old[1], new[1] + spare, old[1])
    return np.array([lower, upper])
