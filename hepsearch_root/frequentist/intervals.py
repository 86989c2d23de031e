"""Two-sided intervals with likelihood-ratio ordering: as if no test had been made, and given a discovery."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.frequentist.discovery import DiscoveryTest
from hepsearch_root.frequentist.inversion import Interval, accepted_around
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.numerics.roots import falling_root, root_between
from hepsearch_root.sampling.distributions import GaussianLaw
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble, Family
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Statistic, TTilde


def likelihood_ratio_interval(engine: Engine, family: Family, cl: float) -> Interval:
    """The interval of Feldman and Cousins, with the nuisance parameters as the family treats them."""

    def log_p(mu: float) -> Replicas:
        distribution = engine.distribution(TTilde(mu), family.at(mu))
        return distribution.log_sf(distribution.observed)

    return accepted_around(log_p, 1 - cl, family, engine.resolution, engine.experiment.observed.estimate)


def interval_given_discovery(test: DiscoveryTest, family: Family, cl: float) -> Interval:
    """The same construction on the critical region alone, ordered by the ratio of conditional likelihoods."""
    engine, likelihood = test.engine, ConditionalLikelihood(test, family)

    def log_p(mu: float) -> Replicas:
        distribution = engine.distribution(ConditionalRatio(mu, likelihood), family.at(mu).given(test.outcome))
        return distribution.log_sf(distribution.observed)

    candidates = likelihood.observed_estimate(), likelihood.start, engine.experiment.observed.estimate
    centre = next((mu for mu in candidates if log_p(mu)[0] > math.log1p(-cl)), None)
    if centre is None:
        return Interval(())
    return accepted_around(log_p, 1 - cl, family, engine.resolution, centre, likelihood.start)


class ConditionalLikelihood:
    """The likelihood given a discovery: the profile likelihood over the power. Its maximum is not at mu-hat.

    The maximum is found on a table of mu that runs to where the power is 1.
    """

    def __init__(self, test: DiscoveryTest, family: Family) -> None:
        self.test, self.family = test, family
        possible = test.engine.experiment.null.centre[: family.model.bins].any()
        self.start = 0.0 if possible else 1e-9 * family.scale()
        """With no background there is no discovery at mu = 0 to condition on, so 0 is taken as a limit."""

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """Values of mu, and the log power at each."""
        step, nodes, powers, travelled = self.test.engine.resolution.table, [self.start], [], 0.0
        while True:
            powers.append(self.test.log_power(self.family.at(nodes[-1]), small=True)[0])
            if len(nodes) > 3 and (powers[-1] > -1e-3 * step**3 or travelled > self.test.z + 12 or len(nodes) > 2000):
                break
            nodes.append(self.family.cell(nodes[-1], step)[1])
            travelled += self.family.distance(*nodes[-2:])
        possible = np.isfinite(powers)
        return np.array(nodes)[possible], np.array(powers)[possible]

    def observed_estimate(self) -> float:
        observed, (nodes, powers) = self.test.experiment.observed, self.table
        best = int(np.argmin([observed.t(mu) + 2 * power for mu, power in zip(nodes.tolist(), powers, strict=True)]))
        return float(nodes[best]) if best < len(nodes) - 1 else observed.estimate

    def least(self, fits: Fits, rows: Rows) -> Array:
        """For each dataset, the minimum over mu of its profile NLL plus the log power."""
        nodes, powers = self.table
        least, near = fits.best_nll(rows) + powers[-1], fits.mu_hat(rows) < nodes[-1]
        curves = np.array([fits.nll(mu, rows[near]) for mu in nodes.tolist()]).T + powers
        least[near] = _parabolic_minimum(nodes, curves)
        return least


def _parabolic_minimum(nodes: Array, curves: Array) -> Array:
    """The minimum of each row, from the parabola through its lowest node and the neighbours."""
    middle = curves.argmin(axis=1).clip(1, len(nodes) - 2)
    (x0, x1, x2), (y0, y1, y2) = nodes[trio := middle + np.c_[-1:2]], curves[np.arange(len(curves)), trio]
    with np.errstate(invalid="ignore", divide="ignore"):
        slope = (y1 - y0) / (x1 - x0)
        bend = ((y2 - y1) / (x2 - x1) - slope) / (x2 - x0)
        x = ((x0 + x1) / 2 - slope / (2 * bend)).clip(x0, x2)
        return np.fmin(curves.min(axis=1), y0 + (x - x0) * (slope + bend * (x - x1)))


@dataclass(frozen=True, eq=False)
class ConditionalRatio(Statistic):
    """-2 ln of the conditional likelihood ratio at mu, less a constant that is the same for every dataset."""

    mu: float
    likelihood: ConditionalLikelihood
    name = "conditional likelihood ratio"

    def values(self, fits: Fits, rows: Rows) -> Array:
        least = fits.remember(self.likelihood, rows, lambda missing: self.likelihood.least(fits, missing))
        return 2 * (fits.nll(self.mu, rows) - least)

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        """x is the signed root of q0, truncated at z. The observation is its signed root at mu from the mean."""
        position, z = math.sqrt(experiment.observed.t(0.0)), self.likelihood.test.z
        mean = max(position - experiment.observed.signed_root(self.mu), 0.0)

        def deviance(x: float, centre: float) -> float:
            return (x - centre) ** 2 + 2 * float(special.log_ndtr(centre - z))

        def truncated_mean(centre: float) -> float:
            return centre + math.sqrt(2 / math.pi) / float(special.erfcx((z - centre) / math.sqrt(2)))

        def value(x: float) -> float:
            best = 0.0 if x <= truncated_mean(0.0) else root_between(lambda m: truncated_mean(m) - x, 0.0, x, 1e-12)
            return max(deviance(x, mean) - deviance(x, best), 0.0)

        def tails(t: float) -> tuple[float, float]:
            middle = truncated_mean(mean)
            if t <= value(middle):
                return middle, middle
            below = root_between(lambda x: value(x) - t, z, middle, 1e-12) if value(z) > t else -math.inf
            return below, middle + falling_root(lambda step: t - value(middle + step), 1.0, 1e-10)

        return GaussianLaw(position, value, tails), mean
