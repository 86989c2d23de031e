"""Fits of a batch of datasets with the compiled Newton solver."""

import threading
from dataclasses import dataclass
from enum import IntEnum
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.kernels import minimise
from hepsearch_root.fitting.kernels.scratch import Job, Pattern, Scratch, new_scratch
from hepsearch_root.fitting.pattern import find_pattern
from hepsearch_root.model.data import Data
from hepsearch_root.model.kernels.arrays import State, new_state
from hepsearch_root.model.model import Model
from hepsearch_root.model.tracing import Inputs
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.kernels.lanes import LANES

MOST_IN_LANES = 2_000_000
"""A model that needs more numbers than this for one fit is fitted one dataset at a time: lanes would take 128 MB."""

_PATTERNS: WeakKeyDictionary[Inputs, Pattern] = WeakKeyDictionary()
"""Copies of a model with other bounds or bins share their `inputs`, and so their pattern."""

_LAST_IN_LANES = threading.local()
"""Each thread keeps the arrays for lanes of its last model only, since they are large and a scan has many models."""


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
    status: NDArray[np.int32]

    def __getitem__(self, rows: slice) -> "Minima":
        return Minima(self.points[rows], self.nll[rows], self.status[rows])

    def __setitem__(self, rows: NDArray[np.intp], found: "Minima") -> None:
        self.points[rows] = found.points
        self.nll[rows] = found.nll
        self.status[rows] = found.status

    @staticmethod
    def joined(parts: "list[Minima]") -> "Minima":
        points = np.vstack([part.points for part in parts])
        return Minima(points, np.hstack([part.nll for part in parts]), np.hstack([part.status for part in parts]))


def newton(
    model: Model,
    data: Data,
    starts: Array,
    fixed: NDArray[np.bool_],
    other_starts: Array | None = None,
    *,
    in_lanes: bool = False,
    goal: float = minimise.EDM_GOAL,
) -> Minima:
    """Fit each dataset from its row of `starts`, which also holds the values of the `fixed` parameters.

    A single start, or a single dataset, serves all. A fit that does not converge tries the rows of `other_starts` in
    turn. `in_lanes` fits several datasets side by side, which is quicker for a batch and differs only by rounding.
    """
    starts = np.atleast_2d(starts)
    rows = model.check_shapes(starts, data)
    found = Minima(np.empty((rows, len(fixed))), np.empty(rows), np.empty(rows, dtype=np.int32))
    found.points[:] = starts
    if not rows:
        return found
    job = Job(
        data=np.broadcast_to(data.values, (rows, data.values.shape[1])),
        points=found.points,
        nll=found.nll,
        status=found.status,
        other_starts=[] if other_starts is None else other_starts,
        lower=model.lower,
        upper=model.upper,
        fixed=fixed,
        goal=[goal],
    )
    if model.inputs not in _PATTERNS:
        _PATTERNS[model.inputs] = find_pattern(model)
    pattern = _PATTERNS[model.inputs]
    if in_lanes and pattern.size + model.size <= MOST_IN_LANES:
        if getattr(_LAST_IN_LANES, "pattern", None) is not pattern:
            _LAST_IN_LANES.arrays = _new_arrays(model, pattern, LANES)
            _LAST_IN_LANES.pattern = pattern
        state, work = _LAST_IN_LANES.arrays
    else:
        state, work = model.for_this_thread("arrays for one fit", lambda: _new_arrays(model, pattern, 1))
    minimise.minimise_rows(model.layout, state, pattern, work, job)
    return found


def _new_arrays(model: Model, pattern: Pattern, lanes: int) -> tuple[State, Scratch]:
    return new_state(model.layout, lanes), new_scratch(pattern, model.bins, lanes)
