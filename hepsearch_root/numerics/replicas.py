"""Monte Carlo errors by the jackknife.

Every number that comes from a distribution is an array of *replicas*. The first is the estimate. With toys, each of the
others leaves out one fold of them; otherwise there are no others. Arithmetic on replicas carries the errors, with their
correlations, through ratios, quantiles and roots.
"""

import math

import numpy as np
from numpy.typing import NDArray

Replicas = NDArray[np.float64]

FOLDS = 20


def left_out(groups: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each replica, which items it leaves out. Items of one group number, such as a toy's row, go together."""
    return groups % FOLDS == np.arange(-1, FOLDS)[:, None]


def estimate(replicas: Replicas) -> float:
    return float(replicas[0])


def error(replicas: Replicas) -> float | None:
    """The standard error, or `None` for a number that is not random."""
    others = replicas[1:]
    if len(others) == 0:
        return None
    if not np.isfinite(replicas).all():
        return 0.0 if (replicas == replicas[0]).all() else math.inf
    return math.sqrt((len(others) - 1) * others.var())


def relative_error(replicas: Replicas) -> float:
    """The error as a share of the estimate. It is 0 for a number that is 0, infinite or not random."""
    return (error(replicas) or 0.0) / abs(replicas[0]) if 0 < abs(replicas[0]) < math.inf else 0.0
