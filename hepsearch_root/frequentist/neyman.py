"""Neyman's construction with any ordering, as a confidence set or as a slice of the belt."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import stats

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.fitting.levels import level_set
from hepsearch_root.frequentist.discovery import DiscoveryTest
from hepsearch_root.frequentist.intervals import (
    ConditionalLikelihood,
    ConditionalRatio,
    interval_given_discovery,
    likelihood_ratio_interval,
)
from hepsearch_root.frequentist.inversion import (
    Curve,
    Interval,
    accepted_around,
    accepted_between,
    crossing,
    excluding_impossible,
)
from hepsearch_root.frequentist.orderings import DensityOrdering, Opposite, rising_at
from hepsearch_root.numerics import replicas
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.sampling.distributions import Weighted, at_least, tie_margin
from hepsearch_root.sampling.engine import Engine, Resolution
from hepsearch_root.sampling.ensembles import Ensemble, Family
from hepsearch_root.sampling.experiment import Experiment, OutOfReachError
from hepsearch_root.sampling.statistics import Statistic, TTilde

ORDERINGS = ("central", "density", "likelihood_ratio", "upper", "lower")

TAIL_SHARES = {"central": (0.5, 0.5), "upper": (0.0, 1.0), "lower": (1.0, 0.0)}
"""The shares of 1 - cl that are rejected as excesses and as deficits."""

NEAR_ZERO = 1e-4
"""In standard deviations. At mu = 0 all deficits tie, so it is tested as the limit mu -> 0."""

FARTHEST_FOR_A_COUNT = 120.0
"""In standard deviations. Given no discovery, the last count before the threshold is likeliest at infinite mu."""


@dataclass(frozen=True)
class Acceptance:
    """The values of an observable that are accepted at one mu, and the probability of acceptance."""

    lower: float
    upper: float
    probability: float


@dataclass(frozen=True)
class Construction:
    """An ordering over a family of ensembles; and with a `test`, given the outcome that it had.

    The central, upper and lower orderings rank by the discovery `statistic`, or for q0 by the signed likelihood ratio.
    """

    engine: Engine
    family: Family
    ordering: str
    statistic: Statistic
    cl: float
    test: DiscoveryTest | None = None

    def interval(self) -> Interval:
        if self.ordering != "likelihood_ratio":
            self.engine.experiment.require_rising_signal(f"the {self.ordering} ordering")
        elif self.test is not None and not self.test.rejected:
            self.engine.experiment.require_rising_signal("the likelihood ratio given no discovery")
        if self.ordering in TAIL_SHARES:
            excess, deficit = (self._p_value(tail) for tail in (self._rising, self._falling))
            return between_tails(excess, deficit, self.ordering, self.cl, self.family, self.engine.resolution)
        if self.ordering == "likelihood_ratio" and self.test is None:
            return likelihood_ratio_interval(self.engine, self.family, self.cl)
        if self.ordering == "likelihood_ratio" and self.test is not None and self.test.rejected:
            return interval_given_discovery(self.test, self.family, self.cl)
        return self._around_the_best(excluding_impossible(self._p_value(self._two_sided)))

    def acceptance(self, mu: float, observable: Statistic) -> Acceptance:
        """Each edge cuts off as much of the observable's distribution as the ordering rejects on that side."""
        mu = max(mu, self._start)
        ensemble = self._ensemble(mu)
        tests = [(self._two_sided, 1.0)]
        if self.ordering in TAIL_SHARES:
            tests = list(zip((self._rising, self._falling), TAIL_SHARES[self.ordering], strict=True))
        cuts = tuple(
            (at(mu), float(self.engine.distribution(at(mu), ensemble).critical_value(share * (1 - self.cl))[0]))
            for at, share in tests
            if share
        )
        axis = self.engine.distribution(observable, ensemble)
        verdicts = self.engine.distribution(_Rejected(cuts), ensemble)
        assert isinstance(axis, Weighted)
        assert isinstance(verdicts, Weighted)
        rejected = verdicts.values > 0
        low = axis.values <= np.average(axis.values[~rejected], weights=_weights(axis)[~rejected])
        below, above = (math.exp(axis.log_mass(rejected & side)[0]) for side in (low, ~low))
        lower = -replace(axis, values=-axis.values).upper_quantile(below * (1 + 1e-9))[0] if below else 0.0
        upper = axis.upper_quantile(above * (1 + 1e-9))[0] if above else math.inf
        return Acceptance(float(lower), float(upper), 1 - below - above)

    @property
    def _start(self) -> float:
        return NEAR_ZERO * self.family.scale()

    def _ensemble(self, mu: float) -> Ensemble:
        return self.family.at(mu).given(self.test.outcome if self.test else None)

    def _rising(self, mu: float) -> Statistic:
        return rising_at(self.statistic, mu)

    def _falling(self, mu: float) -> Statistic:
        return Opposite(self._rising(mu))

    def _two_sided(self, mu: float) -> Statistic:
        if self.ordering == "density":
            return DensityOrdering(self.family.at(mu))
        return TTilde(mu) if self.test is None else ConditionalRatio(mu, self._likelihood)

    @cached_property
    def _likelihood(self) -> ConditionalLikelihood:
        assert self.test is not None
        if not self.test.rejected and not self.engine.has_datasets:
            raise NotApplicableError("given no discovery, the likelihood ratio has no asymptotic law: use toys")
        return (ConditionalLikelihood if self.test.rejected else LikelihoodGivenNoDiscovery)(self.test, self.family)

    def _p_value(self, statistic: Callable[[float], Statistic]) -> Curve:
        def log_p(mu: float) -> Replicas:
            distribution = self.engine.distribution(statistic(mu), self._ensemble(mu))
            return distribution.log_sf(distribution.observed)

        return log_p

    def _around_the_best(self, log_p: Curve) -> Interval:
        """The set may be empty, and given the test's outcome, it may lie far from the best fit."""
        estimate = self.engine.experiment.observed.estimate
        scale = self.family.scale()
        steps = np.arange(-2, 2.1, 0.5) if self.test is None else np.arange(-self.test.z, self.test.z + 1)
        candidates = sorted({max(estimate + step * scale, self._start) for step in [0.0, *steps.tolist()]})
        centre = max(candidates, key=lambda mu: log_p(mu)[0])
        resolution = self.engine.resolution
        alpha = 1 - self.cl
        guarded = _unexcluded_if_lost(log_p)
        if resolution.detail is not None and (self.test is None or self.test.rejected):
            return accepted_around(guarded, alpha, self.family, resolution, centre, self._start)
        if log_p(centre)[0] <= math.log(alpha):
            return Interval(())
        # Given no discovery, the set may have no end. Holes and islands are looked for only once it is known to.
        plain = accepted_around(guarded, alpha, self.family, replace(resolution, detail=None), centre, self._start)
        if resolution.detail is None or plain.upper == math.inf:
            return plain
        found = accepted_between(guarded, alpha, self.family, resolution, self._start, 1.1 * plain.upper + 2 * scale)
        return Interval(tuple((0.0 if lower == self._start else lower, upper) for lower, upper in found.pieces))


