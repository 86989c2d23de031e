"""The counting channels of a scan. What can be computed for all of them at once is; the rest goes point by point."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from hepsearch_root.bayesian.tables import counting_log_b10
from hepsearch_root.execution.executor import Executor
from hepsearch_root.frequentist.known_background import Counts, within_reach
from hepsearch_root.model.counting_table import CountingChannel
from hepsearch_root.model.spec import Array
from hepsearch_root.procedures.scan.evidence import QUADRATURE
from hepsearch_root.procedures.scan.local import Local, search_point
from hepsearch_root.procedures.scan.plan import Point
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.procedures.search_results import Bands

_BLOCK = 2000


def search_counts(channels: Sequence[CountingChannel], settings: ScanSettings, executor: Executor) -> list[Local]:
    """Channels with the same numbers are searched once."""
    keys = [(x.n, x.b, x.b_error or None, x.m, x.tau) for x in channels]
    distinct = dict(zip(keys, channels, strict=True))
    known = [key for key, channel in distinct.items() if channel.background_is_known]
    n, b = np.array([key[:2] for key in known], dtype=np.float64).reshape(-1, 2).T
    quick = [key for key, fine in zip(known, within_reach(n, b), strict=True) if fine]
    quick *= settings.engine in ("auto", "exact")
    blocks = [np.array([key[:2] for key in quick[i : i + _BLOCK]], np.float64) for i in range(0, len(quick), _BLOCK)]
    done = executor.map(_over_known_backgrounds, settings, blocks, "Scanning")
    found = dict(zip(quick, (local for block in done for local in block), strict=True))
    rest = {key: Point(channel.name, channel) for key, channel in distinct.items() if key not in found}
    searched = executor.map(search_point, replace(settings, bayes="none"), list(rest.values()), "Scanning")
    found |= dict(zip(rest, searched, strict=True))
    if settings.bayes != "none":
        _add_bayes_factors([(distinct[key], local) for key, local in found.items() if local.tested], executor)
    return [found[key] for key in keys]


def _over_known_backgrounds(settings: ScanSettings, rows: Array) -> list[Local]:
    counts, levels = Counts(*rows.T), settings.levels
    log_p, (mu_hat, mu_error) = counts.log_p(), counts.best_fit()
    columns = {"p": np.exp(log_p), "z": 0.0 - special.ndtri_exp(log_p), "log10_p": log_p / math.log(10)}
    columns |= {"statistic": counts.q0(), "mu_hat": mu_hat, "mu_error": mu_error}
    lists = {key: column.tolist() for key, column in columns.items()} | {"engine": ["exact"] * len(rows)}
    if settings.limits:
        limits = counts.limits(levels.cl).T.tolist()
        lists["upper_limit"] = [Bands(observed, expected, None, None, None, "exact") for observed, *expected in limits]
        lists["edge"] = counts.edges(levels.discovery_z, levels.cl).tolist()
    return [Local(dict(zip(lists, row, strict=True))) for row in zip(*lists.values(), strict=True)]


def _add_bayes_factors(searched: Sequence[tuple[CountingChannel, Local]], executor: Executor) -> None:
    groups = ([pair for pair in searched if (pair[0].b is None) == sideband] for sideband in (False, True))
    blocks = [group[i : i + _BLOCK] for group in groups for i in range(0, len(group), _BLOCK)]
    tasks = [[channel for channel, _ in block] for block in blocks]
    for logs, block in zip(executor.map(_log_b10, None, tasks, "Bayes factors"), blocks, strict=True):
        for log, (_, local) in zip(logs, block, strict=True):
            local.set_evidence(log, QUADRATURE)


def _log_b10(_: None, channels: Sequence[CountingChannel]) -> list[float]:
    keys = ("m", "tau") if channels[0].b is None else ("b", "b_error")
    background: dict[str, Any] = {key: [getattr(channel, key) or 0.0 for channel in channels] for key in keys}
    return counting_log_b10([channel.n for channel in channels], **background).tolist()
