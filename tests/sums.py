"""Counting experiments by direct sums in numpy and scipy, to check the frequentist methods against."""

import numpy as np
from scipy import special, stats


def z_of(alpha):
    return float(stats.norm.isf(alpha))


def on_off_outcomes(s, b, tau):
    """A column of counts, a row of sideband counts, and the probability of each pair."""
    n, m = (np.arange(int(mean + 9 * mean**0.5 + 25)) for mean in (s + b, tau * b))
    return n[:, None], m, np.outer(stats.poisson.pmf(n, s + b), stats.poisson.pmf(m, tau * b))


def on_off_background(n, m, tau, s):
    """The conditional estimate of b."""
    half = (n + m - (1 + tau) * s) / (2 * (1 + tau))
    return half + np.sqrt(half**2 + m * s / (1 + tau))


def on_off_ratio(n, m, tau, s):
    """-2 ln of the profile likelihood ratio at s, with the sign of the estimate less s."""

    def nll(s):
        b = on_off_background(n, m, tau, s)
        return special.kl_div(n, s + b) + special.kl_div(m, tau * b)

    best = np.maximum(n - m / tau, 0)
    return np.copysign(2 * np.maximum(nll(s) - nll(best), 0), best - s)


def on_off_tail(n, m, tau, b):
    """P(q0 >= its observed value), if the background is b."""
    counts, sidebands, weights = on_off_outcomes(0, b, tau)
    return weights[on_off_ratio(counts, sidebands, tau, 0) >= on_off_ratio(n, m, tau, 0) - 1e-9].sum()


def marginal_counts(s, m, tau, most=120):
    """P(N = 0, 1, ...) for a signal s over the background that Jeffreys' prior and the sideband predict."""
    k = np.arange(most)
    return np.convolve(stats.poisson.pmf(k, s), stats.nbinom.pmf(k, m + 0.5, tau / (1 + tau)))[:most]


def accepted_range(mus, log_probabilities, ranks, observed, cl):
    """The hull of Neyman's set on a grid. The arrays have a row for each mu and a column for each outcome."""
    above = (np.exp(log_probabilities) * (ranks > ranks[:, [observed]])).sum(axis=1)
    return mus[above < cl][[0, -1]].tolist()