class LikelihoodGivenNoDiscovery(ConditionalLikelihood):
    """The profile likelihood over the probability of no discovery. Near the threshold, its maximum runs far up."""

    @cached_property
    def table(self) -> tuple[Array, Array]:
        engine = self.test.engine
        test = self.test
        accepted = test.outcome.threshold - 2 * tie_margin(test.outcome.threshold, engine.experiment.fitter.noise)
        nodes = [0.0]
        logs = []
        travelled = 0.0
        one_count = engine.is_exact and len(self.family.at(0.0).centre) == 1
        while travelled < (FARTHEST_FOR_A_COUNT if one_count else 4 * test.z + 10):
            try:  # for a large signal, what is not discovered lies just below the threshold: `tail_z` puts toys there
                found = engine.distribution(test.statistic, self.family.at(nodes[-1]), tail_z=test.z)
            except (OutOfReachError, NotApplicableError):
                break
            if (log_mass := found.log_cdf(accepted)[0]) == -math.inf:
                break
            logs.append(log_mass)
            step = engine.resolution.table * max(1.0, 2 * (travelled - test.z))
            nodes.append(self.family.cell(nodes[-1], min(step, max(2.0, travelled / 10)))[1])
            travelled += self.family.distance(*nodes[-2:])
        return np.array(nodes[: len(logs)]), np.array(logs)


@dataclass(frozen=True)
class _Rejected(Statistic):
    """1 where any of these statistics reaches its critical value, and otherwise 0."""

    cuts: tuple[tuple[Statistic, float], ...]
    name = "rejection"

    def values(self, fits: Fits, rows: Rows) -> Array:
        reached = [at_least(each.values(fits, rows), [value], fits.fitter.noise)[0] for each, value in self.cuts]
        return np.any(reached, axis=0).astype(np.float64)


def between_tails(
    excess: Curve, deficit: Curve, ordering: str, cl: float, family: Family, resolution: Resolution
) -> Interval:
    """The values of mu at which the data are neither too high nor too low, given the log p-value of each.

    Both tails include ties. One p-value and its complement, as the talk has it, would undercover for counts.
    """
    (high, low), scale = TAIL_SHARES[ordering], family.scale()
    start = NEAR_ZERO * scale
    lower = np.zeros(1)
    upper = np.array([math.inf])
    excess = excluding_impossible(excess)
    deficit = excluding_impossible(_unexcluded_if_lost(deficit))
    if high and excess(start)[0] <= math.log(high * (1 - cl)):
        lower = crossing(lambda mu: math.log(high * (1 - cl)) - excess(mu), family, resolution, scale, start)
    if low:
        if deficit(start)[0] <= math.log(low * (1 - cl)):
            return Interval(())
        guess = lower[0] + 3 * scale
        upper = crossing(lambda mu: deficit(mu) - math.log(low * (1 - cl)), family, resolution, guess, start)
    return interval_of(lower, upper)


def interval_of(lower: Replicas, upper: Replicas) -> Interval:
    errors = replicas.error(lower), replicas.error(upper)
    pieces = ((float(lower[0]), float(upper[0])),) if lower[0] < math.inf else ()
    return Interval(pieces, None if errors == (None, None) else (errors[0] or 0.0, errors[1] or 0.0))


def profile_interval(experiment: Experiment, cl: float) -> Interval:
    """Where the profile likelihood ratio is below the chi-squared quantile: MINOS's interval, or Rolke's."""
    return Interval(tuple(level_set(experiment.observed, float(stats.chi2.ppf(cl, 1)), experiment.scale, 1e-8)))


def _unexcluded_if_lost(log_p: Curve) -> Curve:
    """Given no discovery, a large signal can be out of the engine's reach. What cannot be tested is not excluded."""

    def guarded(mu: float) -> Replicas:
        try:
            return log_p(mu)
        except OutOfReachError:
            return np.zeros(1)

    return guarded


def _weights(distribution: Weighted) -> Array:
    return np.exp(distribution.log_weights[0] - distribution.log_weights[0].max())
