"""Curves from the engine that a search has used, so that its toys and fits serve again."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.numerics.replicas import estimate
from hepsearch_root.procedures.diagnostics.curve_results import Curves, Histograms, PowerCurve
from hepsearch_root.procedures.search import Search
from hepsearch_root.procedures.search_results import CLsCurve, Sensitivity, UpperLimit
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.distributions import Distribution
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.statistics import Statistic

POINTS = 32
"""Along a curve of CLs, and across a histogram."""
POWER_POINTS = 20
MARGIN = 1.15
"""Curves go on to this multiple of the last limit or edge."""
UNREACHABLE = (ComputationError, NotApplicableError)


def filled_cls_curve(search: Search, limit: UpperLimit) -> CLsCurve:
    """The curve of the search for the limits, with points added from 0 to beyond them all.

    Toys need new fits at every mu, so their curve gets only the nodes of their grid.
    """
    family = search.cls.family
    grid = search.engine.resolution.grid
    finite = [mu for mu in (limit.observed or 0.0, *limit.expected) if mu < math.inf]
    top = max(finite, default=0.0) or 4 * family.scale()
    mus = np.linspace(0, MARGIN * top, POINTS).tolist()
    if grid is not None:
        step = max(grid, min(family.distance(0.0, top), 100.0) / POINTS)
        mus = sorted({family.cell(mu, step)[0] for mu in mus if mu <= top})
    for mu in mus:
        with suppress(*UNREACHABLE):
            search.cls.at(mu)
    return search.cls_curve()


def curves(
    search: Search, *, test: bool = False, limit: UpperLimit | None = None, sensitivity: Sensitivity | None = None
) -> Curves:
    """The curves for the parts that were computed: the discovery `test`, the `limit` and the `sensitivity`."""
    wanted: dict[str, Callable[[], object]] = {}
    if test:
        wanted["discovery_statistic"] = lambda: _discovery_histograms(search, sensitivity)
    if limit and 0 < (mu := limit.median if limit.observed is None else limit.observed) < math.inf:
        wanted["limit_statistic"] = lambda: _limit_histograms(search, mu)
    if sensitivity and 0 < sensitivity.edge < math.inf:
        wanted["power"] = lambda: _power_curve(search, sensitivity.edge)
    found = {}
    notes = []
    for name, compute in wanted.items():
        try:
            found[name] = compute()
        except UNREACHABLE as stop:
            notes.append(f"The curve '{name}' could not be computed: {stop}.")
    return Curves(**found, notes=notes)  # type: ignore[arg-type]


def _discovery_histograms(search: Search, sensitivity: Sensitivity | None) -> Histograms:
    """The signal shown is mu = 1 if that is expected at 1 to 8 standard deviations, and otherwise one that is."""
    experiment = search.engine.experiment
    mu = 1.0
    if not 1 <= 1 / experiment.scale <= 8:
        mu = sensitivity.edge if sensitivity and 0 < sensitivity.edge < math.inf else 4 * experiment.scale
    signal = experiment.best_fit.at(mu)
    threshold = estimate(search.test.threshold)
    return _histograms(search, search.statistics.discovery, signal, search.levels.discovery_z, threshold)


def _limit_histograms(search: Search, mu: float) -> Histograms:
    return _histograms(search, search.statistics.limit(mu), search.cls.family.at(mu), 0.0, None)


def _histograms(
    search: Search, statistic: Statistic, signal: Ensemble, tail_z: float, threshold: float | None
) -> Histograms:
    engine = search.engine
    experiment = search.engine.experiment

    def both(source: Engine) -> list[Distribution]:
        return [
            source.distribution(statistic, experiment.null, tail_z=tail_z, beside=None if tail_z else signal),
            source.distribution(statistic, signal, beside=None if tail_z else experiment.null),
        ]

    found = both(engine)
    observed = None if experiment.blinded else engine.observe(statistic)
    reach = [estimate(each.upper_quantile(level)) for each in found for level in (0.003, 0.997)]
    ends = [value for value in (*reach, observed, threshold) if value is not None and math.isfinite(value)] or [0.0]
    if search.statistics.has_laws:
        edges = np.linspace(0, 1.05 * max(*ends, 1.0), POINTS + 1)
    elif statistic.name != "count":
        margin = 0.03 * (max(ends) - min(ends)) or 1.0
        edges = np.linspace(min(ends) - margin, max(ends) + margin, POINTS + 1)
    else:
        threshold = None if threshold is None else float(np.ceil(threshold)) - 0.5  # between two counts
        width = max(math.ceil((max(ends) - min(ends)) / (2 * POINTS)), 1)
        edges = np.arange(math.floor(min(ends)) - 0.5, max(ends) + width + 1, width)
    formulae = None
    if search.statistics.has_laws and engine.has_datasets:
        first, second = (_binned(each, edges.tolist()) for each in both(AsymptoticEngine(experiment)))
        formulae = first, second
    background, with_signal = (_binned(each, edges.tolist()) for each in found)
    return Histograms(statistic.name, signal.mu, edges.tolist(), background, with_signal, formulae, observed, threshold)


def _binned(distribution: Distribution, edges: Sequence[float]) -> list[float]:
    tails = [1.0, *(math.exp(distribution.log_sf(edge)[0]) for edge in edges[1:])]
    return [max(lower - upper, 0.0) for lower, upper in pairwise(tails)]


def _power_curve(search: Search, edge: float) -> PowerCurve:
    family = search.engine.experiment.best_fit
    mus = sorted({edge, *np.linspace(0, MARGIN * edge, POWER_POINTS).tolist()})

    def power(mu: float) -> float:
        try:
            return math.exp(search.test.log_power(family.at(mu), small=mu == 0)[0])
        except UNREACHABLE:
            return math.nan

    return PowerCurve(mus, [power(mu) for mu in mus])
