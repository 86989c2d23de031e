"""The choice of minimiser, and the hand-over from Newton to MIGRAD."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.branches import Branches, other_starts
from hepsearch_root.fitting.bumps import BumpFinder, bump_finders
from hepsearch_root.fitting.kernels.minimise import EDM_GOAL
from hepsearch_root.fitting.minuit import migrad
from hepsearch_root.fitting.newton import Minima, Status, newton
from hepsearch_root.fitting.response import LinearResponse
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI, Model
from hepsearch_root.numerics.arrays import Array

Minimizer = Literal["newton", "migrad"]

RUNAWAY = 1e7
"""How much further mu is taken where the NLL falls for ever. It approaches its limit as 1 / mu."""

TINY_MODEL = 500
"""The `Model.size` up to which a toy fit takes no longer than the numpy code around it."""

LARGE_MODEL = 5000
"""The `Model.size` from which a toy fit takes about 0.1 ms."""

SLOPES_PER_SIZE = 4
MOST_TO_INVERT = 1000
"""A linear response pays with up to so many slopes for each unit of `Model.size`, and up to so many parameters."""

MANY_CONSTRAINTS = 30
"""With so many, toys hardly ever tie. Then sharp corners, in which a fit can take hundreds of steps, are not needed."""

TOY_GOAL = 3e-4
"""The last step is taken on trust, which leaves an error of about 1e-6 in the NLL of a toy, and seldom over 1e-4."""

NEWTON_NOISE = 1e-6
MIGRAD_NOISE = 1e-4
"""How far above its minimum a fit may end. Toy fits that stop at `TOY_GOAL` count as MIGRAD's."""

UNSETTLED = 1e-3
"""A fit that has failed, but is this much lower in the NLL than all that converged, is followed up by MIGRAD."""


