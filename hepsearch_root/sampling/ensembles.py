"""Ensembles: the replications of an experiment that a probability refers to."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.model.model import Model, NegativeMeanError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas

CURVE_STOPS = 5
"""The length of a curve of ensembles is taken through so many points."""


class DatasetFunction(Protocol):
    """A number for each dataset: all that a condition needs of its statistic."""

    def values(self, fits: Fits, rows: Rows) -> Array: ...


@dataclass(frozen=True, eq=False)
class Condition:
    """One outcome of a test that rejects when `statistic` reaches `threshold`, which is `z` standard deviations out."""

    statistic: DatasetFunction
    threshold: Replicas
    z: float
    rejected: bool


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Datasets drawn around a weighted set of parameter points, given here by the `means` of their columns.

    One point is the plug-in ensemble; several are a predictive one. With `auxiliary`, the auxiliary data stay at those
    values. With `condition`, only datasets with that outcome of the test count. An ensemble that belongs to a `family`
    lets the toy engine reuse the toys of its neighbours.
    """

    mu: float
    means: Array
    log_weights: Array | None = None
    auxiliary: Array | None = None
    condition: Condition | None = None
    family: "Family | None" = None
    name: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "means", np.atleast_2d(self.means))

    @property
    def is_simple(self) -> bool:
        """Whether it has one point, and all data fluctuate."""
        return len(self.means) == 1 and self.auxiliary is None

    @cached_property
    def probabilities(self) -> Array:
        """The normalised weights of the points."""
        logs = np.zeros(len(self.means)) if self.log_weights is None else self.log_weights
        weights = np.exp(logs - logs.max())
        return weights / weights.sum()

    @cached_property
    def centre(self) -> Array:
        """The mean dataset."""
        centre = self.probabilities @ self.means
        if self.auxiliary is not None and len(self.auxiliary):
            centre[-len(self.auxiliary) :] = self.auxiliary
        return centre

    @cached_property
    def label(self) -> str:
        """What identifies its toys: a name that is the same on every machine, or failing that, a checksum."""
        parts = (self.means, self.probabilities, *([] if self.auxiliary is None else [self.auxiliary]))
        return self.name or hashlib.sha256(b"".join(part.astype("<f4").tobytes() for part in parts)).hexdigest()[:16]

    def given(self, condition: Condition | None) -> "Ensemble":
        return replace(self, condition=condition)

    def alone(self) -> "Ensemble":
        """The same ensemble, to be given toys of its own."""
        return replace(self, family=None)


class Family:
    """An ensemble for each mu, and a grid in mu whose steps are measured in standard deviations.

    `scale` gives about one standard deviation of mu.
    """

    def __init__(self, model: Model, name: str, make: Callable[[float], Ensemble], scale: Callable[[], float]) -> None:
        self.model = model
        self.name = name
        self._make = make
        self.scale = scale
        self._ensembles: dict[float, Ensemble] = {}

    def at(self, mu: float) -> Ensemble:
        if mu not in self._ensembles:
            made = self._make(mu)
            self._ensembles[mu] = replace(made, family=self, name=made.name or f"{self.name} at {float(mu)!r}")
        return self._ensembles[mu]

    @cached_property
    def mirrored(self) -> "Family":
        """The ensembles of negative mu, as a family along -mu. It lets a method that searches upward search down."""
        return _Mirrored(self)

    def distance(self, mu: float, other: float) -> float:
        """In standard deviations. Where the ensembles follow a curve, which may come back, it is taken along that."""
        stops = np.linspace(mu, other, CURVE_STOPS).tolist() if self.model.nonlinear else [mu, other]
        try:
            centres = [self.at(stop).centre for stop in stops]
            return sum(self.model.observables.distance(*pair) for pair in pairwise(centres))
        except NegativeMeanError:
            return math.inf

    def cell(self, mu: float, step: float, relative: float = 1.0) -> tuple[float, float]:
        """The neighbouring nodes, lower <= mu < upper, at most `step` deviations and `relative` x upper apart.

        Cells come from halving powers of two, so all searches meet the same nodes, and coarse grids lie on fine ones.
        Those below 0 mirror this, and hold their upper end.
        """
        if mu < 0:
            near, far = self.mirrored.cell(-mu, step, relative)
            return -far, 0.0 - near
        unit = 2.0 ** math.ceil(math.log2(self.scale()))
        lower = 0.0
        upper = unit
        while upper <= mu:
            lower = upper
            upper = 2 * upper
        for _ in range(60):
            coarse = upper - lower > relative * upper and upper > unit / 64
            if not coarse and self.distance(lower, upper) <= step:
                break
            middle = (lower + upper) / 2
            lower, upper = (lower, middle) if mu < middle else (middle, upper)
        return lower, upper


class _Mirrored(Family):
    def __init__(self, family: Family) -> None:
        super().__init__(family.model, family.name, lambda mu: family.at(0.0 - mu), family.scale)

    def at(self, mu: float) -> Ensemble:
        return self._make(mu)
