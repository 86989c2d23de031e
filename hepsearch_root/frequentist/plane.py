"""The profile likelihood over the plane of two parameters, computed only along the boundaries of its regions.

A coarse lattice is halved again and again. At each size, only the cells that a boundary crosses are fitted, and those
that hold a minimum, from which every piece of a region is then found. The other nodes keep interpolated values.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import contourpy
import numpy as np
from numpy.typing import NDArray
from scipy import spatial

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.levels import level_set
from hepsearch_root.fitting.newton import Status
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model.workspace import Range
from hepsearch_root.numerics.arrays import Array

Thresholds = Callable[[Array], Array]
"""For rows of (x, y), the root of the likelihood ratio at which each region ends, as (region, row)."""

FIRST_NODES = 5
FEWEST_NODES = 17
MOST_NODES = 1025
"""Along each side of the lattice."""

TOLERANCE = 0.05
"""In standard deviations: how well a lattice must foretell the next, whose own error is a quarter of that."""

_FAR = 50.0
"""In standard deviations: stands for any larger root, and for impossible data."""


class Plane:
    """The root of -2 ln(profile ratio) in the first two parameters of a profile's model, out to the value `reach`."""

    def __init__(self, profile: Profile, reach: float, errors: tuple[float, float]) -> None:
        """`errors` are about those of the two parameters."""
        self.profile = profile
        self.status_counts: Counter[Status] = Counter()
        self.axes = [np.linspace(*self._extent(index, reach, errors[index]), FIRST_NODES) for index in (0, 1)]
        self.roots = np.full((FIRST_NODES, FIRST_NODES), _FAR)
        self.is_fitted = np.zeros(self.roots.shape, dtype=np.bool_)
        self.is_resolved = False
        self.lowest = 0.0
        """The least -2 ln(ratio) that was met. It is below 0 only if the best fit was not the global one."""
        minima = [profile.point(), *(point for rise, point in profile.other_minima() if rise < reach**2)]
        self._minima = np.array(minima)[:, :2]
        self._fitted = np.array(minima)
        self._fit(~self.is_fitted)

    def follow(self, thresholds: Thresholds) -> None:
        """Fit along these boundaries, and refine the lattice until it resolves them."""
        self._fit_boundaries(thresholds)
        while not self.is_resolved and len(self.roots) < MOST_NODES:
            self._halve()
            foretold = self.roots.copy()
            before = self.is_fitted.copy()
            near = self._fit_boundaries(thresholds) & ~before
            miss = np.quantile(np.abs(self.roots - foretold)[near], 0.9) if near.any() else math.inf
            self.is_resolved = len(self.roots) >= FEWEST_NODES and miss < TOLERANCE and self._finds_minima(thresholds)

    def outlines(self, thresholds: Thresholds) -> list[list[Array]]:
        """For each region, closed curves as rows of (x, y). A hole runs clockwise."""
        regions = []
        for margins in self._margins(thresholds):
            generator = contourpy.contour_generator(self.axes[0], self.axes[1], margins.T, fill_type="OuterOffset")
            polygons = zip(*generator.filled(-np.inf, 0.0), strict=True)
            regions.append([ring for points, starts in polygons for ring in np.split(points, starts[1:-1])])
        return regions

    def boundary_fits(self, thresholds: Thresholds) -> Array:
        """The fitted parameters at the nodes that lie nearest to a boundary, on either side of it."""
        nearest = np.zeros(self.roots.shape, dtype=np.bool_)
        for margins in self._margins(thresholds):
            for values, marks in (margins, nearest), (margins.T, nearest.T):
                crosses = (values[1:] > 0) != (values[:-1] > 0)
                is_nearer = np.abs(values[1:]) < np.abs(values[:-1])
                marks[1:] |= crosses & is_nearer
                marks[:-1] |= crosses & ~is_nearer
        return self._nearest_fits(self._nodes[nearest & (self.roots < _FAR)])

    def is_cut_off(self, thresholds: Thresholds) -> bool:
        """Whether a region reaches an edge of the lattice that is no bound of its parameter."""
        inside = (self._margins(thresholds) <= 0).any(axis=0)
        model = self.profile.model
        return any(
            inside.take(end, axis=index).any() and self.axes[index][end] != model.bounds(index)[end]
            for index in (0, 1)
            for end in (0, -1)
        )

    def _extent(self, index: int, reach: float, error: float) -> Range:
        """The projection of the plane's region on one axis is that parameter's own interval."""
        profile = self.profile
        if index:
            profile = Profile(replace(profile.fitter, tested=index), profile.data, profile.point())
        pieces = level_set(profile, reach**2, reach * error, tolerance=0.02)
        if math.isinf(pieces[-1][1] - pieces[0][0]):
            name = profile.model.names[index]
            raise NotApplicableError(
                f"the region has no end along '{name}', since other parameters can make up for it. "
                f"Give it a finite range, as in --poi-range {name}=0:10"
            )
        return pieces[0][0], pieces[-1][1]

    @property
    def _nodes(self) -> Array:
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1)

    def _margins(self, thresholds: Thresholds) -> Array:
        """As (region, x, y). They are negative inside."""
        return self.roots - thresholds(self._nodes.reshape(-1, 2)).reshape(-1, *self.roots.shape)

    def _halve(self) -> None:
        self.axes = [_with_middles(axis) for axis in self.axes]
        self.roots = _with_middles(_with_middles(self.roots).T).T
        coarse = self.is_fitted
        self.is_fitted = np.zeros(self.roots.shape, dtype=np.bool_)
        self.is_fitted[::2, ::2] = coarse

    def _fit_boundaries(self, thresholds: Thresholds) -> NDArray[np.bool_]:
        """Fit until every crossed cell has fitted corners, and return those corners."""
        limits = self.roots - self._margins(thresholds)
        around_minima = _corners(self._cells_of_minima())
        while True:
            inside = self.roots <= limits
            count = np.sum(_by_corner(inside), axis=0)
            near = _corners(np.any((count > 0) & (count < 4), axis=0))
            wanted = (near | around_minima) & ~self.is_fitted
            if not wanted.any():
                return near
            self._fit(wanted)

    def _cells_of_minima(self) -> NDArray[np.bool_]:
        cells = np.zeros((len(self.roots) - 1,) * 2, dtype=np.bool_)
        cells[self._cell_positions()] = True
        return cells

    def _cell_positions(self) -> tuple[NDArray[np.intp], ...]:
        return tuple(np.searchsorted(self.axes[index][1:-1], self._minima[:, index]) for index in (0, 1))

    def _finds_minima(self, thresholds: Thresholds) -> bool:
        """Whether each minimum that is well inside a region has a node inside it too."""
        own = np.sqrt([0.0, *(rise for rise, _ in self.profile.other_minima())])[: len(self._minima)]
        limits = thresholds(self._minima)
        nearest = np.min([corner[self._cell_positions()] for corner in _by_corner(self.roots)], axis=0)
        return bool(((nearest <= limits) | (own > limits - TOLERANCE)).all())

    def _nearest_fits(self, places: Array) -> Array:
        lengths = [np.ptp(axis) for axis in self.axes]
        return self._fitted[spatial.KDTree(self._fitted[:, :2] / lengths).query(places / lengths)[1]]

    def _fit(self, wanted: NDArray[np.bool_]) -> None:
        """Each fit starts from the nearest one so far."""
        profile = self.profile
        places = self._nodes[wanted]
        held = {0: places[:, 0], 1: places[:, 1]}
        found = profile.fitter.fit_globally(profile.data, self._nearest_fits(places), held)
        ratios = 2 * (found.nll - profile.best_nll(profile.all_rows)[0])
        self.lowest = min(self.lowest, float(ratios.min()))
        self.roots[wanted] = np.sqrt(ratios.clip(0, _FAR**2))
        self.is_fitted |= wanted
        self.status_counts.update(map(Status, found.status.tolist()))
        self._fitted = np.vstack([self._fitted, found.points[ratios < _FAR**2]])


def _with_middles(values: Array) -> Array:
    """The rows, with the mean of each two between them."""
    finer = np.repeat(values, 2, axis=0)[:-1]
    finer[1::2] = (values[:-1] + values[1:]) / 2
    return finer


def _by_corner(nodes: NDArray[np.generic]) -> list[NDArray[np.generic]]:
    """The value at each of the four corners of every cell."""
    return [nodes[..., :-1, :-1], nodes[..., 1:, :-1], nodes[..., :-1, 1:], nodes[..., 1:, 1:]]


def _corners(cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The nodes that are a corner of one of these cells."""
    return np.any(_by_corner(np.pad(cells, 1)), axis=0)
