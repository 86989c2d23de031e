"""The profile likelihood of one dataset."""

import math
from dataclasses import replace

import numpy as np

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.bumps import places_to_try
from hepsearch_root.fitting.fits import BEST_MU, BEST_NLL, Fits, Rows
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Minima, Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.fitted_rules import check_rules
from hepsearch_root.model.workspace import Range
from hepsearch_root.numerics.arrays import Array

SCATTERED_STARTS = 6
SCATTER = 0.7
"""So many more fits start with the systematics at random, with this standard deviation."""

BESIDE = 1e-3
"""Two values of mu are beside each other if they differ by less than this share of their distance from the best fit."""

DISTINCT_NLL = 1e-3
"""Two fits that end closer than this are taken to have found the same minimum."""

DISTINCT_SHIFT = 0.01
"""Unless a parameter of a formula differs between them by this share, and there is a barrier."""

SIDE_STEP = 1e-3
"""The step to each side of a doubtful minimum, as a share of the way to the best one."""

ROUNDING = 1e-11
"""A free fit that gains less than this on the fit at mu = 0 has found the same point."""

_ROW = np.zeros(1, dtype=np.intp)


class Profile(Fits):
    """`Fits` of a single dataset, which keeps the fitted points. A fit that fails here is an error.

    Without a `start`, such as the point that an Asimov set was made at, the dataset is taken for the observation, and
    each fit is made from several starts, so that a second minimum does not go unseen.
    """

    def __init__(self, fitter: Fitter, data: Data, start: Array | None = None) -> None:
        super().__init__(fitter, data, self.point)
        self._given = start
        self._points: dict[float | Range, Array] = {}  # by the value of mu, or by the range in which it was free
        self._minima: dict[Range, list[tuple[float, Array]]] = {}

    @property
    def is_nonlinear(self) -> bool:
        """Whether formulas can give the profile several minima."""
        return bool(self.model.nonlinear)

    @property
    def estimate(self) -> float:
        """The best-fit signal strength."""
        return float(self.mu_hat(_ROW)[0])

    def point(self, mu: float | None = None) -> Array:
        """The fitted parameters at `mu`, or with mu free."""
        self._fit(mu, _ROW)
        return self._points[self.range if mu is None else mu]

    def t(self, mu: float) -> float:
        """-2 ln(profile likelihood ratio). It is infinite if the data are impossible at `mu`."""
        return float(self.ratio(mu, _ROW)[0])

    def signed_root(self, mu: float) -> float:
        """Positive if the data prefer more signal than `mu`."""
        return math.copysign(math.sqrt(self.t(mu)), self.estimate - mu)

    def other_minima(self) -> list[tuple[float, Array]]:
        """The other local minima that the free fits have ended in, lowest first: 2 delta NLL, and the point."""
        best = float(self.best_nll(_ROW)[0])
        kept = [(best, self.point())]
        for nll, point in sorted(self._minima[self.range], key=lambda minimum: minimum[0]):
            if self._is_minimum(point) and all(self._are_distinct(nll, point, *other) for other in kept):
                kept.append((nll, point))
        return [(max(2 * (nll - best), 0.0), point) for nll, point in kept[1:]]

    def _are_distinct(self, nll: float, point: Array, lower_nll: float, lower_point: Array) -> bool:
        if nll > lower_nll + DISTINCT_NLL:
            return True
        curved = list(self.model.nonlinear)
        if np.allclose(point[curved], lower_point[curved], rtol=DISTINCT_SHIFT, atol=0):
            return False
        return bool(self.model.nll((point + lower_point) / 2, self.data)[0] > nll + DISTINCT_NLL)

    def _is_minimum(self, point: Array) -> bool:
        """A fit that held a parameter at 0 or at a bound is no minimum if the NLL is lower beside it."""
        model = self._free_fitter.model
        for index in model.nonlinear:
            if point[index] in (0.0, *model.bounds(index)):
                beside = np.tile(point, (2, 1))
                step = SIDE_STEP * (abs(self.point()[index] - point[index]) or 1.0)
                beside[:, index] = np.clip(point[index] + np.array([-step, step]), *model.bounds(index))
                if (model.nll(beside, self.data) < model.nll(point, self.data)).any():
                    return False
        return True

    def improve(self, point: Array) -> None:
        """Fit again from a point that is better than the best fit so far."""
        self._keep(None, [point, self.point()])

    def _fit(self, mu: float | None, rows: Rows) -> None:
        if (self.range if mu is None else mu) in self._points or not len(rows):
            return
        has_null = self.range[0] <= 0 <= self.range[1]
        if self._given is not None:
            beside = None if mu is None else self._fitted_beside(mu)
            self._keep(mu, [self._given if beside is None else beside])
        elif mu is None:
            self._keep(None, [*self._scattered(self.model.start), *self._at_best_positions()])
            if has_null:
                self._compare_with_null()
                check_rules(self.model, self._points[0.0])
            check_rules(self.model, self._points[self.range])
        elif mu == 0 and has_null:
            self.point()
        elif (beside := self._fitted_beside(mu)) is not None:
            self._keep(mu, [beside])
        elif has_null and (self._may_have_several_minima or self.is_nonlinear):
            self._keep(mu, [self.point(), self.point(0.0)])
        else:
            self._keep(mu, [self.point()])

    def _fitted_beside(self, mu: float) -> Array | None:
        """The fit at a value of mu so near that no other minimum can have become the lowest, as in a root's search."""
        if self.is_nonlinear or self.range not in self._points:
            return None
        nearest = min((x for x in self._points if isinstance(x, float)), key=lambda x: abs(x - mu), default=math.inf)
        return self._points[nearest] if abs(nearest - mu) < BESIDE * abs(mu - self.estimate) else None

    def _compare_with_null(self) -> None:
        """The free fit starts again from the null one. Where they agree, the estimate is then exactly 0."""
        if 0.0 not in self._points:
            self._keep(0.0, self._scattered(self.point()))
        null = self.columns[0.0][0]
        if null < self._best(BEST_NLL)[0] + ROUNDING:
            self._keep(None, [self._points[0.0]])
        if null < self._best(BEST_NLL)[0] + ROUNDING:
            self._store(None, self._points[0.0], null)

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
        noise = SCATTER * np.random.default_rng(0).standard_normal((SCATTERED_STARTS, len(centre)))
        return [centre, *np.where(moves, (centre + noise).clip(model.lower, model.upper), centre)]

    def _at_best_positions(self) -> list[Array]:
        """For each floating position of a signal's peak, the lowest of the fits that start all over its range.

        The best of the fits that a toy would get is among them too.
        """
        best = []
        if at_bumps := self._free_fitter.fit_each_bump(self.data, self.model.start, {}):
            best.append(self._free_fitter.lowest(at_bumps).points[0])
        for index, places in places_to_try(self.model).items():
            starts = np.tile(self.model.start, (len(places), 1))
            starts[:, index] = places
            newton_only = replace(self._free_fitter, minimizer="newton")
            found = newton_only.fit_holding(self.data, starts, {}, rescue=False)
            nll = np.where(found.status == Status.CONVERGED, found.nll, np.inf)
            if nll.min() < np.inf:
                best.append(found.points[nll.argmin()])
        return best

    def _from_starts(self, mu: float | None, starts: list[Array]) -> tuple[Minima, int]:
        """The fits from these starts and from every branch of the formulas, and which of them is the best."""
        fitter = self._free_fitter if mu is None else self.fitter
        held = {} if mu is None else {fitter.tested: mu}
        if held.keys() >= set(self.model.nonlinear):
            found = fitter.fit_holding(self.data, np.array(starts), held, in_lanes=False)
            return found, int(np.argmin(found.nll + DISTINCT_NLL * (found.status == Status.FAILED)))
        batches = fitter.fit_each_branch(self.data, np.array(starts), held, thorough=mu is None)
        singles = [batch[i : i + 1] for batch in batches for i in range(len(starts))]
        return Minima.joined([fitter.lowest(singles), *batches]), 0

    def _keep(self, mu: float | None, starts: list[Array]) -> None:
        found, best = self._from_starts(mu, starts)
        status = Status(found.status[best])
        point = found.points[best]
        tested = self.fitter.tested
        if mu is None:
            converged = np.isin(found.status, (Status.CONVERGED, Status.RESCUED))
            minima = zip(found.nll[converged].tolist(), found.points[converged], strict=True)
            self._minima.setdefault(self.range, []).extend(minima)
        self.status_counts[status] += 1
        if status == Status.FAILED or (status == Status.IMPOSSIBLE and mu is None):
            name = self.model.names[tested]
            which = f"with {name} free" if mu is None else f"at {name} = {mu:.6g}"
            raise ComputationError(f"the fit {which} did not converge with Newton's method or with MIGRAD")
        if status == Status.IMPOSSIBLE and mu == 0:  # the nuisance parameters are those of the limit mu -> 0
            point = self.fitter.fit(self.data, starts[0], 1e-9 * starts[0][tested]).points[0]
            point[tested] = 0.0
        self._store(mu, point, found.nll[best])

    def _store(self, mu: float | None, point: Array, nll: float) -> None:
        if mu is None:
            self._points[self.range] = point
            self._best(BEST_NLL)[0] = nll
            self._best(BEST_MU)[0] = point[self.fitter.tested]
        else:
            self._points[mu] = point
            self._column(mu)[0] = nll
