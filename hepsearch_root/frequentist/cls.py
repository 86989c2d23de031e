"""CLs: the ratio of two tails, and the upper limits that follow from it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy import special

from hepsearch_root.fitting.levels import FAR_BASIN, Basin, basins, joined
from hepsearch_root.frequentist.inversion import Interval, accepted_in_basins, last_crossing
from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.sampling.distributions import Distribution, Weighted
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Condition, Ensemble, Family
from hepsearch_root.sampling.experiment import OutOfReachError
from hepsearch_root.sampling.statistics import Statistic

BANDS = (-2, -1, 0, 1, 2)
"""The quantiles of the expected results, in standard deviations."""


@dataclass(frozen=True)
class Tails:
    """At one mu: ln P(as signal-poor as observed) with and without signal, and ln CLs at each of the `BANDS`."""

    with_signal: Replicas
    without_signal: Replicas
    expected: tuple[Replicas, ...]

    @property
    def observed(self) -> Replicas:
        """ln CLs. Both tails include ties: the denominator is not 1 minus the discovery p-value."""
        return _log_ratio(self.with_signal, self.without_signal)


class CLs:
    """CLs against mu, for a family of ensembles, and if there is a `condition`, given that outcome of the test."""

    def __init__(
        self,
        engine: Engine,
        statistic: Callable[[float], Statistic],
        family: Family,
        condition: Condition | None = None,
    ) -> None:
        self.engine = engine
        self.statistic = statistic
        self.family = family
        self.condition = condition
        self.evaluated: dict[float, Tails] = {}
        self._efforts: dict[float, int] = {}

    def at(self, mu: float, *, alone: bool = False) -> Tails:
        """With `alone`, toys are thrown at this very mu, as suits a single point."""
        if self._efforts.get(mu, -1) < self.engine.effort:
            one = np.zeros(1)
            none = np.array([-np.inf])
            try:
                signal = self.family.at(mu)
                tails = self._tails(signal.alone() if alone else signal) if mu else Tails(one, one, (one,) * len(BANDS))
            except NegativeMeanError:
                tails = Tails(none, one, (none,) * len(BANDS))
            self.evaluated[mu] = tails
            self._efforts[mu] = self.engine.effort
        return self.evaluated[mu]

    def observed_limit(self, cl: float, guess: float | None = None) -> Replicas:
        """The value above which every mu is excluded."""
        best = self.engine.experiment.observed.positive.estimate
        return self._limit(self._observed, cl, guess or best + 2 * self.family.scale(), self._observed_basins)

    def allowed(self, cl: float, limit: float) -> Interval:
        """The values from 0 to the observed `limit` that are not excluded. Only a second minimum leaves gaps."""
        first, *others = self._observed_basins
        if limit < first.upper or not others:
            return Interval(((0.0, limit),))
        best = self.engine.experiment.observed.positive.estimate
        resolution = replace(self.engine.resolution, detail=None)
        above = [first._replace(lower=best, bottom=best), *others]
        *lower, last = joined(
            [(0.0, best), *accepted_in_basins(self._observed, 1 - cl, self.family, resolution, above).pieces]
        )
        return Interval((*lower, (min(last[0], limit), limit)))

    def _observed(self, mu: float) -> Replicas:
        tails = self.at(mu)
        if tails.without_signal[0] == -np.inf:
            raise OutOfReachError(f"at mu = {mu:.4g}, no background outcome is as signal-poor as the observed one")
        return tails.observed

    @cached_property
    def _observed_basins(self) -> list[Basin]:
        """From the best fit upward, since no smaller mu is excluded. Basins far from the data are left out."""
        observed = self.engine.experiment.observed.positive
        return [basin for basin in basins(observed, FAR_BASIN) if basin.bottom >= observed.estimate]

    @cached_property
    def _expected_basins(self) -> list[Basin]:
        return basins(self.engine.experiment.asimov.positive, FAR_BASIN)

    def expected_limit(self, band: int, cl: float, guess: float | None = None) -> Replicas:
        """The limit at one of the `BANDS`."""
        if guess is None or guess == math.inf:
            guess = (band - special.ndtri((1 - cl) * special.ndtr(band))) * self.family.scale()
        return self._limit(partial(self._expected, BANDS.index(band)), cl, guess, self._expected_basins)

    def _expected(self, index: int, mu: float) -> Replicas:
        return self.at(mu).expected[index]

    def _limit(self, log_cls: Callable[[float], Replicas], cl: float, guess: float, where: list[Basin]) -> Replicas:
        return last_crossing(
            lambda mu: log_cls(mu) - math.log1p(-cl), self.family, self.engine.resolution, guess, where
        )

    def _tails(self, ensemble: Ensemble) -> Tails:
        statistic = self.statistic(ensemble.mu)
        background = self.family.at(0.0)
        signal = self.engine.distribution(statistic, ensemble.given(self.condition), beside=background)
        null = self.engine.distribution(statistic, background.given(self.condition), beside=ensemble)
        expected = () if self.condition else _bands(signal, null)
        return Tails(signal.log_sf(signal.observed), null.log_sf(null.observed), expected)


def _bands(signal: Distribution, null: Distribution) -> tuple[Replicas, ...]:
    """The quantiles of ln CLs without signal. As a rule CLs falls with the statistic, so they are the statistic's.

    It need not, where the two ensembles differ much in their nuisance parameters. Outcomes are then ranked by CLs.
    """

    def at(values: Iterable[Replicas]) -> tuple[Replicas, ...]:
        return tuple(_log_ratio(signal.log_sf(value), null.log_sf(value)) for value in values)

    levels = special.ndtr(BANDS).tolist()
    found = at(map(null.upper_quantile, levels))
    rising = all(lower[0] <= upper[0] + 1e-9 for lower, upper in pairwise(found))
    if rising or not (isinstance(signal, Weighted) and isinstance(null, Weighted)):
        return found
    log_cls = _log_ratio(signal.log_tails(null.values), null.log_tails(null.values))
    return at(null.quantiles_along(np.argsort(log_cls, kind="stable"), levels))


def _log_ratio(numerator: Replicas, denominator: Replicas) -> Replicas:
    with np.errstate(invalid="ignore"):
        return np.where(numerator == -np.inf, -np.inf, numerator - denominator)
