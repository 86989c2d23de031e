"""Contours of CLs between the points of a grid.

The significance of CLs, Z = Phi^-1(1 - CLs), is far closer to a straight line in a model's parameters than CLs is. It
is interpolated linearly on the Delaunay triangles of the points. So a contour agrees with the verdict at every point,
and no island appears without a point in it.
"""

from collections.abc import Iterable

import contourpy
import numpy as np
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.tri import Triangulation
from numpy.typing import NDArray
from scipy import special

from hepsearch_root.errors import InputError
from hepsearch_root.frequentist.exclusion.axes import Margin, spans_a_plane
from hepsearch_root.frequentist.exclusion.results import LARGEST_Z, Axis, Contour, Line
from hepsearch_root.numerics.arrays import Array

WIDEST_GAP = 3.0
"""A triangle is outside the grid if a side is so many times longer than the spacing at each of its ends."""

ALONG_A_LINE = 0.9
"""Two steps are along one line if the cosine of their angle is at least this."""

STEEPEST = 4.0
"""A boundary up to this slope, on scaled axes, is followed along x. A steeper one is followed along y."""

ON_THE_BOUNDARY = 1e-9
"""A margin within this share of the largest one is 0 but for rounding."""

BOUNDARY_SAMPLES = 201
"""Along each axis, for the line of the boundary."""


class Grid:
    """Points in a plane, and the triangles between them in which values may be interpolated.

    A triangle is left out if it spans a gap or a bay of the grid, or crosses the boundary. Each axis is scaled to the
    range of the points, so that the triangles do not depend on its unit. With a boundary, the triangles are laid
    along it: near a kinematic limit, results depend on the distance from it more than on anything else.
    """

    def __init__(self, axes: tuple[Axis, Axis], points: Array, margin: Margin | None = None) -> None:
        self._is_log = np.array([axis.is_log for axis in axes])
        self._margin = margin
        self._tolerance = 0.0
        self.is_allowed = np.ones(len(points), dtype=bool)
        if margin is not None:
            margins = margin(*points.T)
            self._tolerance = ON_THE_BOUNDARY * np.abs(margins[np.isfinite(margins)]).max(initial=0.0)
            self.is_allowed = margins >= -self._tolerance
        straight = points[self.is_allowed].astype(float)
        straight[:, self._is_log] = np.log(straight[:, self._is_log])
        if not spans_a_plane(straight):
            inside = " inside the boundary" if margin else ""
            raise InputError(f"a contour needs three points{inside} that are not on one line")
        self._origin = straight.min(axis=0)
        self._size = np.ptp(straight, axis=0)
        self._scaled = (straight - self._origin) / self._size
        aligned = self._scaled if margin is None else _aligned(self._scaled, margins[self.is_allowed])
        delaunay = Triangulation(*aligned.T)
        self._triangles = delaunay.triangles
        self._is_left_out = _spans_a_gap(delaunay) | self._crosses_the_boundary()

    def contour(self, cls: Array, cl: float) -> Contour:
        """Where CLs, given at every point, is below 1 - cl. The triangles at a point whose CLs is NaN are left out."""
        level = float(special.ndtri(cl))
        largest = max(LARGEST_Z, abs(level) + 1)
        z = np.clip(-special.ndtri(cls[self.is_allowed].clip(0, 1)), -largest, largest)
        lines, outlines = self._above(z, level)
        return Contour(lines, outlines, int((z > level).sum()))

    def outline(self, known: NDArray[np.bool_]) -> list[Line]:
        """Around the triangles whose corners are all `known`."""
        _, outlines = self._above(np.where(known[self.is_allowed], 1.0, np.nan), 0.0)
        return outlines

    def boundary_lines(self) -> list[Line]:
        """Where the margin is 0, over an area three times as wide as the grid."""
        if self._margin is None:
            return []
        steps = np.linspace(-1, 2, BOUNDARY_SAMPLES)
        x, y = np.meshgrid(steps, steps)
        margins = self._margin(*self._unscaled(np.column_stack([x.ravel(), y.ravel()])).T).reshape(x.shape)
        generator = contourpy.contour_generator(x, y, np.ma.masked_invalid(margins), line_type="Separate")
        return self._lines(map(np.asarray, generator.lines(0.0)))

    def _above(self, values: Array, level: float) -> tuple[list[Line], list[Line]]:
        """The lines at which the values cross a level, and the outlines of the area in which they are above it."""
        is_left_out = self._is_left_out | np.isnan(values)[self._triangles].any(axis=1)
        if is_left_out.all():
            return [], []
        triangulation = Triangulation(self._scaled[:, 0], self._scaled[:, 1], self._triangles, is_left_out)
        ax = Figure().add_subplot()  # matplotlib traces contours on triangles only for an axes
        (lines,) = ax.tricontour(triangulation, values, levels=[level]).get_paths()
        (area,) = ax.tricontourf(triangulation, values, levels=[level, level + 100 * LARGEST_Z]).get_paths()
        return self._lines(_pieces(lines)), self._lines(_pieces(area))

    def _crosses_the_boundary(self) -> NDArray[np.bool_]:
        """Judged at the centre of each triangle, and at seven places along each side."""
        if self._margin is None:
            return np.zeros(len(self._triangles), dtype=bool)
        corners = self._scaled[self._triangles]
        shares = np.linspace(0, 1, 9)[1:-1]
        probes = [share * corners + (1 - share) * np.roll(corners, 1, axis=1) for share in shares]
        places = np.concatenate([*probes, corners.mean(axis=1, keepdims=True)], axis=1)
        margins = self._margin(*self._unscaled(places.reshape(-1, 2)).T).reshape(len(corners), -1)
        return np.logical_not((margins >= -self._tolerance).all(axis=1))

    def _unscaled(self, scaled: Array) -> Array:
        points = self._origin + scaled * self._size
        points[:, self._is_log] = np.exp(points[:, self._is_log])
        return points

    def _lines(self, pieces: Iterable[Array]) -> list[Line]:
        return [Line(*self._unscaled(piece).T.tolist()) for piece in pieces]


