"""Background toys that all the points of a scan share.

One toy is a row of shared columns, and each point sees its own data as a linear function of that row. A count is a
Poisson column. A Gaussian measurement is a column of unit noise, which each point scales by its own width, so that it
stays one measurement where a signal's statistical error has widened it.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.model import spec as s
from hepsearch_root.model.data import Data
from hepsearch_root.model.observables import Observables
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.importance import exponential_tilt, slope_between

_SAME_BACKGROUND = 1.0
"""Two fitted backgrounds count as one if they are less than so many standard deviations apart, in all bins together."""


@dataclass(frozen=True, eq=False)
class View:
    """One point's data: `matrix` times the shared columns, plus `offset`."""

    matrix: sparse.csr_array
    offset: Array

    def __call__(self, toys: Data) -> Array:
        return (self.matrix @ toys.values.T).T + self.offset


@dataclass(frozen=True, eq=False)
class SharedData:
    """The law of the shared columns under the background hypothesis, and a view for each point."""

    observables: Observables
    means: Array
    views: Sequence[View]

    def of(self, points: Iterable[int]) -> "SharedData":
        """For these points alone, in this order."""
        return replace(self, views=[self.views[point] for point in points])

    def tilted(self, point: int, own: Observables, null: Array, excess: Array) -> Array:
        """The shared means under the exponential tilt that moves a point's own means from `null` to `excess`."""
        slope = self.views[point].matrix.T @ slope_between(own, null, excess)
        return exponential_tilt(self.observables, self.means, slope)[0]


def match_columns(fitted: Sequence[tuple[Workspace, Array]]) -> SharedData:
    """The shared data of these models, each given with its background-only fit.

    Bins are matched by channel, and auxiliary measurements by parameter name. The first model that has a column says
    what its mean is.
    """
    columns: dict[Hashable, int] = {}
    centres: list[float] = []
    gaussian: list[bool] = []
    widths_above: list[float] = []
    positions = []
    for workspace, null in fitted:
        law = workspace.model.observables
        own = []
        means = workspace.model.means(null)
        for key, mean, sigma, above in zip(_keys(workspace), means, law.sigma, law.above, strict=True):
            if key not in columns:
                columns[key] = len(columns)
                centres.append(mean)
                gaussian.append(sigma > 0)
                widths_above.append(above / sigma if sigma > 0 else 0.0)
            own.append(columns[key])
        positions.append(own)
    offsets = np.where(gaussian, centres, 0.0)
    views = []
    for (workspace, _), own in zip(fitted, positions, strict=True):
        law = workspace.model.observables
        entries = np.where(law.poisson, 1.0, law.sigma), (np.arange(len(own)), own)
        views.append(View(sparse.csr_array(entries, shape=(len(own), len(columns))), offsets[own]))
    shared = Observables(0, np.array(gaussian, dtype=np.float64), np.array(widths_above))
    return SharedData(shared, np.array(centres) - offsets, views)


def common_data(names: Sequence[str], fitted: list[tuple[Workspace, Array]]) -> SharedData:
    """The data that alternative models share, each given with its background-only fit. They must agree on both."""
    data = match_columns(fitted)
    first = fitted[0][0]
    for name, (model, null), view in zip(names, fitted, data.views, strict=True):
        pair = f"'{names[0]}' and '{name}'"
        if model.observed.keys() != first.observed.keys() or not all(
            np.array_equal(model.observed[channel], counts)  # type: ignore[arg-type]
            for channel, counts in first.observed.items()
        ):
            raise NotApplicableError(f"{pair} have different data, and how much those overlap is not known")
        own = model.model.means(null)[: model.model.bins]
        common = (view.matrix @ data.means)[: model.model.bins]
        if 2 * np.linalg.norm(np.sqrt(own) - np.sqrt(common)) > _SAME_BACKGROUND:
            raise NotApplicableError(f"{pair} have different backgrounds, so no toys can serve both")
    return data


def sums_of_bins(means: Array, groups: Sequence[Sequence[Sequence[int]]]) -> SharedData:
    """A spectrum with these means. Each column of each point is the sum of a group of its bins."""
    views = []
    for own in groups:
        rows = np.repeat(np.arange(len(own)), [len(group) for group in own])
        matrix = sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(own))), shape=(len(own), len(means)))
        views.append(View(matrix, np.zeros(len(own))))
    return SharedData(Observables(len(means), np.zeros(len(means))), means, views)


def _keys(workspace: Workspace) -> list[Hashable]:
    """What makes each column the same observation in two models."""
    model = workspace.model
    names: list[Hashable] = [(c.name, c.bins, i) for c in model.spec.channels for i in range(c.bins)]
    for parameter in (model.parameters[i] for i in model.constrained):
        is_plain = isinstance(parameter.constraint, s.Gaussian) and parameter.constraint.sigma_below is None
        names.append((parameter.name, None if is_plain else parameter.constraint))
    return list(zip(names, workspace.data.values[0].tolist(), strict=True))
