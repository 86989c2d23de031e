"""Two-sided intervals with likelihood-ratio ordering: as if no test had been made, and given a discovery."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.fitting.levels import FAR_BASIN, Basin, basins, basins_of_table, level_set
from hepsearch_root.frequentist.discovery import SURELY_DISCOVERED, DiscoveryTest
from hepsearch_root.frequentist.inversion import Interval, accepted_around, accepted_in_basins
from hepsearch_root.model.model import POI
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.numerics.roots import falling_root, root_between
from hepsearch_root.sampling.distributions import GaussianLaw
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble, Family
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Statistic, TTilde

FARTHEST_BEYOND_THRESHOLD = 12.0
"""In standard deviations. The table of the power ends here, even if nuisance parameters keep the power below 1."""

MOST_NODES = 2000
"""Or after so many values of mu."""

FEW_DATASETS = 500
"""So few are fitted all at once, which is quicker than fitting them as they come to be needed."""

FINEST_GENERAL_STEP = 0.15
"""In standard deviations: the finest table of a signal that need not rise, which fits every dataset at every node."""

POWER_NOISE = 0.02
"""A fall of the log power by less than this, from one node to the next, is taken for Monte Carlo noise."""


def likelihood_ratio_interval(engine: Engine, family: Family, cl: float) -> Interval:
    """The interval of Feldman and Cousins, with the nuisance parameters as the family treats them."""

    def log_p(mu: float) -> Replicas:
        distribution = engine.distribution(TTilde(mu), family.at(mu))
        return distribution.log_sf(distribution.observed)

    return accepted_in_basins(log_p, 1 - cl, family, engine.resolution, basins(engine.experiment.observed, FAR_BASIN))


def interval_given_discovery(test: DiscoveryTest, family: Family, cl: float) -> Interval:
    """The same construction on the critical region alone, ordered by the ratio of conditional likelihoods."""
    engine = test.engine
    experiment = engine.experiment
    is_plain = experiment.is_one_sided and experiment.is_monotonic
    likelihood = ConditionalLikelihood(test, family) if is_plain else GeneralConditionalLikelihood(test, family)

    def log_p(mu: float) -> Replicas:
        distribution = engine.distribution(ConditionalRatio(mu, likelihood), family.at(mu).given(test.outcome))
        return distribution.log_sf(distribution.observed)

    if isinstance(likelihood, GeneralConditionalLikelihood):
        return accepted_in_basins(log_p, 1 - cl, family, engine.resolution, likelihood.observed_basins())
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
        self.test = test
        self.family = family
        possible = test.engine.experiment.null.centre[: family.model.bins].any()
        self.start = 0.0 if possible else 1e-9 * family.scale()
        """With no background there is no discovery at mu = 0 to condition on, so 0 is taken as a limit."""

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """Values of mu, and the log power at each."""
        step = self.test.engine.resolution.table
        nodes = [self.start]
        log_powers = []
        travelled = 0.0
        while True:
            log_powers.append(self.test.log_power(self.family.at(nodes[-1]), small=True)[0])
            certain = log_powers[-1] > -1e-3 * step**3  # 1 - power is below the error of interpolating the table
            too_far = travelled > self.test.z + FARTHEST_BEYOND_THRESHOLD or len(nodes) > MOST_NODES
            if len(nodes) > 3 and (certain or too_far):
                break
            nodes.append(self.family.cell(nodes[-1], step)[1])
            travelled += self.family.distance(nodes[-2], nodes[-1])
        possible = np.isfinite(log_powers)
        return np.array(nodes)[possible], np.array(log_powers)[possible]

    def observed_estimate(self) -> float:
        """The node at which the conditional likelihood of the observation is largest. Beyond the table it is mu-hat."""
        observed = self.test.experiment.observed
        nodes, log_powers = self.table
        deviances = np.array([observed.t(mu) for mu in nodes.tolist()]) + 2 * log_powers
        best = int(np.argmin(deviances))
        return float(nodes[best]) if best < len(nodes) - 1 else observed.estimate

    def least(self, fits: Fits, rows: Rows) -> Array:
        """For each dataset, the minimum over mu of its profile NLL plus the log power."""
        nodes, log_powers = self.table
        least = fits.best_nll(rows) + log_powers[-1]
        within_table = fits.mu_hat(rows) < nodes[-1]
        rows = rows[within_table]
        # Above mu-hat the NLL rises. Once the power rises too, no later node can be the minimum, and none is fitted.
        rising_from = np.flatnonzero(np.diff(log_powers, prepend=np.inf) < -POWER_NOISE)[-1]
        last_needed = np.maximum(np.searchsorted(nodes, fits.mu_hat(rows)), rising_from) + 2
        curves = np.full((len(rows), len(nodes)), np.inf)
        for i, mu in enumerate(nodes.tolist()):
            needed = i <= last_needed
            curves[needed, i] = fits.nll(mu, rows[needed]) + log_powers[i]
        least[within_table] = _parabolic_minimum(nodes, curves)
        return least


class GeneralConditionalLikelihood(ConditionalLikelihood):
    """The same for any range and any formula. The table covers every stretch of mu in which the power is below 1."""

    def __init__(self, test: DiscoveryTest, family: Family) -> None:
        super().__init__(test, family)
        experiment = test.experiment
        if not test.engine.has_datasets:
            experiment.require_rising_signal("the asymptotic law of a conditional result")
        if experiment.model.lower[POI] < 0 and not experiment.model.two_sided:
            raise NotApplicableError(
                f"a one-sided test has next to no power for {experiment.poi} < 0, so that nothing can be said of those "
                "values given a discovery. Make the test two-sided, or leave them out of the range"
            )

    @cached_property
    def table(self) -> tuple[Array, Array]:
        family = self.family
        step = max(self.test.engine.resolution.table, FINEST_GENERAL_STEP)
        nodes: set[float] = set()
        for lower, upper in level_set(
            self.test.experiment.asimov, (self.test.z + SURELY_DISCOVERED) ** 2, family.scale(), 1e-2
        ):
            if math.isinf(upper - lower):
                raise NotApplicableError(
                    "other parameters can hide a signal of any strength, so the power never nears 1"
                )
            mu = lower
            while mu < upper and len(nodes) < MOST_NODES:
                nodes.add(mu)
                mu = family.cell(math.nextafter(mu, upper) if mu else 0.0, step)[1]
            nodes.add(upper)
        possible = [mu for mu in sorted(nodes) if family.distance(mu, mu) == 0]
        log_powers = np.array([self.test.log_power(family.at(mu), small=True)[0] for mu in possible])
        return np.array(possible)[log_powers > -np.inf], log_powers[log_powers > -np.inf]

    def observed_basins(self) -> list[Basin]:
        """Those of the observation's conditional likelihood."""
        observed = self.test.experiment.observed
        nodes, log_powers = self.table
        landmarks = [mu for basin in basins(observed) for mu in basin if math.isfinite(mu)]
        mus = np.union1d(nodes, landmarks)
        deviances = np.array([observed.t(mu) for mu in mus.tolist()]) + 2 * np.interp(mus, nodes, log_powers)
        return basins_of_table(mus, deviances, observed.range)

    def least(self, fits: Fits, rows: Rows) -> Array:
        if len(fits.data) > FEW_DATASETS:
            return self._least(fits, rows)
        return fits.remember((self, "all"), fits.all_rows, partial(self._least, fits))[rows]

    def _least(self, fits: Fits, rows: Rows) -> Array:
        nodes, log_powers = self.table
        curves = np.column_stack([fits.nll(mu, rows) for mu in nodes.tolist()]) + log_powers
        at_best_fit = fits.best_nll(rows) + np.interp(fits.mu_hat(rows), nodes, log_powers)
        return np.minimum(_parabolic_minimum(nodes, curves), at_best_fit)


