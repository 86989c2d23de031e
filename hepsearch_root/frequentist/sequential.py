"""The error rate of a test that is repeated as data accumulate, with one threshold on the p-value for all looks."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import optimize, special, stats

from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.quadrature import gauss_legendre
from hepsearch_root.numerics.tails import poisson_window, z_from_log_p
from hepsearch_root.sampling.distributions import with_ties

_UNDERFLOW = -600.0
"""Below this log p the sums would underflow, and Bonferroni's bound takes their place."""

_REACH = 10.0
"""In standard deviations: a look this far below the threshold adds nothing to the integrals."""

_NODES_PER_PANEL = 12


@dataclass(frozen=True, eq=False)
class GaussianLooks:
    """The looks' significances are unit Gaussians, with the correlations sqrt(earlier / later `information`).

    That is the large-sample law of any efficient estimate (Jennison and Turnbull 1997).
    """

    information: Array
    name: ClassVar[str] = "gaussian"

    def log_rate(self, log_p: float) -> float:
        """ln P(some look has a p-value of at most p), as p times the sum of P(no earlier look did | this one does).

        Given the next look's Z = x, this look's is Gaussian with mean rho x and width sigma. So c(x), the probability
        that any look before the next has crossed the threshold z, follows from the same function of this look:

            c_next(x) = Phi((rho x - z) / sigma) + integral over y < z of c(y) N(y; rho x, sigma) dy
        """
        z = z_from_log_p(log_p)
        if abs(z) == math.inf:
            return log_p
        rhos = np.sqrt(self.information[:-1] / self.information[1:])
        sigmas = np.append(np.sqrt(1 - rhos**2), 1.0)
        effective_looks = 1.0
        previous_nodes = np.empty(0)
        previous_terms = np.empty(0)  # c(y) dy / sqrt(2 pi) at those nodes
        for rho, sigma, next_sigma in zip(rhos, sigmas, sigmas[1:], strict=False):
            above, tail_weights = _gaussian_tail(z, sigma)
            below, weights = _panels(z - _REACH, z, min(sigma, next_sigma))
            centres = rho * np.append(above, below)
            crossed = special.ndtr((centres - z) / sigma)
            crossed += np.exp(-0.5 * ((previous_nodes - centres[:, None]) / sigma) ** 2) @ previous_terms / sigma
            crossed_above, crossed_below = np.split(crossed, [len(above)])
            effective_looks += 1 - tail_weights @ crossed_above
            previous_nodes = below
            previous_terms = weights * crossed_below / math.sqrt(2 * math.pi)
        return min(log_p + math.log(effective_looks), 0.0)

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
        """ln P(some look has a p-value of at most p), by following the counts that have not yet crossed."""
        if log_p < _UNDERFLOW:
            return log_p + math.log(len(self.backgrounds))
        rate = 0.0
        first = 0
        alive = np.ones(1)  # the probability of each count from `first` on, and of no crossing so far
        for background, added in zip(self.backgrounds, np.diff(self.backgrounds, prepend=0.0), strict=True):
            counts, tails = _tails(background, log_p)
            critical = int(counts[tails <= with_ties(log_p)][0])
            missing = critical - first - np.arange(len(alive))
            rate += alive @ stats.poisson.sf(missing - 1, added)

            least, most = _window(added, log_p)
            first += least
            if critical <= first:
                break
            new_events = stats.poisson.pmf(np.arange(least, most + 1), added)
            alive = np.convolve(alive, new_events)[: critical - first]

            negligible = min(max(int(counts[0]) - first, 0), len(alive) - 1)
            first += negligible
            alive = alive[negligible:]
        return min(math.log(rate), 0.0)

    def log_threshold(self, log_alpha: float) -> float:
        """The largest p-value that can occur, and whose overall rate is at most alpha."""
        safe = log_alpha - math.log(len(self.backgrounds))
        tails = np.unique(np.concatenate([_tails(background, safe)[1] for background in self.backgrounds]))
        possible = tails[(tails >= tails[tails <= safe].max()) & (tails <= with_ties(log_alpha))].tolist()
        allowed = bisect_right(possible, with_ties(log_alpha), key=self.log_rate)
        return float(possible[max(allowed - 1, 0)])


Looks = GaussianLooks | PoissonLooks


def _panels(lower: float, upper: float, sigma: float) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights that resolve a Gaussian of this width."""
    count = max(math.ceil((upper - lower) / sigma / 4), 2)
    nodes, weights = gauss_legendre(np.linspace(lower, upper, count + 1), _NODES_PER_PANEL)
    return nodes.ravel(), weights.ravel()


def _gaussian_tail(z: float, sigma: float) -> tuple[Array, Array]:
    """Nodes and normalised weights of a unit Gaussian above z, down to e^-25 of its peak, which resolve `sigma`."""
    nodes, weights = _panels(z, math.sqrt(max(z, 0) ** 2 + 50), min(sigma, 3 / max(z, 1)))
    weights = weights * np.exp((nodes.min() ** 2 - nodes**2) / 2)
    return nodes, weights / weights.sum()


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
