"""Neyman-Pearson tests: the critical region, its size and power, and the curve of p0 against p1."""

import math

import numpy as np
from scipy import special

from hepsearch_root.frequentist.discovery import DiscoveryTest
from hepsearch_root.frequentist.orderings import SimpleRatio
from hepsearch_root.frequentist.settings import Levels, Statistics
from hepsearch_root.frequentist.user_statistic import UserStatistic
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas, error, estimate
from hepsearch_root.procedures.calibration.grid import check_possible, grid, reach
from hepsearch_root.procedures.calibration.results import PowerResult, PValueCurve
from hepsearch_root.procedures.method import Method, warnings_after
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.procedures.search import Search, check_background_is_possible
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Condition
from hepsearch_root.sampling.statistics import Count, Statistic

POINTS = 40
LOWEST_Z, Z_STEP = -3.0, 0.1
"""The p0 of the curve's points, in standard deviations."""


def run_power(
    engine: Engine, statistics: Statistics, levels: Levels, alternative: float | None, mus: list[float] | None
) -> PowerResult:
    experiment = engine.experiment
    family = experiment.best_fit
    check_background_is_possible(experiment)
    check_possible(family, [*(mus or ()), alternative or 0.0])
    if alternative is not None and statistics.has_laws:
        statistics = Statistics(SimpleRatio.name, SimpleRatio(alternative), statistics.limit)

    search = Search(engine, statistics, levels)
    test = search.test
    edge = estimate(search.edge)
    notable = edge if 0 < edge < math.inf else reach(family, levels.discovery_z + 2)
    mus = mus or grid(family, 1.25 * notable, POINTS)
    powers = [_power(test, mu) for mu in mus]
    curve = _p0_against_p1(test, alternative or notable)
    method = Method.of(engine, statistics.name)
    return PowerResult(
        alpha=test.alpha,
        alternative=alternative,
        critical_value=_critical_value(test, notable),
        critical_count=_critical_count(test, notable),
        size=math.exp(test.log_power(experiment.null, small=True)[0]),
        alternative_power=None if alternative is None else estimate(_power(test, alternative)),
        cl=levels.cl,
        edge=edge,
        edge_error=error(search.edge),
        mu=mus,
        power=[estimate(power) for power in powers],
        power_errors=[error(power) or 0.0 for power in powers] if engine.is_random else None,
        p0_p1=curve,
        method=method,
        warnings=warnings_after(engine) + search.notes,
        model=ModelSummary.of(experiment.workspace),
        provenance=method.provenance(experiment.workspace),
    )


def _power(test: DiscoveryTest, mu: float) -> Replicas:
    family = test.experiment.best_fit
    return np.exp(test.log_power(family.at(mu), small=family.distance(0.0, mu) < test.z - 1))


def _critical_value(test: DiscoveryTest, signal: float) -> float:
    """Where outcomes are listed, the least value that is rejected, and not just one above the last that is accepted."""
    if not test.engine.is_exact:
        return estimate(test.threshold)
    return float(_rejected(test, test.statistic, signal).min())


def _critical_count(test: DiscoveryTest, signal: float) -> int | None:
    model = test.experiment.model
    rises = test.experiment.is_monotonic and not model.two_sided
    plain = rises and test.experiment.is_plain_count and not isinstance(test.statistic, UserStatistic)
    return round(_rejected(test, Count((0,)), signal).min()) if plain and test.engine.is_exact else None


def _rejected(test: DiscoveryTest, statistic: Statistic, signal: float) -> Array:
    """The values of a statistic in the critical region. The `signal` reaches it where the background cannot."""
    ensemble = test.experiment.best_fit.at(signal).given(Condition(test.statistic, test.threshold, test.z, True))
    found = test.engine.distribution(statistic, ensemble)
    assert isinstance(found, Weighted)
    return found.values


def _p0_against_p1(test: DiscoveryTest, mu: float) -> PValueCurve:
    engine = test.engine
    experiment = test.experiment
    null = engine.distribution(test.statistic, experiment.null, tail_z=test.z)
    signal = engine.distribution(test.statistic, experiment.best_fit.at(mu), beside=experiment.null)
    levels = special.ndtr(-np.arange(LOWEST_Z, test.z + 1, Z_STEP))
    values = sorted({estimate(null.upper_quantile(level)) for level in levels.tolist()})
    pairs = dict.fromkeys((math.exp(null.log_sf(t)[0]), math.exp(signal.log_cdf(t)[0])) for t in values)
    observed = (None, None) if experiment.blinded else (test.p_value.p, math.exp(signal.log_cdf(signal.observed)[0]))
    return PValueCurve(mu, [p0 for p0, _ in pairs], [p1 for _, p1 in pairs], *observed)
