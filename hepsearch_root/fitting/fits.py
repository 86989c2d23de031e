"""The fits of a batch of datasets, each made once and only when it is needed."""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ComputationError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.fitting.response import LinearResponse
from hepsearch_root.model.data import Data
from hepsearch_root.model.workspace import Range
from hepsearch_root.numerics.arrays import Array

Rows = NDArray[np.intp]
Start = Callable[[float | None], Array]
"""Where to start a fit at this mu, or with mu free."""

Recipe = Callable[[Rows], Data]
"""Makes some rows of a batch again, as from a seed."""

BEST_NLL = "best_nll"
BEST_MU = "best_mu"
BEST_POINT = "best_point"
"""The keys of the free fit's columns."""

_WORK_PER_TASK = 4_000_000
"""The size of the model times the number of datasets: some tens of milliseconds."""

_FEWEST_PER_TASK = 128
"""At the end of a task, lanes stand idle while the last fits finish."""

_MIGRAD_COST = 1000
"""A fit by MIGRAD takes about so many times as long as one by Newton's method."""


class Fits:
    """Datasets, and what has been fitted to them.

    `columns` holds one value per dataset, NaN until it is computed: the NLL at each mu (keyed by mu), the free fit, and
    whatever statistics keep. With `capacity`, only so many values of mu are remembered. `on_fitted` is called with the
    number of fits after each task.

    If the fitter `keeps_points`, the point of each free fit is kept too, and the fits at each mu start from there.

    With a `recipe`, the workers of a cluster make the datasets themselves, which is quicker than sending them.

    The free fit is the global one with mu in `range`, which is the model's. `over` gives these fits with another.
    """

    def __init__(
        self,
        fitter: Fitter,
        data: Data,
        start: Start,
        executor: Executor | None = None,
        capacity: int | None = None,
        on_fitted: Callable[[int], None] | None = None,
    ) -> None:
        self.fitter = fitter
        self.model = fitter.model
        self.data = data
        self.range = self.model.bounds(fitter.tested)
        self._start = start
        self._executor = executor or Executor()
        self._capacity = capacity
        self._on_fitted = on_fitted
        self.recipe: Recipe | None = None
        self.columns: dict[Hashable, NDArray] = {}
        self.status_counts: Counter[Status] = Counter()

    @property
    def all_rows(self) -> Rows:
        return np.arange(len(self.data))

    def over(self, bounds: Range) -> Self:
        """A view whose free fit has mu in this range. It shares all fits, until datasets are added."""
        if bounds == self.range:
            return self
        view = copy.copy(self)
        view.range = bounds
        return view

    @property
    def positive(self) -> Self:
        """The view for one-sided tests and upper limits."""
        return self.over(self.model.positive_range)

    @property
    def for_discovery(self) -> Self:
        """The view for the discovery test."""
        return self.over(self.model.discovery_range)

    @property
    def _free_fitter(self) -> Fitter:
        return self.fitter.within(self.range)

    def _best(self, name: str) -> Array:
        """The column `BEST_NLL` or `BEST_MU` of this range."""
        return self._column(name if self.range == self.model.positive_range else (name, self.range))

    def extend(self, data: Data) -> None:
        self.data = Data(np.vstack([self.data.values, data.values]), data.bins)
        self.columns = {
            key: np.concatenate([old, np.full((len(data), *old.shape[1:]), np.nan, dtype=old.dtype)])
            for key, old in self.columns.items()
        }

    def mu_hat(self, rows: Rows) -> Array:
        self._fit(None, rows)
        return self._best(BEST_MU)[rows]

    def best_nll(self, rows: Rows) -> Array:
        self._fit(None, rows)
        return self._best(BEST_NLL)[rows]

    def nll(self, mu: float, rows: Rows) -> Array:
        """The profile NLL at `mu`."""
        self._fit(mu, rows)
        return self.columns[mu][rows]

    def ratio(self, mu: float, rows: Rows) -> Array:
        """-2 ln(profile likelihood ratio) at `mu`, against the best fit in the range."""
        best = self.best_nll(rows)
        column = self._column(mu)
        known = self._best(BEST_MU)[rows] == mu
        column[rows[known]] = best[known]
        conditional = self.nll(mu, rows)
        missed = conditional < best - self.fitter.noise
        if missed.any() and self.range[0] <= mu <= self.range[1]:
            self._refit_from(mu, rows[missed])
            best = self._best(BEST_NLL)[rows]
        return 2 * (conditional - np.minimum(best, conditional))

    def remember(self, key: Hashable, rows: Rows, compute: Callable[[Rows], Array]) -> Array:
        """`compute(rows)`, evaluated once for each dataset."""
        column = self._column(key)
        if len(missing := rows[np.isnan(column[rows])]):
            column[missing] = compute(missing)
        return column[rows]

    def _column(self, key: Hashable) -> Array:
        if key not in self.columns:
            if self._capacity is not None:
                kept = [mu for mu in self.columns if isinstance(mu, float) and mu != 0]
                if len(kept) >= self._capacity:
                    del self.columns[kept[0]]
            self.columns[key] = np.full(len(self.data), np.nan)
        return self.columns[key]

    def _fit(self, mu: float | None, rows: Rows) -> None:
        column = self._best(BEST_NLL) if mu is None else self._column(mu)
        estimates = self._best(BEST_MU)
        missing = rows[np.isnan(column[rows])]
        if not len(missing):
            return
        if mu is not None and self.fitter.keeps_points:  # stored toys come without their points
            fitted = missing[~np.isnan(estimates[missing])]
            for block, found in self._minimise(None, fitted[np.isnan(self._warm_starts[fitted, 0])]):
                self._warm_starts[block] = found.points
        for block, found in self._minimise(mu, missing):
            if mu is None:
                estimates[block] = found.mu_hat
                if self.fitter.keeps_points:
                    self._warm_starts[block] = found.points
            column[block] = found.nll

    @property
    def _warm_starts(self) -> Array:
        if BEST_POINT not in self.columns:
            self.columns[BEST_POINT] = np.full((len(self.data), len(self.model.names)), np.nan, dtype=np.float32)
        return self.columns[BEST_POINT]

    @property
    def _response(self) -> LinearResponse | None:
        return self.fitter.response_around(self._start(None)) if self.fitter.starts_linearly else None

    def _minimise(self, mu: float | None, rows: Rows) -> Iterator[tuple[Rows, "_Fitted"]]:
        """Fit these datasets on the workers, and yield the results block by block."""
        if not len(rows):
            return
        fitter = (self._free_fitter if mu is None else self.fitter).for_toys
        shares = self._executor.shares(len(rows), _datasets_per_task(fitter))
        blocks = np.array_split(rows, shares) if shares > 1 else [rows]
        warm = self._warm_starts if mu is not None and fitter.keeps_points else None
        executor = self._executor if len(blocks) > 1 else Executor()
        recipe = None if executor.client is None else self.recipe
        tasks = _Tasks(self.data, recipe, blocks, _Plan(mu, self._start(mu), warm, self._response))
        outputs = executor.map(_fit_block, fitter, tasks, "Fitting" if len(blocks) > 1 else "")  # type: ignore[arg-type]
        for found, block in zip(outputs, blocks, strict=True):
            yield block, found
            self.status_counts.update(dict(zip(Status, found.statuses, strict=True)))
            if self._on_fitted:
                self._on_fitted(len(block))

    def _refit_from(self, mu: float, rows: Rows) -> None:
        """The fit at `mu` found a lower minimum than the free one did, so the free fit starts again from there."""
        conditional = self.fitter.fit_globally(self.data[rows], self._start(mu), {self.fitter.tested: mu}, True)
        free = self._free_fitter.fit(self.data[rows], conditional.points, in_lanes=True)
        lower = free.nll < self._best(BEST_NLL)[rows]
        self._best(BEST_NLL)[rows[lower]] = free.nll[lower]
        self._best(BEST_MU)[rows[lower]] = free.points[lower, self.fitter.tested]


