"""The choice of minimiser, and the hand-over from Newton to MIGRAD."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.minuit import migrad
from hepsearch_root.fitting.newton import Minima, Status, newton
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI, Model
from hepsearch_root.model.spec import Array

Minimizer = Literal["newton", "migrad"]


@dataclass(frozen=True, eq=False)
class Fitter:
    """Minimises a model's NLL. With "newton", MIGRAD takes over the fits that fail; with "migrad", it does them all."""

    model: Model
    minimizer: Minimizer = "newton"

    @property
    def noise(self) -> float:
        """A bound on the error of twice the difference of two fitted NLLs."""
        return 1e-6 if self.minimizer == "newton" else 1e-4

    def fit(self, data: Data, start: Array, mu: float | None = None) -> Minima:
        """Fit each dataset, with the signal strength free or at `mu`."""
        return self.fit_holding(data, start, {} if mu is None else {POI: mu})

    def fit_holding(self, data: Data, start: Array, held: dict[int, float]) -> Minima:
        """Fit each dataset with some parameters, given by position, held at these values."""
        fixed, starts = self.model.fixed.copy(), self._starts(start)
        for parameter, value in held.items():
            fixed[parameter], starts[:, parameter] = True, value
        if self.minimizer == "migrad":
            size = len(data)
            found = Minima(
                np.tile(starts[0], (size, 1)), np.full(size, np.inf), np.full(size, Status.FAILED, np.uint32)
            )
            success = Status.CONVERGED
        else:
            found, success = newton(self.model, data, starts, fixed), Status.RESCUED
            if not fixed[POI] and len(rows := np.flatnonzero(found.status == Status.FAILED)):
                self._follow_runaways(data, starts, fixed, found, rows)
        for row in np.flatnonzero(found.status == Status.FAILED).tolist():
            self._with_migrad(data[row], np.vstack([found.points[row], starts]), fixed, found, row, success)
        return found

    def _starts(self, start: Array) -> Array:
        """The given point, then others for data that are impossible there: the nominal one, and shifts to each side."""
        model = self.model
        shift = np.zeros(len(start))
        shift[model.layout.shape_parameter] = 0.5
        others = (model.start + np.outer([0, 1, -1] if shift.any() else [0], shift)).clip(model.lower, model.upper)
        return np.vstack([start, np.where(model.fixed, start, others)])

    def _follow_runaways(
        self, data: Data, starts: Array, fixed: NDArray[np.bool_], found: Minima, rows: NDArray[np.intp]
    ) -> None:
        """If a signal's efficiency is measured below 0, the NLL falls for ever as mu grows. Take it at a huge mu."""
        fixed, starts = fixed.copy(), starts.copy()
        fixed[POI] = True
        for row in rows.tolist():
            starts[:, POI] = 1e5 * found.points[row, POI]
            far = newton(self.model, data[row], starts, fixed)
            if far.status[0] == Status.CONVERGED and far.nll[0] < found.nll[row] and starts[0, POI] > 0:
                found.points[row], found.nll[row], found.status[row] = far.points[0], far.nll[0], Status.CONVERGED

    def _with_migrad(
        self, data: Data, starts: Array, fixed: NDArray[np.bool_], found: Minima, row: int, success: Status
    ) -> None:
        possible = starts[np.isfinite(self.model.nll(starts, data))]
        if not len(possible):
            found.status[row] = Status.IMPOSSIBLE
        for start in possible[:3]:
            fit = migrad(self.model, data, self._nudged(start, data, fixed), fixed)
            if fit.nll < found.nll[row]:
                found.points[row], found.nll[row] = fit.point, fit.nll
            if fit.valid and fit.nll < found.nll[row] + 1e-4:
                found.status[row] = success
                return

    def _nudged(self, start: Array, data: Data, fixed: NDArray[np.bool_]) -> Array:
        """Off the bounds and off 0, where MIGRAD sees no gradient although there may be no minimum."""
        model = self.model
        stuck = ~fixed & ((start <= model.lower) | (start >= model.upper) | (start == 0))
        nudged = np.where(stuck, start + 0.05 * np.where(model.start == start, 1, model.start - start), start)
        nudged = np.where(fixed, start, nudged.clip(model.lower, model.upper))
        return nudged if np.isfinite(model.nll(nudged, data)[0]) else start
