"""Test statistics. A larger value is always more extreme. The asymptotic law of a statistic belongs to it.

The laws are those of Cowan, Cranmer, Gross and Vitells (2011), written for a unit Gaussian x whose mean is 0 without
signal and `a` at the mu tested; a^2 is the statistic of the background-only Asimov dataset.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.model.spec import Array
from hepsearch_root.sampling.distributions import GaussianLaw
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment


class Statistic(ABC):
    name: ClassVar[str]
    seeks_deficit: ClassVar[bool] = False
    """Whether few events are extreme. The toy engine aims its toys by this."""

    @abstractmethod
    def values(self, fits: Fits, rows: Rows) -> Array:
        """The statistic for these datasets."""

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        """The asymptotic law, and the mean of its x under the ensemble."""
        raise NotApplicableError(f"the statistic '{self.name}' has no asymptotic law: use the exact or toys engine")


@dataclass(frozen=True)
class Q0(Statistic):
    """The discovery statistic: the profile likelihood ratio at mu = 0, and 0 for a deficit."""

    name = "q0"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.ratio(0.0, rows)

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        law = GaussianLaw(
            position=math.sqrt(experiment.observed.t(0.0)),
            value=lambda x: max(x, 0.0) ** 2,
            tails=lambda t: (-math.inf, math.sqrt(t)),
            slope=1,
        )
        return law, min(experiment.expected_z(ensemble.centre), 1e9) if ensemble.mu else 0.0


@dataclass(frozen=True)
class QTilde(Statistic):
    """The statistic of upper limits: the profile likelihood ratio at mu, and 0 if the data prefer more signal."""

    mu: float
    name = "q~"
    seeks_deficit = True

    def values(self, fits: Fits, rows: Rows) -> Array:
        values, below = np.zeros(len(rows)), fits.mu_hat(rows) < self.mu
        values[below] = fits.ratio(self.mu, rows[below])
        return values

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        a, centre = _axis(experiment, ensemble, self.mu)
        observed = experiment.observed.t(self.mu) if experiment.observed.estimate < self.mu else 0.0
        # Beyond x = a the law is continued to negative values, so that the upper bands keep their order at small mu.
        law = GaussianLaw(
            position=_below(a, observed),
            value=lambda x: math.copysign(_ratio(a, x), a - x),
            tails=lambda t: (_below(a, t) if t >= 0 else a + math.sqrt(-t), math.inf),
            slope=-1,
        )
        return law, centre


@dataclass(frozen=True)
class TTilde(Statistic):
    """The two-sided profile likelihood ratio, with mu >= 0: the ordering of Feldman and Cousins."""

    mu: float
    name = "t~"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.ratio(self.mu, rows)

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        a, centre = _axis(experiment, ensemble, self.mu)
        root = experiment.observed.signed_root(self.mu)
        law = GaussianLaw(
            position=a + root if root > 0 else _below(a, root**2),
            value=lambda x: _ratio(a, x),
            tails=lambda t: (_below(a, t), a + math.sqrt(t)),
        )
        return law, centre


@dataclass(frozen=True)
class Count(Statistic):
    """The number of events in the bins that hold signal."""

    bins: tuple[int, ...]
    name = "count"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.data.values[rows[:, None], list(self.bins)].sum(axis=1)


@dataclass(frozen=True)
class Shortfall(Count):
    """Minus that number, for upper limits."""

    seeks_deficit = True

    def values(self, fits: Fits, rows: Rows) -> Array:
        return -super().values(fits, rows)


def _axis(experiment: Experiment, ensemble: Ensemble, mu: float) -> tuple[float, float]:
    """Where `mu` lies on the x axis, and where the ensemble does."""
    a = math.sqrt(experiment.asimov.t(mu)) if mu else 0.0
    if ensemble.mu in (0, mu):
        return a, a if ensemble.mu else 0.0
    return a, a + experiment.profile_of(ensemble.centre).signed_root(mu)


def _ratio(a: float, x: float) -> float:
    return (x - a) ** 2 - min(x, 0.0) ** 2


def _below(a: float, t: float) -> float:
    """The x below `a` at which the likelihood ratio is t."""
    if t <= a * a:
        return a - math.sqrt(t)
    return (a * a - t) / (2 * a) if a > 0 else -math.inf
