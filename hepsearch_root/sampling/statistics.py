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
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.distributions import GaussianLaw
from hepsearch_root.sampling.ensembles import CURVE_STOPS, Ensemble
from hepsearch_root.sampling.experiment import Experiment

LEAST_SEPARATION = 1e-3
"""In standard deviations. A signal that looks just like none is taken to lie this far away, as a limit."""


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
    """The discovery statistic: the profile likelihood ratio at mu = 0.

    It is 0 for a deficit, unless the model asks for a two-sided test.
    """

    name = "q0"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.for_discovery.ratio(0.0, rows)

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        if experiment.model.two_sided:
            law = GaussianLaw(experiment.observed_z, lambda x: x * x, lambda t: (-math.sqrt(t), math.sqrt(t)))
        else:
            law = GaussianLaw(
                position=experiment.observed_z,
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
        values = np.zeros(len(rows))
        below = fits.positive.mu_hat(rows) < self.mu
        values[below] = fits.positive.ratio(self.mu, rows[below])
        return values

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        a, centre = _axis(experiment, ensemble, self.mu)
        profile = experiment.observed.positive
        observed = profile.t(self.mu) if profile.estimate < self.mu else 0.0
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
    """The two-sided profile likelihood ratio, with mu in its range: the ordering of Feldman and Cousins."""

    mu: float
    name = "t~"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.ratio(self.mu, rows)

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        if experiment.model.bounds() != (0, math.inf) or not experiment.is_monotonic:
            return self._law_between_bounds(experiment, ensemble)
        a, centre = _axis(experiment, ensemble, self.mu)
        root = experiment.observed.signed_root(self.mu)
        law = GaussianLaw(
            position=a + root if root > 0 else _below(a, root**2),
            value=lambda x: _ratio(a, x),
            tails=lambda t: (_below(a, t), a + math.sqrt(t)),
        )
        return law, centre

    def _law_between_bounds(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        """x has the mean 0 at mu, and the ends of the range lie `down` and `up` from it. With none, it is Wilks's."""
        down, up = (self._room(experiment, end) for end in experiment.model.bounds())

        def tails(t: float) -> tuple[float, float]:
            return -_reach(down, t), _reach(up, t)

        root = experiment.observed.signed_root(self.mu)
        law = GaussianLaw(
            position=tails(root**2)[root > 0],
            value=lambda x: x * x - min(x + down, 0.0) ** 2 - max(x - up, 0.0) ** 2,
            tails=tails,
        )
        return law, 0.0 if ensemble.mu == self.mu else experiment.profile_of(ensemble.centre).signed_root(self.mu)

    def _room(self, experiment: Experiment, end: float) -> float:
        """How many standard deviations the expected counts move away, on the way from mu to an end of its range."""
        if math.isinf(end):
            return math.inf
        asimov = experiment.profile_of(experiment.profiled.at(self.mu).centre, experiment.observed.point(self.mu))
        stops = [end] if experiment.is_linear else np.linspace(self.mu, end, CURVE_STOPS)[1:].tolist()
        rise = max(asimov.nll(stop, asimov.all_rows)[0] for stop in stops) - asimov.nll(self.mu, asimov.all_rows)[0]
        return max(math.sqrt(max(2 * rise, 0.0)), LEAST_SEPARATION)


@dataclass(frozen=True)
class Count(Statistic):
    """The number of events in the bins that hold signal."""

    bins: tuple[int, ...]
    name = "count"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.data.values[rows[:, None], list(self.bins)].sum(axis=1)


@dataclass(frozen=True)
class NegatedCount(Count):
    """Minus that number, for upper limits."""

    seeks_deficit = True

    def values(self, fits: Fits, rows: Rows) -> Array:
        return -super().values(fits, rows)


def _axis(experiment: Experiment, ensemble: Ensemble, mu: float) -> tuple[float, float]:
    """Where `mu` lies on the x axis, and where the ensemble does."""
    a = math.sqrt(experiment.asimov.t(mu)) if mu else 0.0
    if mu and not experiment.is_linear:
        a = max(a, LEAST_SEPARATION)
    if ensemble.mu in (0, mu):
        return a, a if ensemble.mu else 0.0
    return a, a + experiment.profile_of(ensemble.centre).positive.signed_root(mu)


def _ratio(a: float, x: float) -> float:
    return (x - a) ** 2 - min(x, 0.0) ** 2


def _reach(room: float, t: float) -> float:
    """How far from its mean x has the likelihood ratio t, toward a bound that is `room` away."""
    return math.sqrt(t) if t <= room * room else (t + room * room) / (2 * room)


def _below(a: float, t: float) -> float:
    """The x below `a` at which the likelihood ratio is t."""
    if t <= a * a:
        return a - math.sqrt(t)
    return (a * a - t) / (2 * a) if a > 0 else -math.inf
