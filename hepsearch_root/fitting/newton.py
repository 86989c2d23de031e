"""Fits of a batch of datasets with the compiled Newton solver."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.kernels import minimise
from hepsearch_root.fitting.kernels.scratch import new_scratch
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import Model
from hepsearch_root.model.spec import Array


class Status(IntEnum):
    CONVERGED = minimise.CONVERGED
    IMPOSSIBLE = minimise.IMPOSSIBLE
    """The likelihood is 0 at every starting point: the NLL is infinite."""
    FAILED = minimise.FAILED
    """No minimiser converged. The point and its NLL are the lowest found."""
    RESCUED = minimise.FAILED + 1
    """Newton did not converge, and MIGRAD did."""


@dataclass(frozen=True, eq=False)
class Minima:
    """One row for each dataset."""

    points: Array
    nll: Array
    status: NDArray[np.uint32]


def newton(model: Model, data: Data, starts: Array, fixed: NDArray[np.bool_]) -> Minima:
    """Fit each dataset, trying the rows of `starts` in turn. They also hold the values of the `fixed` parameters."""
    starts = np.array(starts, dtype=np.float64, ndmin=2)
    model.check_shapes(starts[:1], data)
    found = Minima(np.empty((len(data), len(fixed))), np.empty(len(data)), np.empty(len(data), dtype=np.uint32))
    bounds = np.array([model.lower, model.upper])
    work = model.new_state(), new_scratch(model.own_bin, model.bins)
    minimise.minimise_rows(model.layout, *work, data.values, bounds, fixed, starts, *vars(found).values())
    return found
