"""The axes along which the points of a scan lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hepsearch_root.model.formulas import Value, evaluate
from hepsearch_root.numerics.arrays import Array

Margin = Callable[[Array, Array], Array]
"""A function of x and y that is negative where the model does not exist."""

LOGARITHMIC_SPAN = 30.0
"""No axis is logarithmic unless its largest value is so many times its smallest."""


@dataclass(frozen=True)
class Boundary:
    """An inequality, as its `text`, and as a `formula` of the parameters `names` that is negative where it fails."""

    text: str
    formula: Value
    names: tuple[str, str]

    def margin(self, x: Array, y: Array) -> Array:
        return np.broadcast_to(evaluate(self.formula, dict(zip(self.names, (x, y), strict=True))), x.shape)


def is_logarithmic(values: Sequence[float]) -> bool:
    """Whether the values span a wide range, with steps that are more even in the logarithm."""
    distinct = np.unique(values)
    if len(distinct) < 3 or not 0 < LOGARITHMIC_SPAN * distinct[0] <= distinct[-1]:
        return False
    return _unevenness(np.log(distinct)) < _unevenness(distinct)


def _unevenness(rising: Array) -> float:
    """The share of the range that the largest step takes."""
    return float(np.diff(rising).max() / np.ptp(rising))


def spans_a_plane(points: Array) -> bool:
    """Whether these pairs of x and y are not all on one line."""
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return False
    return bool(np.linalg.matrix_rank((points - points[0]) / np.ptp(points, axis=0), tol=1e-9) == 2)
