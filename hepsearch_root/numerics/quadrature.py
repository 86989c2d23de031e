"""The Gauss-Legendre rule."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.numerics.arrays import Array

_on_unit_interval = cache(np.polynomial.legendre.leggauss)


def gauss_legendre(edges: ArrayLike, count: int) -> tuple[Array, Array]:
    """The nodes and the weights, each as (interval, node), of the rule with `count` nodes between each pair of edges.

    >>> nodes, weights = gauss_legendre([0, 1, 2], 2)
    >>> (weights * nodes**3).sum(axis=1).round(12).tolist()
    [0.25, 3.75]
    """
    edges = np.asarray(edges, dtype=np.float64)
    nodes, weights = _on_unit_interval(count)
    half_widths = np.diff(edges)[:, None] / 2
    return edges[:-1, None] + half_widths * (nodes + 1), half_widths * weights
