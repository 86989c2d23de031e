"""Bayes factors of thousands of counting channels at once, with the intrinsic prior."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.bayesian.priors import intrinsic_density
from hepsearch_root.bayesian.quadrature import Rows, Rule
from hepsearch_root.bayesian.space import background_power
from hepsearch_root.errors import InputError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.tails import log_sum

_KNOWN = Rule(96)
_MEASURED = Rule(56, log_drop=14.0, coarse=13)
"""The rules for one variable, and for a signal and a background together."""

_CHUNK = 32
"""So many channels are integrated at once, which keeps the arrays in the cache."""


def counting_log_b10(
    n: ArrayLike,
    b: ArrayLike | None = None,
    *,
    b_error: ArrayLike | None = None,
    m: ArrayLike | None = None,
    tau: ArrayLike | None = None,
    background_prior: str = "auto",
) -> Array:
    """ln B10 of each channel. The arguments are those of `counting`, as arrays. A `b_error` of 0 is a known b.

    Over a known background of 0, it is infinite if events were seen, and 0 otherwise: the limit of the prior.
    """
    power = background_power(background_prior)
    if b is not None and m is None and tau is None:
        counts, centre, width = _columns(n, b, 0.0 if b_error is None else b_error)
        logs = np.where(counts > 0, np.inf, 0.0)
        known = (width == 0) & (centre > 0)
        measured = width > 0
        logs[known] = _known(counts[known], centre[known])
        logs[measured] = _Measured(counts[measured], centre[measured], width[measured], None).log_b10()
        return logs
    if b is None and b_error is None and m is not None and tau is not None:
        counts, sideband, ratio = _columns(n, m, tau)
        shape = sideband + 1 + power
        return _Measured(counts, shape / ratio, np.sqrt(shape) / ratio, shape).log_b10()
    raise InputError("give the background in one way: b; or b and b_error; or m and tau")


def _columns(*columns: ArrayLike) -> Sequence[Array]:
    return np.broadcast_arrays(*(np.array(column, dtype=np.float64, ndmin=1) for column in columns))


def _log_poisson(count: Array, mean: Array) -> Array:
    """Relative to a mean near the count, which keeps the digits of large counts."""
    return count * np.log(mean / (count + 1)) - (mean - count)


def _log_alternative(count: Array, log_signal: Array, background: Array) -> Array:
    """The likelihood times the prior, per unit of ln(signal)."""
    signal = np.exp(log_signal.clip(-300, 300))
    return _log_poisson(count, signal + background) + np.log(intrinsic_density(signal, background)) + log_signal


def _signal_window(count: Array, background: Array) -> tuple[Array, Array]:
    """A first guess, in ln(signal)."""
    highest = np.log((count - background).clip(0) + 10 * np.sqrt(count) + 30)
    return np.minimum(np.log(background), highest) - 24, highest


def _known(counts: Array, background: Array) -> Array:
    if not len(counts):
        return counts
    lower, upper = _signal_window(counts, background)
    _, logs = _KNOWN.nodes(
        lambda x, rows: _log_alternative(counts[rows, None], x[0], background[rows, None]),
        lower[:, None],
        upper[:, None],
    )
    return log_sum(logs) - _log_poisson(counts, background)


class _Measured:
    """Backgrounds whose prior is a gamma distribution of this `shape`, or without one, a Gaussian cut at 0."""

    def __init__(self, counts: Array, centre: Array, width: Array, shape: Array | None) -> None:
        self.counts = counts
        self.centre = centre
        self.width = width
        self.shape = shape

    def log_b10(self) -> Array:
        chunks = (np.arange(len(self.counts))[i : i + _CHUNK] for i in range(0, len(self.counts), _CHUNK))
        with np.errstate(divide="ignore", over="ignore"):
            return np.concatenate([np.empty(0), *map(self._log_b10, chunks)])

    def _log_b10(self, chunk: Rows) -> Array:
        def null(x: Sequence[Array], rows: Rows) -> Array:
            background, prior = self._background(x[0], chunk[rows, None])
            return prior + _log_poisson(self.counts[chunk[rows, None]], background)

        def alternative(x: Sequence[Array], rows: Rows) -> Array:
            background, prior = self._background(x[0], chunk[rows, None])
            return prior + _log_alternative(self.counts[chunk[rows, None]], x[1] + np.log(background) / 2, background)

        counts = self.counts[chunk]
        typical = np.maximum(self.centre, self.width)[chunk]
        reach = np.minimum(10 * self.width[chunk] / typical, 4)
        lower, upper = (end - np.log(typical) / 2 for end in _signal_window(counts, typical))
        lower = np.c_[np.log(typical) - 2 * reach, lower]
        upper = np.c_[np.log(typical) + reach, upper]
        evidence = log_sum(_MEASURED.nodes(alternative, lower, upper)[1])
        return evidence - log_sum(_KNOWN.nodes(null, lower[:, :1], upper[:, :1])[1])

    def _background(self, log_b: Array, rows: Rows) -> tuple[Array, Array]:
        """The background, and the logarithm of its prior per unit of ln(background)."""
        background = np.exp(log_b.clip(-300, 300))
        centre = self.centre[rows]
        if self.shape is None:
            return background, log_b - 0.5 * ((background - centre) / self.width[rows]) ** 2
        return background, self.shape[rows] * (log_b - np.log(centre) + 1 - background / centre)
