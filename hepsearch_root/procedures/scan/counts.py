"""The counting channels of a scan. What can be computed for all of them at once is; the rest goes point by point."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy import special

from hepsearch_root.bayesian.integrators import Quadrature
from hepsearch_root.bayesian.priors import Intrinsic
from hepsearch_root.counting_tables.bayes_factors import counting_log_b10
from hepsearch_root.counting_tables.known_background import Counts, poisson_tail, within_reach
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.best_fit import SignedFit
from hepsearch_root.model.counting_table import CountingChannel
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.scan.local import Local, add_evidence, search_point
from hepsearch_root.procedures.scan.plan import Point
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.procedures.search_results import Bands
from hepsearch_root.sampling.experiment import Experiment

Item = TypeVar("Item")
Searched = Sequence[tuple[CountingChannel, Local]]

_BLOCK = 2000
"""The channels that a worker computes at once."""


def orders_by_count(points: Sequence[Point], settings: ScanSettings) -> bool:
    """Whether the scan's statistic is the count itself. It must serve every point, and otherwise q0 does."""
    known = all(isinstance(x.source, CountingChannel) and x.source.background_is_known for x in points)
    return known and settings.allows_exact_sums


def search_counts(
    channels: Sequence[CountingChannel], settings: ScanSettings, executor: Executor, *, by_count: bool
) -> list[Local]:
    """Channels with the same numbers are searched once. `by_count` tests with the count, and not with q0."""
    keys = [(x.n, x.b, x.b_error or None, x.m, x.tau) for x in channels]
    distinct = dict(zip(keys, channels, strict=True))
    known = [key for key, channel in distinct.items() if channel.background_is_known and settings.allows_exact_sums]
    n, b = np.array([key[:2] for key in known], dtype=np.float64).reshape(-1, 2).T
    quick = [key for key, fine in zip(known, within_reach(n, b), strict=True) if fine]
    blocks = [np.array([key[:2] for key in block], np.float64) for block in _blocks(quick)]
    done = executor.map(_over_known_backgrounds, (settings, by_count), blocks, "Scanning")
    found = dict(zip(quick, (local for block in done for local in block), strict=True))

    rest = {key: Point(channel.name, channel) for key, channel in distinct.items() if key not in found}
    searched = executor.map(search_point, replace(settings, bayes="none"), list(rest.values()), "Scanning")
    for key, local in zip(rest, searched, strict=True):
        found[key] = local
        if by_count and local.tested:
            _order_by_count(distinct[key], local)

    if settings.bayes != "none":
        tested = [key for key, local in found.items() if local.tested]
        weighed = _weighed([(distinct[key], found[key]) for key in tested], settings, executor)
        found |= zip(tested, weighed, strict=True)
    return [found[key] for key in keys]


def _blocks(items: Sequence[Item]) -> list[Sequence[Item]]:
    return [items[i : i + _BLOCK] for i in range(0, len(items), _BLOCK)]


def _p_columns(log_p: Array) -> dict[str, Any]:
    return {"p": np.exp(log_p), "z": 0.0 - special.ndtri_exp(log_p), "log10_p": log_p / math.log(10)}


def _over_known_backgrounds(context: tuple[ScanSettings, bool], rows: Array) -> list[Local]:
    settings, by_count = context
    counts = Counts(*rows.T)
    columns = _p_columns(counts.log_p(deficits_tie=not by_count))
    columns["statistic"] = counts.n if by_count else counts.q0()
    columns["mu_hat"], columns["mu_error"] = counts.best_fit()
    lists = {key: column.tolist() for key, column in columns.items()} | {"engine": ["exact"] * len(rows)}
    fits = np.column_stack([counts.n, counts.b, *counts.signed_interval()]).tolist()
    lists["signed"] = [SignedFit(n - b, math.sqrt(n), (lower, upper)) if n else None for n, b, lower, upper in fits]
    if settings.limits:
        limits = counts.limits(settings.levels.cl).T.tolist()
        lists["upper_limit"] = [Bands(observed, expected, None, None, None, "exact") for observed, *expected in limits]
        lists["edge"] = counts.edges(settings.levels.discovery_z, settings.levels.cl).tolist()
    values = (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    return [Local(each, known_background=b) for each, b in zip(values, counts.b.tolist(), strict=True)]


def _order_by_count(channel: CountingChannel, local: Local) -> None:
    """Turn a test by q0 into one by the count. They differ only for a deficit."""
    local.values["statistic"] = channel.n
    if channel.b is not None and channel.n <= channel.b:
        log_p = np.log(poisson_tail(np.ceil(channel.n), np.array(channel.b)))
        local.values |= {key: float(value) for key, value in _p_columns(log_p).items()}
        local.values |= {"z_error": None, "is_bound": False}


def _weighed(searched: Searched, settings: ScanSettings, executor: Executor) -> list[Local]:
    """The points with their Bayes factors: all at once for the intrinsic prior, and otherwise one by one."""
    if settings.prior != Intrinsic() or settings.interval_prior is not None:
        return list(executor.map(_weighed_alone, settings, searched, "Bayes factors"))
    with_sideband = [pair for pair in searched if pair[0].b is None]
    without = [pair for pair in searched if pair[0].b is not None]
    blocks = [*_blocks(with_sideband), *_blocks(without)]
    tasks = [[channel for channel, _ in block] for block in blocks]
    done = executor.map(_log_b10, settings.background_prior, tasks, "Bayes factors")
    for logs, block in zip(done, blocks, strict=True):
        for log, (_, local) in zip(logs, block, strict=True):
            local.set_evidence(log, None, Quadrature.name)
    return [local for _, local in searched]


def _weighed_alone(settings: ScanSettings, searched: tuple[CountingChannel, Local]) -> Local:
    channel, local = searched
    with local.attempting("Bayes factor"):
        add_evidence(local, Experiment(channel.workspace(), settings.minimizer), settings)
    return local


def _log_b10(background_prior: str, channels: Sequence[CountingChannel]) -> list[float]:
    keys = ("m", "tau") if channels[0].b is None else ("b", "b_error")
    background: dict[str, Any] = {key: [getattr(channel, key) or 0.0 for channel in channels] for key in keys}
    counts = [channel.n for channel in channels]
    return counting_log_b10(counts, **background, background_prior=background_prior).tolist()