@dataclass(frozen=True, eq=False)
class Fitter:
    """Minimises a model's NLL. With "newton", MIGRAD takes over the fits that fail; with "migrad", it does them all.

    The parameter that is called mu here is the one at the position `tested`.
    """

    model: Model
    minimizer: Minimizer = "newton"
    goal: float = EDM_GOAL
    tested: int = POI

    @property
    def noise(self) -> float:
        """A bound on the error of twice the difference of two fitted NLLs."""
        return NEWTON_NOISE if self.minimizer == "newton" and not self._has_quick_toys else MIGRAD_NOISE

    @property
    def is_tiny(self) -> bool:
        return self.model.size <= TINY_MODEL

    @property
    def is_large(self) -> bool:
        return self.model.size > LARGE_MODEL

    @property
    def keeps_points(self) -> bool:
        """Whether a toy's fits at each mu start from its free fit: to save time, or to stay in its valley or bump."""
        return self.is_large or self.starts_linearly or bool(self._bump_finders)

    def response_around(self, point: Array) -> LinearResponse | None:
        """What gives toys their starts. The last one is kept."""
        last_point, response = vars(self).get("_last_response", (None, None))
        if last_point != point.tobytes():
            response = LinearResponse.around(self.model, point, self.tested)
            vars(self)["_last_response"] = point.tobytes(), response
        return response

    @cached_property
    def starts_linearly(self) -> bool:
        """Whether a `LinearResponse` is worth its cost, and cannot lead from one branch or bump to another."""
        model = self.model
        parameters = len(model.names)
        is_cheap = parameters <= MOST_TO_INVERT and parameters * model.bins <= SLOPES_PER_SIZE * model.size
        has_branches = bool(model.nonlinear or self._bump_finders) or model.envelope.has_choices
        return is_cheap and not (self.is_tiny or has_branches)

    @cached_property
    def _bump_finders(self) -> list[BumpFinder]:
        return bump_finders(self.model)

    @cached_property
    def for_toys(self) -> "Fitter":
        """The fitter of toys. With many nuisance parameters, it stops at the precision that a statistic needs."""
        return replace(self, goal=TOY_GOAL) if self._has_quick_toys else self

    @property
    def _has_quick_toys(self) -> bool:
        return self.is_large or (self.model.has_corners and len(self.model.constrained) >= MANY_CONSTRAINTS)

    def fit(self, data: Data, start: Array, mu: float | Array | None = None, in_lanes: bool | None = None) -> Minima:
        """Fit each dataset, with the signal strength free or at `mu`. See `fit_holding`."""
        return self.fit_holding(data, start, {} if mu is None else {self.tested: mu}, in_lanes)

    def within(self, bounds: tuple[float, float]) -> "Fitter":
        """The fitter that keeps mu in this range."""
        if bounds == self.model.bounds(self.tested):
            return self
        if bounds not in self._by_range:
            self._by_range[bounds] = replace(self, model=self.model.with_bounds(self.tested, bounds))
        return self._by_range[bounds]

    @cached_property
    def _by_range(self) -> dict[tuple[float, float], "Fitter"]:
        return {}

    @cached_property
    def branches(self) -> dict[int, Branches]:
        """Those of each parameter in which the yields are not linear."""
        return {index: Branches.along(self.model, index) for index in self.model.nonlinear}

    def fit_globally(
        self, data: Data, start: Array, held: Mapping[int, float | Array], in_lanes: bool | None = None
    ) -> Minima:
        """As `fit_holding`, but the lowest of all minima, where formulas or a floating position give several."""
        at_bumps = self.fit_each_bump(data, start, held)
        if not held.keys() >= set(self.model.nonlinear):
            return self.lowest([*self.fit_each_branch(data, start, held, thorough=False), *at_bumps])
        nearest = self.fit_holding(data, start, held, in_lanes)
        return self.lowest([nearest, *at_bumps]) if at_bumps else nearest

    def fit_each_bump(self, data: Data, start: Array, held: Mapping[int, float | Array]) -> list[Minima]:
        """The fits that start at each dataset's highest bumps, if the signal's strength and position both float."""
        finders = [finder for finder in self._bump_finders if finder.index not in held]
        if POI in held or not finders:
            return []
        null = self.fit_holding(data, start, {**held, POI: 0.0}, in_lanes=True, rescue=False)
        starts = [each for finder in finders for each in finder.starts(data, null.points)]
        return [self.fit_holding(data, each, held, in_lanes=True, rescue=False) for each in starts]

    def fit_each_branch(
        self, data: Data, start: Array, held: Mapping[int, float | Array], *, thorough: bool
    ) -> list[Minima]:
        """The fits from `start`, and from a start on every branch. A `thorough` search has more starts.

        A parameter of interest is also held at 0 and at its bounds: a formula such as sqrt(mu) has no slope there.
        """
        model = self.model
        floating = {index: each for index, each in self.branches.items() if index not in held}
        (size,) = np.broadcast_shapes(len(data), len(np.atleast_2d(start)), *(np.size(x) for x in held.values()))
        rows = np.arange(size)
        first = np.array(np.broadcast_to(start, (size, len(model.names))))
        for index, value in held.items():
            first[:, index] = value
        found = self._from_each(data, first, [{}, *other_starts(floating, thorough)], list(held))
        for index in floating.keys() & range(len(model.pois)):
            lower, upper = model.bounds(index)
            ends = {end for end in (lower, 0.0, upper) if np.isfinite(end) and lower <= end <= upper}
            if ends:
                found += self._from_each(
                    data, self.lowest(found).points, [{index: x} for x in sorted(ends)], [*held, index]
                )
        best = self.lowest(found)
        nll = np.array([each.nll for each in found])
        unsettled = rows[(best.status == Status.FAILED) | (nll.min(axis=0) < best.nll - UNSETTLED)]
        if len(unsettled):
            starts = np.array([each.points for each in found])[nll.argmin(axis=0), rows][unsettled]
            again = self.fit_holding(
                data[unsettled] if len(data) > 1 else data, starts, {index: starts[:, index] for index in held}
            )
            for each in found:  # if MIGRAD fails too, the lowest minimum is not among those found
                each.status[unsettled[again.status == Status.FAILED]] = Status.FAILED
            best[unsettled] = again
            found.append(best)
        return found

    def _from_each(self, data: Data, first: Array, moves: list[dict[int, float]], held: list[int]) -> list[Minima]:
        """For each move, the fits that start from `first` with those values changed. All are made in one batch."""
        size = len(first)
        starts = np.tile(first, (len(moves), 1))
        for i, values in enumerate(moves):
            starts[i * size : (i + 1) * size, list(values)] = list(values.values())
        repeated = data if len(data) == 1 else Data(np.tile(data.values, (len(moves), 1)), data.bins)
        found = self.fit_holding(repeated, starts, {i: starts[:, i] for i in held}, in_lanes=True, rescue=False)
        return [found[i * size : (i + 1) * size] for i in range(len(moves))]

    def lowest(self, found: list[Minima]) -> Minima:
        """For each dataset, the lowest fit that converged. Of equal ones, that nearest mu = 0, then the positive."""
        points = np.array([each.points for each in found])
        nll = np.array([each.nll for each in found])
        status = np.array([each.status for each in found])
        failed = status == Status.FAILED
        any_converged = (~failed & np.isfinite(nll)).any(axis=0)
        eligible = np.where(failed & any_converged, np.inf, nll)
        least = eligible.min(axis=0)
        negatives = (points[:, :, list({self.tested, *self.model.nonlinear})] < 0).sum(axis=2)
        size = (np.abs(points[:, :, self.tested]) + np.finfo(float).eps) * (1 + 0.01 * negatives)
        distance = np.where(eligible <= least + self.noise / 4, size, np.inf)
        chosen = distance.argmin(axis=0), np.arange(len(least))
        return Minima(points[chosen], least, status[chosen])

    def fit_holding(
        self,
        data: Data,
        start: Array,
        held: Mapping[int, float | Array],
        in_lanes: bool | None = None,
        *,
        rescue: bool = True,
    ) -> Minima:
        """Fit each dataset with some parameters, given by position, held at these values.

        The data, the start and each held value are one for all fits, or one for each. Several fits are made `in_lanes`
        by default. A caller whose batches vary in size says which, so that rounding does not depend on the size.
        Without `rescue`, MIGRAD does not take over from Newton.
        """
        sizes = (len(data), len(np.atleast_2d(start)), *(np.size(value) for value in held.values()))
        (rows,) = np.broadcast_shapes(*sizes)
        starts = np.full((rows, len(self.model.names)), start, dtype=np.float64)
        fixed = self.model.fixed.copy()
        if not fixed[self.tested]:
            starts[:, self.tested] = starts[:, self.tested].clip(*self.model.bounds(self.tested))
        for parameter, value in held.items():
            fixed[parameter] = True
            starts[:, parameter] = value
        if len(data) != rows:
            data = Data(np.repeat(data.values, rows, axis=0), data.bins)
        in_lanes = rows > 1 if in_lanes is None else in_lanes
        if self.model.envelope.has_choices:
            return self._lowest_of_envelope(data, starts, fixed, in_lanes)
        return self._minimise(data, starts, fixed, in_lanes, rescue)

    def _lowest_of_envelope(self, data: Data, starts: Array, fixed: NDArray[np.bool_], in_lanes: bool) -> Minima:
        """Fit with each choice of functions, and keep the lowest minimum of each dataset."""
        envelope = self.model.envelope
        fits = []
        for values, idle in zip(envelope.values, envelope.idle, strict=True):
            chosen = starts.copy()
            chosen[:, envelope.positions] = values
            fits.append(self._minimise(data, chosen, fixed | idle, in_lanes))
        nll = np.array([fit.nll for fit in fits])
        lowest = (nll.argmin(axis=0), np.arange(len(data)))
        points = np.array([fit.points for fit in fits])
        statuses = np.array([fit.status for fit in fits])
        return Minima(points[lowest], nll[lowest], statuses[lowest])

    def _minimise(
        self, data: Data, starts: Array, fixed: NDArray[np.bool_], in_lanes: bool, rescue: bool = True
    ) -> Minima:
        rows = len(data)
        if self.minimizer == "migrad":
            found = Minima(starts.copy(), np.full(rows, np.inf), np.full(rows, Status.FAILED, np.int32))
            success = Status.CONVERGED
        else:
            found = self._newton(data, starts, fixed, in_lanes)
            found.nll[:] += self.model.envelope.penalty(starts)
            success = Status.RESCUED
            if not rescue:
                return found
        for row in np.flatnonzero(found.status == Status.FAILED).tolist():
            candidates = np.vstack([found.points[row], starts[row], np.where(fixed, starts[row], self._other_starts)])
            self._with_migrad(data[row], candidates, fixed, found, row, success)
        return found

    @cached_property
    def _other_starts(self) -> Array:
        """For a fit that fails, or whose data are impossible at its start: the nominal point, and one to each side."""
        model = self.model
        shift = np.zeros(len(model.start))
        shift[model.shifting] = 0.5
        sides = [0, 1, -1] if shift.any() else [0]
        return (model.start + np.outer(sides, shift)).clip(model.lower, model.upper)

    def _newton(self, data: Data, starts: Array, fixed: NDArray[np.bool_], in_lanes: bool) -> Minima:
        solve = partial(newton, self.model, other_starts=self._other_starts, in_lanes=in_lanes, goal=self.goal)
        found = solve(data, starts, fixed)
        if not self.model.pois or fixed[POI] or self.model.upper[POI] < np.inf:
            return found
        # If a signal's efficiency is measured below 0, the NLL falls for ever as mu grows. Take it at a huge mu.
        failed = np.flatnonzero((found.status == Status.FAILED) & (found.points[:, POI] > 0))
        if not len(failed):
            return found
        far_starts = starts[failed]
        far_starts[:, POI] = RUNAWAY * found.points[failed, POI]
        far = solve(data[failed], far_starts, fixed | (np.arange(len(fixed)) == POI))
        lower = (far.status == Status.CONVERGED) & (far.nll < found.nll[failed])
        found.points[failed[lower]] = far.points[lower]
        found.nll[failed[lower]] = far.nll[lower]
        found.status[failed[lower]] = Status.CONVERGED
        return found

    def _with_migrad(
        self, data: Data, starts: Array, fixed: NDArray[np.bool_], found: Minima, row: int, success: Status
    ) -> None:
        possible = starts[np.isfinite(self.model.nll(starts, data))]
        if not len(possible):
            found.status[row] = Status.IMPOSSIBLE
        for start in possible[:3]:
            fit = migrad(self.model, data, self._nudged(start, data, fixed), fixed)
            if fit.nll < found.nll[row]:
                found.points[row] = fit.point
                found.nll[row] = fit.nll
            if fit.valid and fit.nll < found.nll[row] + MIGRAD_NOISE:
                found.status[row] = success
                return

    def _nudged(self, start: Array, data: Data, fixed: NDArray[np.bool_]) -> Array:
        """Off the bounds and off 0, where MIGRAD sees no gradient although there may be no minimum."""
        model = self.model
        stuck = ~fixed & ((start <= model.lower) | (start >= model.upper) | (start == 0))
        nudged = np.where(stuck, start + 0.05 * np.where(model.start == start, 1, model.start - start), start)
        nudged = np.where(fixed, start, nudged.clip(model.lower, model.upper))
        return nudged if np.isfinite(model.nll(nudged, data)[0]) else start