def _aligned(points: Array, margins: Array) -> Array:
    """The points with one axis replaced by their distance from the boundary, taken as a straight line.

    The map is linear, and keeps the sense of rotation, so triangles in the new plane are triangles in the old one.
    """
    if not np.isfinite(margins).all():
        return points
    slopes = np.linalg.lstsq(points - points.mean(axis=0), margins - margins.mean())[0]
    if not slopes.any():
        return points
    replaced = 1 if STEEPEST * abs(slopes[1]) >= abs(slopes[0]) else 0
    aligned = points.copy()
    distances = points @ slopes / slopes[replaced]
    aligned[:, replaced] = distances / np.ptp(distances)
    return aligned


def _spans_a_gap(triangulation: Triangulation) -> NDArray[np.bool_]:
    """Which triangles have a side that is far longer than the grid's spacing."""
    points = np.column_stack([triangulation.x, triangulation.y])
    steps: list[list[Array]] = [[] for _ in points]
    for start, end in triangulation.edges:
        step = points[end] - points[start]
        steps[start].append(step)
        steps[end].append(step)
    spacing = np.array([_spacing(np.array(each)) if each else 0.0 for each in steps])
    starts = triangulation.triangles
    ends = np.roll(starts, 1, axis=1)
    sides = np.linalg.norm(points[starts] - points[ends], axis=2)
    return (sides > WIDEST_GAP * np.maximum(spacing[starts], spacing[ends])).any(axis=1)


def _spacing(steps: Array) -> float:
    """The grid's spacing at a point, from the steps to its neighbours: the shortest that leaves the nearest one's line.

    So a grid may be denser in places, or much finer along one axis.
    """
    lengths = np.hypot(*steps.T)
    directions = steps / lengths[:, None]
    is_across = abs(directions @ directions[lengths.argmin()]) < ALONG_A_LINE
    return float(lengths[is_across].min(initial=lengths.max()))


def _pieces(path: Path) -> list[Array]:
    """The vertices of each connected part of a path."""
    if path.codes is None:
        return []
    starts = np.flatnonzero(np.asarray(path.codes) == Path.MOVETO)
    return [piece for piece in np.split(np.asarray(path.vertices), starts[1:]) if len(piece) > 1]
