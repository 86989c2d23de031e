"""The significance of one count against a prediction with an error."""

import math

from scipy import special

NEGLIGIBLE_VARIANCE = 1e-9
"""A prediction whose variance is below this share of its Poisson variance counts as exact."""


def significance_of_count(n: float, b: float, error: float) -> float:
    """The signed root of the profile likelihood ratio of n events against a prediction b with this error.

    The prediction is taken as a sideband count m = b^2 / error^2, whose mean is tau = b / error^2 times the signal
    region's. With both means fitted to n + m, the ratio is the Poisson deviance of the two counts.
    """
    if error**2 < NEGLIGIBLE_VARIANCE * b:
        deviance = special.kl_div(n, b)
    else:
        tau = b / error**2
        mean = (n + tau * b) / (1 + tau)
        deviance = special.kl_div(n, mean) + tau * (b * math.log1p((b - mean) / mean) + mean - b)
    return math.copysign(math.sqrt(2 * max(deviance, 0.0)), n - b) + 0.0  # never -0
