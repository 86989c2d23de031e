"""The coverage of an upper limit over an uncertain background, by exact sums over the counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepsearch_root.bayesian.uncertain_background import (
    MOST_COUNT,
    BackgroundNodes,
    BackgroundPrior,
    log_poisson,
    upper_limits,
    work,
)
from hepsearch_root.numerics.arrays import Array

MOST_WORK = 2e9
"""In terms summed: some tens of seconds."""

_REACH = 5.5
"""In standard deviations: how far from their means the counts are summed."""

_SIGMAS_BELOW = 8.0
"""In standard deviations: how far below its median the background's prior is followed."""

_RARE = 1e-8
"""A drop of the coverage that is smaller gets no point."""

_MOST_DROPS = 250
"""A curve keeps so many of its largest drops."""


@dataclass(frozen=True)
class LimitCoverage:
    """The probability that the limit is at least the true signal `s`, at the background `b`.

    If `b` is `None`, it is averaged over the background's prior. The coverage drops at every possible limit, and `s`
    has a point on each side of each drop. It is lowest, `minimum`, just above the signal `minimum_at`.
    """

    b: float | None
    s: list[float]
    coverage: list[float]
    minimum: float
    minimum_at: float


def coverage_curves(
    background_prior: BackgroundPrior, prior: str, cl: float, true_b: Sequence[float], s_max: float
) -> list[LimitCoverage] | None:
    """The coverage averaged over the background's prior, then at each true one; or `None` if that takes too long.

    With a sideband, its count fluctuates too, and each of its values gives other limits.
    """
    if s_max > MOST_COUNT:
        return None
    law = background_prior.law
    sideband = background_prior.sideband
    spread = BackgroundNodes.of(law, _SIGMAS_BELOW)
    truths = [spread.bulk, *map(BackgroundNodes.known, true_b)]
    counts = np.unique(np.concatenate([truth.counts(signal=s_max, reach=_REACH) for truth in truths]))
    if sideband is None:
        background = BackgroundNodes.of(law)
        if work(counts, background) > MOST_WORK:
            return None
        limits = upper_limits(counts, background, prior, cl)[None]
        chances = [np.ones((1, 1))] * len(truths)
    else:
        if sideband.tau * max(truth.nodes[-1] for truth in truths) > MOST_COUNT / 2:
            return None
        seen = np.unique(np.concatenate([truth.counts(sideband.tau, reach=_REACH) for truth in truths]))
        if len(seen) * (work(counts, spread) + 2e6) > MOST_WORK:
            return None
        backgrounds = (BackgroundNodes.of(sideband.law(m), _SIGMAS_BELOW) for m in seen)
        limits = np.array([upper_limits(counts, each, prior, cl) for each in backgrounds])
        chances = [np.exp(log_poisson(seen[:, None], sideband.tau * truth.nodes)) for truth in truths]
    # A posterior that diverges at 0 has all its mass there.
    limits = np.nan_to_num(limits)
    return [
        _curve(b, truth, chance * truth.weights, counts, limits, s_max)
        for b, truth, chance in zip([None, *map(float, true_b)], truths, chances, strict=True)
    ]


def _curve(
    b: float | None, truth: BackgroundNodes, chances: Array, counts: Array, limits: Array, s_max: float
) -> LimitCoverage:
    """`limits` is (sideband count, count), and `chances` the probability of each (sideband count, true background).

    As the signal passes the limit of an outcome, the coverage drops by its probability. Between drops it rises.
    """
    rows, columns = np.nonzero(limits < s_max)
    order = np.argsort(limits[rows, columns])
    rows = rows[order]
    columns = columns[order]
    missed = np.zeros((len(counts), len(truth.nodes)))
    points = []

    def coverage(signal: float) -> float:
        used = np.flatnonzero(missed.any(axis=1))
        return 1 - float((missed[used] * np.exp(log_poisson(counts[used, None], signal + truth.nodes))).sum())

    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        signal = float(limits[row, column])
        missed[column] += chances[row]
        if (drop := float(chances[row] @ np.exp(log_poisson(counts[column], signal + truth.nodes)))) > _RARE:
            points.append((signal, coverage(signal), drop))
    signals, after, drops = np.array([(0.0, 1.0, 0.0), *points, (s_max, coverage(s_max), 0.0)]).T
    lowest = int(after.argmin())
    kept = np.union1d(np.argsort(-drops)[:_MOST_DROPS], [0, lowest, len(drops) - 1])
    both = np.column_stack([after + drops, after])[kept].ravel().clip(0, 1)
    return LimitCoverage(
        b, signals[kept].repeat(2).tolist(), both.tolist(), max(after[lowest].item(), 0.0), signals[lowest].item()
    )
