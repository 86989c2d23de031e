"""Importance sampling: toys from a mixture of proposals, and the weights that make them toys of the target.

If n_k toys are drawn from the proposal q_k, each toy x has the weight

    w(x) = p(x) / sum_k n_k q_k(x)

under the target p, whichever proposal it came from (the balance heuristic of Veach and Guibas 1995). With the target
among the proposals, no weight is larger than that of its own toys alone.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepsearch_root.model.data import Data
from hepsearch_root.model.observables import Observables
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import left_out
from hepsearch_root.numerics.tails import log_sum


def sample_mixture(
    observables: Observables, means: Array, probabilities: Array | None, rng: np.random.Generator, size: int
) -> Data:
    """Datasets that each lie around a row of `means`, picked with these `probabilities`; or without them, the first."""
    rows = 0 if probabilities is None else rng.choice(len(means), size, p=probabilities)
    return observables.sample(means[rows], rng, size)


def exponential_tilt(observables: Observables, means: Array, slope: Array) -> tuple[Array, Array]:
    """The means of the density p(x) exp(slope . x - log_norm), and that log_norm, for each row of `means` of p.

    A Poisson mean m becomes m exp(slope), and adds m (exp(slope) - 1) to log_norm. A Gaussian one becomes
    m + slope sigma^2, and adds m slope + (slope sigma)^2 / 2.
    """
    poisson = observables.poisson
    shift = slope * observables.sigma**2
    growth = np.exp(slope * poisson)
    log_norm = means @ np.where(poisson, growth - 1, slope) + slope @ shift / 2
    return means * growth + shift, log_norm


def slope_between(observables: Observables, means: Array, tilted: Array) -> Array:
    """The slope of the exponential tilt that takes `means` to `tilted`. It is 0 where a count's mean is 0 in either."""
    usable = observables.poisson & (means > 0) & (tilted > 0)
    slope = np.log(np.divide(tilted, means, out=np.ones(len(means)), where=usable))
    np.divide(tilted - means, observables.sigma**2, out=slope, where=~observables.poisson)
    return slope


def log_weights(log_ratios: Sequence[Array], counts: ArrayLike) -> Array:
    """ln w of each toy. For each proposal, `log_ratios` has ln(q_k / p) of every toy, and `counts` has n_k."""
    return -log_sum(np.array(log_ratios).T + np.log(counts))


def log_weights_around(
    observables: Observables, toys: Data, target: Array, proposals: Sequence[Array], counts: ArrayLike
) -> Array:
    """The same, if the target and each proposal are the data's law around one row of means."""
    reference = np.mean([target, *proposals], axis=0)  # it allows every dataset that one of them allows
    log_ratios = [observables.log_ratio(toys, means, reference) for means in proposals]
    return observables.log_ratio(toys, target, reference) + log_weights(log_ratios, counts)


def jackknifed(logs: ArrayLike, groups: NDArray[np.intp]) -> Array:
    """Log weights with a row for each replica. Toys of one group number are left out together."""
    return np.where(left_out(groups), -np.inf, logs)


def effective_toys(logs: Array) -> float:
    """The number of equally weighted toys that these are worth: (sum w)^2 / sum w^2."""
    if not len(logs):
        return 0.0
    return float(np.exp(2 * log_sum(logs) - log_sum(2 * logs)))
