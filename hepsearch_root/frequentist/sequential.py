"""The error rate of a test that is repeated as data accumulate, with one threshold on the p-value for all looks."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import optimize, special, stats

from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.quadrature import gauss_legendre
from hepsearch_root.numerics.tails import poisson_window, z_from_log_p

TIE = 1e-7
"""Logarithms of p-values that are this close count as equal."""

_UNDERFLOW = -600.0
_NODES_PER_PANEL = 12


@dataclass(frozen=True, eq=False)
class GaussianLooks:
    """The looks' significances are unit Gaussians, with the correlations sqrt(earlier / later `information`).

    That is the large-sample law of any efficient estimate (Jennison and Turnbull 1997).
    """

    information: Array
    name: ClassVar[str] = "gaussian"

    def log_rate(self, log_p: float) -> float:
        """ln P(some look has a p-value of at most p), as p times the sum of P(no earlier look did | this one does)."""
        z = z_from_log_p(log_p)
        if abs(z) == math.inf:
            return log_p
        rho = np.sqrt(self.information[:-1] / self.information[1:])
        sigma = np.append(np.sqrt(1 - rho**2), 1.0)
        total, below, earlier = 1.0, np.empty(0), np.empty(0)
        for k in range(len(rho)):
            # `earlier` is P(a look before this one crossed | its Z) at the nodes `below`, times their weights.
            above, shares = _panels(z, math.sqrt(max(z, 0) ** 2 + 50), min(sigma[k], 3 / max(z, 1)))
            shares *= np.exp((above.min() ** 2 - above**2) / 2)
            nodes, weights = _panels(z - 10, z, min(sigma[k], sigma[k + 1]))
            centres = rho[k] * np.append(above, nodes)
            crossed = special.ndtr((centres - z) / sigma[k])
            crossed += np.exp(-0.5 * ((below - centres[:, None]) / sigma[k]) ** 2) @ earlier / sigma[k]
            total += 1 - shares @ crossed[: len(above)] / shares.sum()
            below, earlier = nodes, weights * crossed[len(above) :] / math.sqrt(2 * math.pi)
        return min(log_p + math.log(total), 0.0)

    def log_threshold(self, log_alpha: float) -> float:
        """The logarithm of the per-look p-value whose overall rate is alpha."""
        lowest = log_alpha - math.log(len(self.information)) - 0.1
        return float(optimize.brentq(lambda log_p: self.log_rate(log_p) - log_alpha, lowest, log_alpha, xtol=1e-10))


@dataclass(frozen=True, eq=False)
class PoissonLooks:
    """One count, whose known background has reached `backgrounds` at the looks. The sums are exact."""

    backgrounds: Array
    name: ClassVar[str] = "exact"

    def log_rate(self, log_p: float) -> float:
        if log_p < _UNDERFLOW:
            return log_p + math.log(len(self.backgrounds))
        first, alive, rate = 0, np.ones(1), 0.0
        for background, added in zip(self.backgrounds, np.diff(self.backgrounds, prepend=0.0), strict=True):
            # `alive` is the probability of each count from `first` on, and of no crossing so far.
            counts, tails = _tails(background, log_p)
            critical = int(counts[tails <= log_p + TIE][0])
            rate += alive @ stats.poisson.sf(critical - 1 - first - np.arange(len(alive)), added)
            least, most = _window(added, log_p)
            first += least
            if critical <= first:
                break
            alive = np.convolve(alive, stats.poisson.pmf(np.arange(least, most + 1), added))[: critical - first]
            dead = min(max(int(counts[0]) - first, 0), len(alive) - 1)
            first, alive = first + dead, alive[dead:]
        return min(math.log(rate), 0.0)

    def log_threshold(self, log_alpha: float) -> float:
        """The largest p-value that can occur, and whose overall rate is at most alpha."""
        safe = log_alpha - math.log(len(self.backgrounds))
        tails = np.unique(np.concatenate([_tails(background, safe)[1] for background in self.backgrounds]))
        possible = tails[(tails >= tails[tails <= safe].max()) & (tails <= log_alpha + TIE)].tolist()
        return float(possible[max(bisect_right(possible, log_alpha + TIE, key=self.log_rate), 1) - 1])


Looks = GaussianLooks | PoissonLooks


def _panels(lower: float, upper: float, sigma: float) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights that resolve a Gaussian of this width."""
    count = max(math.ceil((upper - lower) / sigma / 4), 2)
    nodes, weights = gauss_legendre(np.linspace(lower, upper, count + 1), _NODES_PER_PANEL)
    return nodes.ravel(), weights.ravel()


def _window(mean: float, log_p: float) -> tuple[int, int]:
    """The counts that matter beside a tail of this size."""
    means = np.array([mean])
    return int(poisson_window(means, 8.0)[0, 0]), int(poisson_window(means, math.sqrt(50 - 2 * log_p))[1, 0])


def _tails(mean: float, log_p: float) -> tuple[Array, Array]:
    """Counts that reach past this p-value, and the logarithm of each one's own."""
    least, most = _window(mean, log_p)
    counts = np.arange(least, most + 2.0)
    with np.errstate(divide="ignore"):
        return counts, np.log(stats.poisson.sf(counts - 1, mean))
