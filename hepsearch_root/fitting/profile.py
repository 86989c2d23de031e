"""The profile likelihood of one dataset."""

import math

import numpy as np

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.fits import BEST_MU, BEST_NLL, Fits, Rows
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI
from hepsearch_root.model.spec import Array

SCATTERED_STARTS = 6

DISTINCT_NLL = 1e-3
"""Two fits that end closer than this are taken to have found the same minimum."""

_ROW = np.zeros(1, dtype=np.intp)


class Profile(Fits):
    """`Fits` of a single dataset, which keeps the fitted points. A fit that fails here is an error.

    Without a `start`, such as the point that an Asimov set was made at, the dataset is taken for the observation, and
    each fit is made from several starts, so that a second minimum does not go unseen.
    """

    def __init__(self, fitter: Fitter, data: Data, start: Array | None = None) -> None:
        super().__init__(fitter, data, self.point)
        self._given = start
        self._points: dict[float | None, Array] = {}
        self._minima: list[tuple[float, Array]] = []

    @property
    def estimate(self) -> float:
        """The best-fit signal strength."""
        return float(self.mu_hat(_ROW)[0])

    def point(self, mu: float | None = None) -> Array:
        """The fitted parameters at `mu`, or with mu free."""
        self._fit(mu, _ROW)
        return self._points[mu]

    def t(self, mu: float) -> float:
        """-2 ln(profile likelihood ratio). It is infinite if the data are impossible at `mu`."""
        return float(self.ratio(mu, _ROW)[0])

    def signed_root(self, mu: float) -> float:
        """Positive if the data prefer more signal than `mu`."""
        return math.copysign(math.sqrt(self.t(mu)), self.estimate - mu)

    def other_minima(self) -> list[tuple[float, Array]]:
        """The higher local minima that the free fits have ended in, lowest first: 2 delta NLL, and the point."""
        last = float(self.best_nll(_ROW)[0])
        best = last
        found = []
        for nll, point in sorted(self._minima, key=lambda minimum: minimum[0]):
            if nll > last + DISTINCT_NLL:
                found.append((2 * (nll - best), point))
                last = nll
        return found

    def improve(self, point: Array) -> None:
        """Fit again from a point that is better than the best fit so far."""
        self._keep(None, [point, self.point()])

    def _fit(self, mu: float | None, rows: Rows) -> None:
        if mu in self._points or not len(rows):
            return
        if self._given is not None:
            self._keep(mu, [self._given])
        elif mu is None:
            self._keep(None, self._scattered(self.model.start))
            self._keep(0.0, self._scattered(self._points[None]))
            # The free fit starts again from the null one. Where they agree, the estimate is then exactly 0.
            best, null = self.columns[BEST_NLL][0], self.columns[0.0][0]
            if null < best + 1e-11:
                self._keep(None, [self._points[0.0]])
            if null < self.columns[BEST_NLL][0] + 1e-11:
                self._store(None, self._points[0.0], null)
        elif mu == 0:
            self.point()
        else:
            self._keep(mu, [self.point(), self.point(0.0)] if self._may_have_several_minima else [self.point()])

    def _refit_from(self, mu: float, rows: Rows) -> None:
        self.improve(self._points[mu])

    @property
    def _may_have_several_minima(self) -> bool:
        return len(self.model.interpolated) > 0

    def _scattered(self, centre: Array) -> list[Array]:
        model = self.model
        if not self._may_have_several_minima or self.fitter.minimizer != "newton":
            return [centre]
        moves = np.isin(np.arange(len(centre)), model.interpolated) & ~model.fixed
        noise = 0.7 * np.random.default_rng(0).standard_normal((SCATTERED_STARTS, len(centre)))
        return [centre, *np.where(moves, (centre + noise).clip(model.lower, model.upper), centre)]

    def _keep(self, mu: float | None, starts: list[Array]) -> None:
        found = self.fitter.fit(self.data, np.array(starts), mu, in_lanes=False)
        best = int(np.argmin(found.nll + 1e-3 * (found.status == Status.FAILED)))
        status = Status(found.status[best])
        point = found.points[best]
        if mu is None:
            converged = np.isin(found.status, (Status.CONVERGED, Status.RESCUED))
            self._minima += zip(found.nll[converged].tolist(), found.points[converged], strict=True)
        self.tally[status] += 1
        if status == Status.FAILED or (status == Status.IMPOSSIBLE and mu is None):
            which = "with mu free" if mu is None else f"at mu = {mu:.6g}"
            raise ComputationError(f"the fit {which} did not converge with Newton's method or with MIGRAD")
        if status == Status.IMPOSSIBLE and mu == 0:  # the nuisance parameters are those of the limit mu -> 0
            point = self.fitter.fit(self.data, starts[0], 1e-9 * starts[0][POI]).points[0]
            point[POI] = 0.0
        self._store(mu, point, found.nll[best])

    def _store(self, mu: float | None, point: Array, nll: float) -> None:
        self._points[mu] = point
        self._column(BEST_NLL if mu is None else mu)[0] = nll
        if mu is None:
            self._column(BEST_MU)[0] = point[POI]
