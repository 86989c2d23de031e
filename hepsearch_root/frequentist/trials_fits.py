"""The discovery statistic of every point of a scan, for a batch of shared toys."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.fits import Rows
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Minima, Status
from hepsearch_root.frequentist.trials_data import View
from hepsearch_root.model import spec as s
from hepsearch_root.model.data import Data
from hepsearch_root.model.description import Parameter
from hepsearch_root.model.model import POI, Model
from hepsearch_root.model.spec import Array

_SAME_GRADIENT = 1e-6


@dataclass(frozen=True, eq=False)
class Trial:
    """A point's model, its background-only fit to the observed data, and one standard deviation of its signal."""

    fitter: Fitter
    null: Array
    scale: float


class ToyFitter:
    """Fits the background once per toy, for the first point. The others take that fit over wherever it is their own.

    That is checked toy by toy, from the gradient, so nothing is assumed about how alike the models are. The gradient in
    mu then shows the deficits, which have q0 = 0 and need no free fit.
    """

    def __init__(self, trials: Sequence[Trial], views: Sequence[View]) -> None:
        self.trials, self.views = trials, views
        self._loans = [_Loan(trials[0].fitter.model, trial) for trial in trials]

    def q0(self, toys: Data) -> tuple[Array, int, int]:
        """An array of (toy, point); and how many fits were made, and how many of them failed."""
        values, made = np.zeros((len(toys), len(self.trials))), []
        for index, (trial, view, loan) in enumerate(zip(self.trials, self.views, self._loans, strict=True)):
            model = trial.fitter.model
            data = Data(view(toys), model.bins)

            def fit(rows: Rows, start: Array, mu: float | None, trial: Trial = trial, data: Data = data) -> Minima:
                found = trial.fitter.fit(data[rows], start, mu)
                made.append(found.status)
                return found

            if index == 0:
                common = fit(np.arange(len(data)), trial.null, 0.0).points
                null, gradient = model.nll_and_gradient(common, data)
                common_gradient = gradient
            else:
                points = loan.points(common, data)
                null, gradient = model.nll_and_gradient(points, data)
                if len(own := np.flatnonzero(~(loan.holds(points, gradient, common_gradient) & np.isfinite(null)))):
                    null[own], gradient[own] = model.nll_and_gradient(fit(own, trial.null, 0.0).points, data[own])
            # A signal that is not linear in mu has no slope at 0, and is always fitted.
            # In an envelope, a deficit over one function may be an excess over another.
            is_deficit = (gradient[:, POI] > 0) & np.isfinite(null) & (not model.envelope.has_choices)
            if len(rising := np.flatnonzero(~is_deficit)):
                best = fit(rising, np.append(trial.scale, trial.null[1:]), None).nll
                values[rising, index] = np.where(np.isfinite(best), 2 * (null[rising] - best).clip(0), np.inf)
        statuses = np.concatenate(made)
        return values, len(statuses), int((statuses == Status.FAILED).sum())


def _identity(parameter: Parameter) -> Hashable:
    """Poisson constraints of different sizes are different measurements, such as two signals' simulated events."""
    constraint = parameter.constraint
    return parameter.name, parameter.bounds, constraint if isinstance(constraint, s.Poisson) else None


class _Loan:
    """How a point borrows the first point's background fit. Parameters of its own go to their measured values."""

    def __init__(self, lender: Model, trial: Trial) -> None:
        self.model, self.null = trial.fitter.model, trial.null
        free = {_identity(p): i for i, p in enumerate(lender.parameters) if i != POI and not p.fixed}
        self.floating = ~self.model.fixed & (np.arange(len(self.null)) != POI)
        sources = np.array([free.get(_identity(p), -1) for p in self.model.parameters])
        self.borrowed = self.floating & (sources >= 0)
        discrete = self.model.envelope.positions
        self.borrowed[discrete] = sources[discrete] >= 0
        self.sources = sources[self.borrowed]
        self.columns = np.flatnonzero((self.floating & ~self.borrowed)[self.model.constrained])
        self.measured = self.model.constrained[self.columns]
        constraints = [self.model.parameters[i].constraint for i in self.measured]
        self.scales = np.array([each.scale if isinstance(each, s.Poisson) else 1.0 for each in constraints])

    def points(self, common: Array, data: Data) -> Array:
        points = np.tile(self.null, (len(data), 1))
        points[:, self.borrowed] = common[:, self.sources]
        bounds = self.model.lower[self.measured], self.model.upper[self.measured]
        points[:, self.measured] = (data.auxiliary[:, self.columns] / self.scales).clip(*bounds)
        return points

    def holds(self, points: Array, gradient: Array, common_gradient: Array) -> NDArray[np.bool_]:
        """For each toy, whether the borrowed point is a minimum of this model too."""
        pressing = ((points <= self.model.lower) & (gradient > 0)) | ((points >= self.model.upper) & (gradient < 0))
        residual = np.where(pressing | ~self.floating, 0.0, gradient)
        residual[:, self.borrowed] = gradient[:, self.borrowed] - common_gradient[:, self.sources]
        return np.abs(residual).max(axis=1) < _SAME_GRADIENT
