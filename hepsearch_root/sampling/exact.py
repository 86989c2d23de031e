"""The exact engine: sums over every outcome that matters, and quadrature over a Gaussian measurement."""

import math
from collections import Counter
from functools import reduce

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.observables import Observables
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.tails import log_sum, poisson_window
from hepsearch_root.sampling.distributions import Distribution, Weighted, at_least
from hepsearch_root.sampling.engine import Engine, Resolution
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment, OutOfReachError
from hepsearch_root.sampling.statistics import Statistic

MAX_OUTCOMES = 3_000_000
MOST_WIDENED = 400_000
NEGLIGIBLE = 22.0
"""Outcomes that are e^22 times less probable than any tail that is asked about are left out."""

NODES_PER_SIGMA = 16
"""The midpoint rule over a Gaussian measurement. The observed value is on the edge between two cells."""


class _Box:
    """All outcomes between two corners, `ends[0]` and `ends[1]`. A column whose ends are equal does not vary."""

    def __init__(self, experiment: Experiment, ends: Array, steps: Array) -> None:
        self.ends, self.observables = ends, experiment.model.observables
        self.varying = np.flatnonzero(ends[1] > ends[0])
        self.axes = [np.arange(ends[0, c], ends[1, c] + steps[c] / 2, steps[c]) for c in self.varying]
        values = np.tile(ends[0], (math.prod(map(len, self.axes)), 1))
        for column, grid in zip(self.varying, np.meshgrid(*self.axes, indexing="ij"), strict=True):
            values[:, column] = grid.ravel()
        data = Data(values, experiment.model.bins)
        self.fits = Fits(experiment.fitter, data, experiment.observed.point, experiment.executor, capacity=16)

    def log_probabilities(self, ensemble: Ensemble, observed: Array) -> tuple[Array, float]:
        """Of every outcome, and of the observation. They share one unknown factor."""
        logs = np.full(len(self.fits.data) + 1, -np.inf)
        laws = [Observables(1, self.observables.sigma[[column]]) for column in self.varying]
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
        grid, ends = log_weights.reshape([len(axis) for axis in self.axes]), self.ends.copy()
        for axis, column in enumerate(self.varying):
            margin = (ends[1, column] - ends[0, column]) / 2
            if grid.take(-1, axis).max() > floor:
                ends[1, column] += margin
            if grid.take(0, axis).max() > floor:
                ends[0, column] -= margin
        ends[0, self.observables.poisson] = ends[0, self.observables.poisson].clip(0)
        return None if (ends == self.ends).all() else ends