def _parabolic_minimum(nodes: Array, curves: Array) -> Array:
    """The minimum of each row, from the parabola y0 + (x - x0)(slope + bend (x - x1)) around its lowest node."""
    middle = curves.argmin(axis=1).clip(1, len(nodes) - 2)
    neighbours = middle + np.array([[-1], [0], [1]])
    x0, x1, x2 = nodes[neighbours]
    y0, y1, y2 = curves[np.arange(len(curves)), neighbours]
    with np.errstate(invalid="ignore", divide="ignore"):
        slope = (y1 - y0) / (x1 - x0)
        bend = ((y2 - y1) / (x2 - x1) - slope) / (x2 - x0)
        vertex = ((x0 + x1) / 2 - slope / (2 * bend)).clip(x0, x2)
        lowest = y0 + (vertex - x0) * (slope + bend * (vertex - x1))
    return np.minimum(curves.min(axis=1), np.where(np.isfinite(lowest), lowest, np.inf))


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
        """x is the signed root of q0, truncated at z. The observation is its signed root at mu from the mean.

        `conditional_law` says where those two roots are one variable.
        """
        position = math.sqrt(experiment.observed.t(0.0))
        mean = max(position - experiment.observed.signed_root(self.mu), 0.0)
        truncated = _TruncatedGaussian(self.likelihood.test.z, mean)
        return GaussianLaw(position, truncated.ratio, truncated.tails), mean


@dataclass(frozen=True)
class _TruncatedGaussian:
    """The likelihood ratio of a `mean` >= 0, for a unit Gaussian x that is seen only above `threshold`."""

    threshold: float
    mean: float

    def ratio(self, x: float) -> float:
        """-2 ln of the ratio. The estimate is the mean for which x is the average of what is seen."""
        estimate = 0.0
        if x > self._average(0.0):
            estimate = root_between(lambda mean: self._average(mean) - x, 0.0, x, 1e-12)
        return max(self._deviance(x, self.mean) - self._deviance(x, estimate), 0.0)

    def tails(self, t: float) -> tuple[float, float]:
        """The values of x below and above which the ratio exceeds t."""
        middle = self._average(self.mean)
        if t <= self.ratio(middle):
            return middle, middle
        below = -math.inf
        if self.ratio(self.threshold) > t:
            below = root_between(lambda x: self.ratio(x) - t, self.threshold, middle, 1e-12)
        return below, middle + falling_root(lambda step: t - self.ratio(middle + step), 1.0, 1e-10)

    def _deviance(self, x: float, mean: float) -> float:
        """-2 ln(phi(x - mean) / Phi(mean - threshold)), up to a constant."""
        return (x - mean) ** 2 + 2 * float(special.log_ndtr(mean - self.threshold))

    def _average(self, mean: float) -> float:
        """E[x] = mean + phi(d) / Phi(-d), with d = threshold - mean."""
        return mean + math.sqrt(2 / math.pi) / float(special.erfcx((self.threshold - mean) / math.sqrt(2)))
