"""The exact engine's results for many counts over known backgrounds, all at once.

With one bin and no nuisance parameter, every statistic is monotone in the count, so its law is the Poisson law itself.
P(N >= n) and P(N <= n) are regularised gamma functions of the mean, and limits and edges are their inverses.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.numerics.arrays import Array

LARGEST_BACKGROUND = 1e6
"""Above this, the gamma functions lose digits in their tails."""

SMALLEST_TAIL = 1e-280
"""A smaller probability is about to underflow."""

_HALVINGS = 45
"""A bisection ends within 3e-14 of its range."""


def within_reach(n: Array, b: Array) -> NDArray[np.bool_]:
    """The channels for which `Counts` is accurate."""
    tails = np.minimum(poisson_tail(n, b), special.pdtr(n, b))
    return (n % 1 == 0) & (b > 0) & (b <= LARGEST_BACKGROUND) & (tails > SMALLEST_TAIL)


@dataclass(frozen=True, eq=False)
class Counts:
    """`n` events seen where `b` are expected, for each channel."""

    n: Array
    b: Array

    def log_p(self, *, deficits_tie: bool) -> Array:
        """ln P(N >= n). With `deficits_tie`, as for q0, a count that is not above its background has p = 1."""
        log_tail = np.log(poisson_tail(self.n, self.b))
        return np.where(self.n > self.b, log_tail, 0.0) if deficits_tie else log_tail

    def q0(self) -> Array:
        return np.where(self.n > self.b, 2 * special.kl_div(self.n, self.b), 0.0)

    def best_fit(self) -> tuple[Array, Array]:
        """The signal and its error: from the curvature or, at the bound, where the NLL has risen by 1/2."""
        n = self.n
        b = self.b
        rise = _bisect(lambda s: s - n * np.log1p(s / b) >= 0.5, 2 + 2 * np.sqrt(b))
        return np.maximum(n - b, 0.0), np.where(n > b, np.sqrt(n), rise)

    def signed_interval(self) -> tuple[Array, Array]:
        """Where the NLL of a signal of either sign has risen by 1/2. With no events, it has no minimum."""
        n = self.n
        below = _bisect(lambda step: special.kl_div(n, n - step) >= 0.5, n)
        above = _bisect(lambda step: special.kl_div(n, n + step) >= 0.5, 2 + 2 * np.sqrt(n))
        return n - self.b - below, n - self.b + above

    def limits(self, cl: float) -> Array:
        """The CLs limits: a row for the observation, then one for each of the `BANDS`."""
        levels = special.ndtr(BANDS)[:, None]
        counts = np.vstack([self.n, self._first_count(lambda k: special.pdtr(k, self.b) >= levels)])
        return special.gammainccinv(counts + 1, (1 - cl) * special.pdtr(counts, self.b)) - self.b

    def edges(self, z: float, power: float) -> Array:
        """The smallest signal that passes a test at `z` standard deviations with this probability."""
        critical = self._first_count(lambda k: poisson_tail(k, self.b) <= special.ndtr(-z), z)
        return np.maximum(special.gammaincinv(critical, power) - self.b, 0.0)

    def _first_count(self, reached: Callable[[Array], NDArray[np.bool_]], z: float = max(BANDS)) -> Array:
        """The smallest count that meets a condition, which holds from `z` standard deviations up at the latest."""
        return np.floor(_bisect(lambda x: reached(np.floor(x)), self.b + z * np.sqrt(self.b) + z * z + 2))


def poisson_tail(n: Array, b: Array) -> Array:
    """P(N >= n) for the mean b."""
    return np.where(n > 0, special.gammainc(np.maximum(n, 1), b), 1.0)


def _bisect(reached: Callable[[Array], NDArray[np.bool_]], upper: Array) -> Array:
    """A value just above the point in [0, upper] from which on a condition holds."""
    lower = np.zeros_like(upper)
    for _ in range(_HALVINGS):
        middle = (lower + upper) / 2
        done = reached(middle)
        lower = np.where(done, lower, middle)
        upper = np.where(done, middle, upper)
    return upper