class ExactEngine(Engine):
    """Needs a model with few observables."""

    name = "exact"
    is_exact = True

    def __init__(self, experiment: Experiment, nodes_per_sigma: int = NODES_PER_SIGMA) -> None:
        super().__init__(experiment)
        self.nodes_per_sigma, observables = nodes_per_sigma, experiment.model.observables
        self._steps = np.where(observables.poisson, 1.0, observables.sigma / nodes_per_sigma)
        model, self._observed = experiment.model, experiment.observed.data.values[0]
        self._idle = np.concatenate([np.zeros(model.bins, dtype=np.bool_), model.fixed[model.constrained]])
        self._boxes: dict[bytes | None, _Box] = {}
        self._retired: Counter[Status] = Counter()
        self._plain = int((~self._idle).sum()) == 1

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
        if self._plain:
            return Resolution(1e-10, detail=3e-4, table=0.04)
        return Resolution(1e-3, table=0.6) if self.uses_quadrature else Resolution(1e-5, detail=0.03, table=0.4)

    @property
    def tally(self) -> Counter[Status]:
        return sum((box.fits.tally for box in self._boxes.values()), self._retired)

    def outcomes(self, ensemble: Ensemble, depth: float) -> float:
        """How many outcomes a sum over this ensemble lists."""
        return self._count(self._ends(ensemble, depth))

    def distribution(
        self, statistic: Statistic, ensemble: Ensemble, *, beside: Ensemble | None = None, depth: float = 0.0
    ) -> Distribution:
        condition, noise = ensemble.condition, self.experiment.fitter.noise
        accepted = condition is not None and not condition.rejected
        # Without a discovery, what counts is near the threshold, however far above it the ensemble lies.
        ends: Array | None = self._ends(ensemble, max(depth, condition.z if condition else 0.0), bulk=not accepted)
        while ends is not None:
            box = self._box(ensemble, ends)
            logs, observed = box.log_probabilities(ensemble, self._observed)
            if condition is not None:
                rows = np.flatnonzero(logs > -np.inf)
                rejected = at_least(condition.statistic.values(box.fits, rows), condition.threshold, noise)[0]
                logs[rows[rejected != condition.rejected]] = -np.inf
            smallest = float(log_sum(logs)) - depth * (depth / 2 + 1)
            floor = (min(smallest, observed) if observed > -np.inf else smallest) - NEGLIGIBLE
            ends = box.widened(logs, floor + NEGLIGIBLE / 2) if accepted else None
            if ends is not None and self._count(ends) > max(MOST_WIDENED, len(box.fits.data)):
                raise OutOfReachError(f"the sum at mu = {ensemble.mu:.4g} needs too many outcomes")
        if not len(rows := np.flatnonzero(logs > floor)):
            raise OutOfReachError(f"at mu = {ensemble.mu:.4g}, no outcome meets the condition")
        return Weighted(statistic.values(box.fits, rows), logs[None, rows], self.observe(statistic), noise)

    def doubts(self) -> list[str]:
        if self._plain and self._observed[0] % 1 and not self.experiment.blinded:
            return ["The observed count is not a whole number, so its tails are those of the next whole ones."]
        return []

    def _ends(self, ensemble: Ensemble, depth: float, bulk: bool = True) -> Array:
        """The corners of a box around the ensemble, the background and the observation."""
        observables = self.experiment.model.observables
        counted = ensemble.means[ensemble.probabilities > 1e-300]
        own = [counted.min(axis=0), counted.max(axis=0)] if bulk else []
        centres = np.array([self.experiment.null.centre, *own])
        near, far = math.sqrt(2 * NEGLIGIBLE), math.sqrt(2 * NEGLIGIBLE + depth * (depth + 2))
        windows = [
            np.where(
                observables.poisson, poisson_window(means, reach), means + np.outer([-reach, reach], observables.sigma)
            )
            for means, reach in ((centres.min(axis=0), far), (centres.max(axis=0), far), (self._observed, near))
        ]
        ends = np.array([np.min(windows, axis=(0, 1)), np.max(windows, axis=(0, 1))])
        held = self._idle.copy()
        held[observables.bins :] |= ensemble.auxiliary is not None
        values = self._observed if ensemble.auxiliary is None else ensemble.centre
        return np.where(held, values, ends)

    def _count(self, ends: Array) -> float:
        with np.errstate(over="ignore"):
            return float(np.prod((ends[1] - ends[0]) / self._steps + 1))

    def _box(self, ensemble: Ensemble, ends: Array) -> _Box:
        """A box that holds `ends`: the last one if it will do, since its fits are then reused."""
        key = None if ensemble.auxiliary is None else ensemble.auxiliary.tobytes()
        old, observables = self._boxes.get(key), self.experiment.model.observables
        if old is not None and (old.ends[0] <= ends[0]).all() and (old.ends[1] >= ends[1]).all():
            return old
        if (count := self._count(ends)) > MAX_OUTCOMES:
            raise NotApplicableError(
                f"an exact sum needs {min(count, 1e300):.2g} outcomes here, and the limit is {MAX_OUTCOMES:,}: "
                "use the toys engine, or auto"
            )
        if old is not None:
            self._retired += old.fits.tally
            spare = 0.2 * (ends[1] - ends[0]) * np.array([ends[0] < old.ends[0], ends[1] > old.ends[1]])
            joined = np.array(
                [np.minimum(old.ends[0], ends[0] - spare[0]), np.maximum(old.ends[1], ends[1] + spare[1])]
            )
            ends = joined if self._count(joined) <= min(4 * count, MAX_OUTCOMES) else ends
        steps = self._steps
        origin = np.where(observables.poisson, 0.0, self._observed + steps / 2)
        nodes = (ends - origin) / steps
        aligned = origin + steps * np.array([np.floor(nodes[0] + 1e-6), np.ceil(nodes[1] - 1e-6)])
        aligned[0, observables.poisson] = aligned[0, observables.poisson].clip(0)
        self._boxes[key] = _Box(self.experiment, np.where(ends[1] > ends[0], aligned, ends), steps)
        return self._boxes[key]