def _datasets_per_task(fitter: Fitter) -> int:
    if fitter.minimizer == "migrad":
        return max(1, _WORK_PER_TASK // fitter.model.size // _MIGRAD_COST)
    return max(_FEWEST_PER_TASK, _WORK_PER_TASK // fitter.model.size)


class _ToMake(NamedTuple):
    """Datasets that a worker makes itself. The `last` of them shows whether it has made the caller's."""

    recipe: Recipe
    rows: Rows
    last: Array

    def make(self) -> Data:
        data = self.recipe(self.rows)
        if not np.allclose(data.values[-1], self.last, rtol=1e-12, atol=1e-12):
            raise ComputationError("a worker throws other toys from the same seed: give all the same version of numpy")
        return data


class _Plan(NamedTuple):
    """Fits at `mu`, or with mu free: from `start`, or from their `warm` starts where those are known.

    A `response` moves each start toward its dataset's minimum.
    """

    mu: float | None
    start: Array
    warm: Array | None
    response: LinearResponse | None


class _Task(NamedTuple):
    """Some datasets, and how to fit them."""

    data: Data | _ToMake
    plan: _Plan


class _Fitted(NamedTuple):
    """What a worker sends back. `points` is empty unless they are kept. `statuses` counts the fits by `Status`."""

    nll: Array
    mu_hat: Array
    points: NDArray[np.float32]
    statuses: list[int]


@dataclass(frozen=True, eq=False)
class _Tasks:
    """The tasks of one round of fits. Each copies its datasets only when it is taken."""

    data: Data
    recipe: Recipe | None
    blocks: list[Rows]
    plan: _Plan

    def __len__(self) -> int:
        return len(self.blocks)

    def __getitem__(self, index: int) -> _Task:
        rows = self.blocks[index]
        warm = None if self.plan.warm is None else self.plan.warm[rows]
        data = self.data[rows] if self.recipe is None else _ToMake(self.recipe, rows, self.data.values[rows[-1]])
        return _Task(data, self.plan._replace(warm=warm))


def _starts(fitter: Fitter, plan: _Plan, data: Data) -> Array:
    model = fitter.model
    if plan.mu is None:
        return plan.start if plan.response is None else plan.response.for_free_fit(model, data)
    if plan.warm is None:
        return plan.start
    # A factor that has gone to 0 switches its sample's systematics off, and could not come back by them.
    inside = (plan.warm > model.lower) & (plan.warm < model.upper) & ~model.fixed
    starts = np.where(inside, plan.warm, plan.start)
    if plan.response is None:
        return starts
    mu_changes = np.nan_to_num(plan.mu - plan.warm[:, fitter.tested].astype(np.float64))
    return plan.response.for_fit_at(model, starts, mu_changes)


def _fit_block(fitter: Fitter, task: _Task) -> _Fitted:
    """A dataset that is impossible at its own start is fitted again from the common one."""
    plan = task.plan
    held = {} if plan.mu is None else {fitter.tested: plan.mu}
    data = task.data.make() if isinstance(task.data, _ToMake) else task.data
    starts = _starts(fitter, plan, data)
    found = fitter.fit_globally(data, starts, held, in_lanes=True)
    if starts is not plan.start and len(lost := np.flatnonzero(found.status == Status.IMPOSSIBLE)):
        found[lost] = fitter.fit_globally(data[lost], plan.start, held, in_lanes=True)
    points = found.points if plan.mu is None and fitter.keeps_points else found.points[:0]
    statuses = np.bincount(found.status, minlength=len(Status)).tolist()
    return _Fitted(found.nll, found.points[:, fitter.tested].copy(), points.astype(np.float32), statuses)
