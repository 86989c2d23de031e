"""Credible regions that are level sets of a score, and the significance test that follows from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.interpolate import CubicSpline

from hepsearch_root.bayesian.posterior import Posterior
from hepsearch_root.model.observables import Observables
from hepsearch_root.numerics.arrays import Array

Pieces = tuple[tuple[float, float], ...]

_LOSS_GROUPS = 900
"""The intrinsic loss is taken between about so many groups of cells, since it costs their square."""

_DEEPEST = -1e4
"""Stands for the logarithm of a density of 0."""


@dataclass(frozen=True, eq=False)
class LevelSets:
    """The regions where `score`, given as (replica, edge of the posterior's cells), is highest."""

    posterior: Posterior
    score: Array

    def region(self, level: float, replica: int = 0) -> Pieces:
        """The one that holds this much of the posterior."""
        score = self.score[replica]
        masses = self.posterior.masses[replica]
        edges = self.posterior.edges
        cut = optimize.brentq(lambda cut: masses @ _share_above(score, cut) - level, score.min() - 1, score.max() + 1)
        inside = score > cut
        at = np.flatnonzero(inside[1:] != inside[:-1])
        crossings = edges[at] + (cut - score[at]) / (score[at + 1] - score[at]) * (edges[at + 1] - edges[at])
        ends = np.concatenate([edges[:1][inside[:1]], crossings, edges[-1:][inside[-1:]]]).tolist()
        return tuple(zip(ends[::2], ends[1::2], strict=True))

    def null_level(self) -> tuple[float, bool]:
        """The smallest alpha whose 1 - alpha region leaves out mu = 0, and whether that is only an upper bound."""
        posterior = self.posterior
        score = self.score[0]
        density = posterior.log_density(posterior.middles)[0]
        cut = float(np.interp(0.0, posterior.edges, score, left=-np.inf, right=-np.inf))
        # The tail beyond the table is unknown, so the cut must stay well inside it.
        trusted = np.flatnonzero(density > density[-1] + 4)
        floor = score[trusted[-1]] if len(trusted) and posterior.lost_above > 0 else -np.inf
        return float(min(posterior.masses[0] @ _share_above(-score, -max(cut, floor)), 1.0)), bool(floor > cut)


def _share_above(score: Array, cut: float) -> Array:
    """Of each cell, with the score linear between its edges. Ties count."""
    high = np.maximum(score[1:], score[:-1])
    low = np.minimum(score[1:], score[:-1])
    return np.divide(high - cut, high - low, out=1.0 * (high >= cut), where=high > low).clip(0, 1)


def _density(posterior: Posterior) -> Array:
    edges = posterior.edges.copy()
    edges[[0, -1]] += 1e-6 * (edges[[1, -2]] - edges[[0, -1]])
    return posterior.log_density(edges).clip(_DEEPEST)


def _likelihood(posterior: Posterior) -> Array:
    return posterior.marginal.log_likelihood(posterior.edges)


def _intrinsic(posterior: Posterior) -> Array:
    """Minus the posterior mean of Bernardo's loss: the smaller of the two Kullback-Leibler divergences."""
    marginal = posterior.marginal
    cells = len(posterior.middles)
    starts = np.arange(0, cells, max(cells // _LOSS_GROUPS, 1))
    weights = posterior.masses[0] + 1e-300
    places = np.add.reduceat(weights * posterior.middles, starts) / np.add.reduceat(weights, starts)
    divergence = _divergences(marginal.space.model.observables, marginal.means(places))
    loss = np.add.reduceat(posterior.masses, starts, axis=1) @ np.minimum(divergence, divergence.T)
    apart = np.unique(marginal.place_of(places).round(6), return_index=True)[1]
    if len(apart) < 2:
        return np.zeros((len(loss), cells + 1))
    spline = CubicSpline(marginal.place_of(places[apart]), loss[:, apart], axis=1)
    return -spline(marginal.place_of(posterior.edges.clip(places[0])))


def _divergences(observables: Observables, means: Array) -> Array:
    """KL(row || column) between the laws of datasets with these rows of means."""
    poisson = observables.poisson
    counts = means[:, poisson].clip(1e-300)
    middle = counts[len(counts) // 2]
    logs = np.log(counts) - np.log(middle)
    totals = (counts - middle).sum(axis=1)
    pulls = (means[:, ~poisson] - means[0, ~poisson]) / observables.sigma[~poisson]
    squares = (pulls**2).sum(axis=1) / 2
    own = (counts * logs).sum(axis=1) - totals + squares
    return own[:, None] + (totals + squares) - counts @ logs.T - pulls @ pulls.T


SCORES: dict[str, Callable[[Posterior], Array]] = {"hpd": _density, "likelihood": _likelihood, "intrinsic": _intrinsic}
