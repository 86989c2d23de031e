"""The statistics by which Neyman's constructions and tests rank outcomes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.distributions import GaussianLaw
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Q0, Statistic, TTilde

MOST_DIMENSIONS = 3
"""With more observables, the density of a dataset measures its goodness of fit, and says next to nothing about mu."""


@dataclass(frozen=True)
class SignedRatio(Statistic):
    """The profile likelihood ratio at mu, negative if the data prefer less signal. For one count, it rises with it."""

    mu: float
    name = "signed likelihood ratio"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return np.copysign(fits.ratio(self.mu, rows), fits.mu_hat(rows) - self.mu)

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        both, centre = TTilde(self.mu).law(experiment, ensemble)
        middle = both.tails(0.0)[1]
        law = GaussianLaw(
            position=both.position,
            value=lambda x: math.copysign(both.value(x), x - middle),
            tails=lambda t: (-math.inf, both.tails(abs(t))[t >= 0]),
            slope=1,
        )
        return law, centre


@dataclass(frozen=True)
class Opposite(Statistic):
    """Minus a statistic that rises with the signal, so that a deficit is extreme."""

    rising: Statistic
    name = "opposite"
    seeks_deficit = True

    def values(self, fits: Fits, rows: Rows) -> Array:
        return -self.rising.values(fits, rows)

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        law, centre = self.rising.law(experiment, ensemble)
        mirrored = replace(law, value=lambda x: -law.value(x), tails=lambda t: (law.tails(-t)[1], math.inf), slope=-1)
        return mirrored, centre


@dataclass(frozen=True)
class SimpleRatio(Statistic):
    """2 ln(L(mu) / L(0)), both profiled. Without nuisance parameters, no test against this mu has more power."""

    mu: float
    name = "simple likelihood ratio"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return 2 * (fits.nll(0.0, rows) - fits.nll(self.mu, rows))

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        a = experiment.expected_z(experiment.post_fit.at(self.mu).centre)
        observed = experiment.observed.t(0.0) - experiment.observed.t(self.mu)
        law = GaussianLaw(
            position=(observed + a * a) / (2 * a),
            value=lambda x: 2 * a * x - a * a,
            tails=lambda t: (-math.inf, (t + a * a) / (2 * a)),
            slope=1,
        )
        return law, Q0().law(experiment, ensemble)[1]


@dataclass(frozen=True)
class SimpleLikelihoodRatio(SimpleRatio):
    """The same ratio for a test that needs its lower tail too. Its law places the observation by its signed root."""

    seeks_deficit = True

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        separation = math.sqrt(experiment.asimov.t(self.mu))
        observed = experiment.observed.positive
        centre = separation if ensemble.mu else 0.0

        def position(value: float) -> float:
            return (value + separation**2) / (2 * separation)

        # The signed root stays Gaussian however far apart the hypotheses are, but says nothing of a deficit.
        law = GaussianLaw(
            position=centre + observed.signed_root(ensemble.mu)
            if observed.estimate
            else position(-observed.t(self.mu)),
            value=lambda x: separation * (2 * x - separation),
            tails=lambda t: (-math.inf, position(t)),
            slope=1,
        )
        return law, centre


@dataclass(frozen=True)
class Estimate(Statistic):
    """The best-fit signal strength."""

    name = "best-fit mu"

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.mu_hat(rows)


@dataclass(frozen=True, eq=False)
class DensityOrdering(Statistic):
    """-2 ln of the probability of a dataset under an ensemble: the ordering by density."""

    ensemble: Ensemble
    name = "probability density"

    def values(self, fits: Fits, rows: Rows) -> Array:
        model = fits.model
        ensemble = self.ensemble
        measured = ~model.fixed[model.constrained] & (ensemble.auxiliary is None)
        columns = np.flatnonzero(np.concatenate([np.ones(model.bins), measured]))
        if len(columns) > MOST_DIMENSIONS:
            raise NotApplicableError(
                f"ordering by density needs at most {MOST_DIMENSIONS} observables, and this model has {len(columns)}"
            )
        law = model.observables.of(columns)
        data = fits.data.values[rows[:, None], columns]
        logs = np.full(len(rows), -np.inf)
        for means, weight in zip(ensemble.means[:, columns], ensemble.probabilities, strict=True):
            if weight > 0:
                logs = np.logaddexp(logs, law.log_density(data, means).sum(axis=1) + math.log(weight))
        return -2 * logs


def rising_at(statistic: Statistic, mu: float) -> Statistic:
    """What takes the place of a discovery statistic in a test of `mu`: it is larger for data with more signal."""
    return SignedRatio(mu) if isinstance(statistic, Q0) else statistic
