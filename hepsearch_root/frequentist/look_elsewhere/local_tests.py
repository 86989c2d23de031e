"""The discovery statistic of every point of a scan, for a batch of shared toys."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist.look_elsewhere.shared_data import View
from hepsearch_root.model import spec as s
from hepsearch_root.model.data import Data
from hepsearch_root.model.description import Parameter
from hepsearch_root.model.model import POI, Model
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.statistics import Q0
from hepsearch_root.sampling.toy_loop import ToyResults

_SAME_GRADIENT = 1e-6
"""Two models whose gradients agree so closely at a minimum of one have it in common."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A point's model, its background-only fit to the observed data, and one standard deviation of its signal."""

    fitter: Fitter
    null: Array
    scale: float

    def fit_background(self, data: Data, status_counts: Counter[Status]) -> Array:
        """The background-only fit of each dataset. It adds to `status_counts`."""
        found = self.fitter.fit(data, self.null, 0.0)
        status_counts.update(map(Status, found.status.tolist()))
        return found.points

    def q0(self, data: Data, null_nll: Array, status_counts: Counter[Status]) -> Array:
        """The discovery statistic of datasets whose background-only NLL is known. It adds to `status_counts`."""
        with_signal = np.append(self.scale, self.null[1:])
        fits = Fits(self.fitter, data, lambda mu: with_signal if mu is None else self.null)
        fits.remember(0.0, fits.all_rows, lambda rows: null_nll[rows])
        # A toy that this model cannot give at any mu counts as the most extreme.
        possible = np.flatnonzero(np.isfinite(fits.best_nll(fits.all_rows)))
        values = np.full(len(data), np.inf)
        values[possible] = Q0().values(fits, possible)
        status_counts.update(fits.status_counts)
        return values


class LocalTests:
    """Fits the background once per toy, for the first point. The others take that fit over wherever it is their own.

    That is checked toy by toy, from the gradient, so nothing is assumed about how alike the models are. The gradient in
    mu then shows the deficits, which have q0 = 0 and need no free fit.
    """

    def __init__(self, trials: Sequence[Trial], views: Sequence[View]) -> None:
        self.trials = trials
        self.views = views
        self.noise = trials[0].fitter.noise
        self._borrowers = [_Borrower(trials[0].fitter.model, trial) for trial in trials]

    def q0(self, toys: Data) -> ToyResults:
        """Its values are an array of (toy, point)."""
        values = np.zeros((len(toys), len(self.trials)))
        status_counts: Counter[Status] = Counter()
        for index, (trial, view, borrower) in enumerate(zip(self.trials, self.views, self._borrowers, strict=True)):
            model = trial.fitter.model
            data = Data(view(toys), model.bins)
            if index == 0:
                common = trial.fit_background(data, status_counts)
                null_nll, gradient = model.nll_and_gradient(common, data)
                common_gradient = gradient
            else:
                points = borrower.points(common, data)
                null_nll, gradient = model.nll_and_gradient(points, data)
                is_minimum = borrower.holds(points, gradient, common_gradient) & np.isfinite(null_nll)
                if len(own := np.flatnonzero(~is_minimum)):
                    points = trial.fit_background(data[own], status_counts)
                    null_nll[own], gradient[own] = model.nll_and_gradient(points, data[own])
            # A signal that is not linear in mu has no slope at 0, and is always fitted.
            # In an envelope, a deficit over one function may be an excess over another.
            is_deficit = (gradient[:, POI] > 0) & np.isfinite(null_nll) & (not model.envelope.has_choices)
            if len(rising := np.flatnonzero(~is_deficit)):
                values[rising, index] = trial.q0(data[rising], null_nll[rising], status_counts)
        return ToyResults(values, status_counts)


def _identity(parameter: Parameter) -> Hashable:
    """Poisson constraints of different sizes are different measurements, such as two signals' simulated events."""
    constraint = parameter.constraint
    return parameter.name, parameter.bounds, constraint if isinstance(constraint, s.Poisson) else None


class _Borrower:
    """How a point borrows the first point's background fit. Parameters of its own go to their measured values."""

    def __init__(self, lender: Model, trial: Trial) -> None:
        self.model = trial.fitter.model
        self.null = trial.null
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
