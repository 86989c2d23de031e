"""The test of the background hypothesis: its p-value, its critical region and its power."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from hepsearch_root.fitting.levels import basins
from hepsearch_root.frequentist.inversion import last_crossing
from hepsearch_root.numerics import replicas
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.numerics.tails import log_p_from_z, z_from_log_p
from hepsearch_root.results import Result
from hepsearch_root.sampling.distributions import at_least, tie_margin
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Condition, Ensemble
from hepsearch_root.sampling.statistics import Statistic

Z_PER_PRECISION = 1.5
"""A precision of 2% asks for Z to 0.03."""

SURELY_DISCOVERED = 5.0
"""A signal that is expected so many standard deviations beyond the threshold is all but always discovered."""


@dataclass(frozen=True, repr=False)
class PValue(Result):
    """The errors are Monte Carlo errors. With `is_bound`, no toy reached the observation, and `p` is an upper bound."""

    p: float
    z: float
    log10_p: float
    p_error: float | None
    z_error: float | None
    is_bound: bool

    @staticmethod
    def of(log_p: Replicas, is_bound: bool = False) -> "PValue":
        z = np.array([z_from_log_p(value) for value in log_p])
        errors = replicas.error(np.exp(log_p)), replicas.error(z)
        return PValue(math.exp(log_p[0]), float(z[0]), float(log_p[0]) / math.log(10), *errors, is_bound)

    def relative_error(self) -> float:
        """The error of Z, on the scale of an engine's precision. One that shows no excess need not be precise."""
        return (self.z_error or 0.0) / Z_PER_PRECISION if 0 < self.z < math.inf else 0.0

    def reaches(self, z: float) -> bool:
        """Whether the significance is at least z, allowing for rounding."""
        return bool(self.z >= z * (1 - 1e-10))


def p_value(engine: Engine, statistic: Statistic, ensemble: Ensemble) -> PValue:
    """The probability, under a background-only ensemble, of a value at least as large as the observed one."""
    tail_z = engine.experiment.observed_z
    return PValue.of(*engine.distribution(statistic, ensemble, tail_z=tail_z).log_p())


class DiscoveryTest:
    """Rejects the background when the p-value of `statistic` is at most that of `z` standard deviations."""

    def __init__(self, engine: Engine, statistic: Statistic, z: float) -> None:
        self.engine = engine
        self.statistic = statistic
        self.z = z
        self.experiment = engine.experiment
        self.alpha = math.exp(log_p_from_z(z))
        self._thresholds: dict[int, Replicas] = {}

    @cached_property
    def p_value(self) -> PValue:
        return p_value(self.engine, self.statistic, self.experiment.null)

    def refine_p_value(self) -> None:
        """Bring the p-value, and so the decision, to the engine's precision."""
        compute = partial(p_value, self.engine, self.statistic, self.experiment.null)
        self.p_value = self.engine.to_precision(compute, PValue.relative_error)

    @property
    def rejected(self) -> bool:
        return self.p_value.reaches(self.z)

    @property
    def threshold(self) -> Replicas:
        """The value of the statistic at which the critical region starts."""
        if self.engine.effort not in self._thresholds:
            null = self.engine.distribution(self.statistic, self.experiment.null, tail_z=self.z)
            self._thresholds[self.engine.effort] = null.critical_value(self.alpha)
        return self._thresholds[self.engine.effort]

    @property
    def outcome(self) -> Condition:
        """The side of the threshold that the observation is on."""
        observed = self.engine.observe(self.statistic)
        noise = self.experiment.fitter.noise
        # With toys, the threshold and the p-value have errors of their own. The decision is the p-value's.
        agrees = at_least(np.array([observed]), self.threshold, noise)[:, 0] == self.rejected
        nearest = observed + (0 if self.rejected else 2 * tie_margin(observed, noise))
        return Condition(self.statistic, np.where(agrees, self.threshold, nearest), self.z, self.rejected)

    def log_power(self, ensemble: Ensemble, *, small: bool = False) -> Replicas:
        """ln P(discovery). Say if it may be `small`, and is still needed to good relative precision."""
        distribution = self.engine.distribution(self.statistic, ensemble, tail_z=self.z if small else 0.0)
        return distribution.log_sf(self.threshold)

    def sensitivity_edge(self, power: float, guess: float | None = None) -> Replicas:
        """The mu above which every signal is discovered with this probability or more, at the best-fit nuisances."""
        family = self.experiment.best_fit
        level = float(special.ndtri(power))

        def shortfall(mu: float) -> Replicas:
            return level - special.ndtri_exp(self.log_power(family.at(mu))).clip(-10, 10)

        def gain(weaker: float, stronger: float) -> float:
            """The rise of the expected Z. It ends where nuisance parameters can pass any signal off as background."""
            before, after = (self.experiment.expected_z(family.at(mu).centre) for mu in (weaker, stronger))
            return after - before

        guess = guess or (self.z + level) * family.scale()
        like_background = basins(self.experiment.asimov.positive, (self.z + SURELY_DISCOVERED) ** 2)
        return last_crossing(shortfall, family, self.engine.resolution, guess, like_background, gain=gain)

    def median_significance(self, ensemble: Ensemble) -> PValue:
        """The significance of the median outcome of a signal ensemble."""
        median = self.engine.distribution(self.statistic, ensemble).upper_quantile(0.5)
        tail_z = self.experiment.expected_z(ensemble.centre)
        null = self.engine.distribution(self.statistic, self.experiment.null, tail_z=tail_z)
        return PValue.of(null.log_sf(median))
