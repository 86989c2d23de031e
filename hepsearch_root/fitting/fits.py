"""The fits of a batch of datasets, each made once and only when it is needed."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.spec import Array
from hepsearch_root.model.workspace import Range

Rows = NDArray[np.intp]
Start = Callable[[float | None], Array]
"""Where to start a fit at this mu, or with mu free."""

BEST_NLL, BEST_MU = "best_nll", "best_mu"

_WORK_PER_TASK = 4_000_000
"""The size of the model times the number of datasets: some tens of milliseconds."""


class Fits:
    """Datasets, and what has been fitted to them.

    `columns` holds one value per dataset, NaN until it is computed: the NLL at each mu (keyed by mu), the free fit, and
    whatever statistics keep. With `capacity`, only so many values of mu are remembered. `on_fitted` is called with the
    number of fits after each task.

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
        self.columns: dict[Hashable, Array] = {}
        self.tally: Counter[Status] = Counter()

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
        self.columns = {key: np.append(old, np.full(len(data), np.nan)) for key, old in self.columns.items()}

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
            kept = [mu for mu in self.columns if isinstance(mu, float) and mu != 0]
            if self._capacity is not None and len(kept) >= self._capacity:
                del self.columns[kept[0]]
            self.columns[key] = np.full(len(self.data), np.nan)
        return self.columns[key]

    def _fit(self, mu: float | None, rows: Rows) -> None:
        column = self._best(BEST_NLL) if mu is None else self._column(mu)
        estimates = self._best(BEST_MU)
        fitter = self._free_fitter if mu is None else self.fitter
        if not len(missing := rows[np.isnan(column[rows])]):
            return
        size = max(1, _WORK_PER_TASK // self.model.size // (1 if self.fitter.minimizer == "newton" else 1000))
        workers = self._executor.workers if len(missing) > size / 4 else 1  # equal shares, so that none waits
        blocks = np.array_split(missing, min(workers * math.ceil(len(missing) / size / workers), len(missing)))
        tasks = _Tasks(self.data, blocks, self._start(mu), mu)
        executor = self._executor if len(blocks) > 1 else Executor()
        outputs = executor.map(_fit_block, fitter, tasks, "Fitting" if len(blocks) > 1 else "")  # type: ignore[arg-type]
        for (nll, mu_hat, status), block in zip(outputs, blocks, strict=True):
            if mu is None:
                estimates[block] = mu_hat
            column[block] = nll
            self.tally.update(dict(zip(Status, np.bincount(status, minlength=len(Status)).tolist(), strict=True)))
            if self._on_fitted:
                self._on_fitted(len(block))

    def _refit_from(self, mu: float, rows: Rows) -> None:
        """The fit at `mu` found a lower minimum than the free one did, so the free fit starts again from there."""
        conditional = self.fitter.fit_globally(self.data[rows], self._start(mu), {self.fitter.tested: mu}, True)
        free = self._free_fitter.fit(self.data[rows], conditional.points, in_lanes=True)
        lower = free.nll < self._best(BEST_NLL)[rows]
        self._best(BEST_NLL)[rows[lower]] = free.nll[lower]
        self._best(BEST_MU)[rows[lower]] = free.points[lower, self.fitter.tested]


class _Tasks:
    """The tasks of one round of fits. Each copies its datasets only when it is taken."""

    def __init__(self, data: Data, blocks: list[Rows], start: Array, mu: float | None) -> None:
        self.data, self.blocks, self.start, self.mu = data, blocks, start, mu

    def __len__(self) -> int:
        return len(self.blocks)

    def __getitem__(self, index: int) -> tuple[Data, Array, float | None]:
        return self.data[self.blocks[index]], self.start, self.mu


def _fit_block(fitter: Fitter, task: tuple[Data, Array, float | None]) -> tuple[Array, Array, Any]:
    data, start, mu = task
    found = fitter.fit_globally(data, start, {} if mu is None else {fitter.tested: mu}, in_lanes=True)
    return found.nll, found.points[:, fitter.tested].copy(), found.status
