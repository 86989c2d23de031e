"""Contours and ranges on grids whose true answer is known."""

import itertools
import math

import numpy as np
import pytest
from matplotlib.path import Path
from scipy import special

from hepsearch_root.errors import InputError
from hepsearch_root.frequentist.exclusion.contours import Grid
from hepsearch_root.frequentist.exclusion.ranges import excluded_ranges
from hepsearch_root.frequentist.exclusion.results import Axis, Range

AXES = Axis("x", "x"), Axis("y", "y")
LEVEL = special.ndtri(0.95)


def lattice(x, y):
    return np.array(list(itertools.product(x, y)), dtype=float)


def cls_of(margin):
    """CLs whose significance is this far above that of 0.05."""
    return special.ndtr(-LEVEL - margin)


def area(outlines):
    """Holes count as negative."""
    return sum(np.dot(line.x[:-1], line.y[1:]) - np.dot(line.x[1:], line.y[:-1]) for line in outlines) / 2


def covers(outlines, x, y):
    return sum(Path(np.column_stack([line.x, line.y])).contains_point((x, y)) for line in outlines) % 2 == 1


def test_a_straight_contour_is_exact_on_a_coarse_grid_and_ends_with_it():
    points = lattice([0, 300, 600], [0, 0.1, 0.2])
    found = Grid(AXES, points).contour(cls_of((400 - points[:, 0] - 1000 * points[:, 1]) / 200), 0.95)
    (line,) = found.lines
    assert np.add(line.x, 1000 * np.array(line.y)) == pytest.approx(400)
    assert sorted([line.y[0], line.y[-1]]) == pytest.approx([0, 0.2])
    assert area(found.outlines) == pytest.approx(300 * 0.2)


def test_a_ring_with_an_island_in_its_hole():
    points = lattice(*[np.linspace(-4, 4, 41)] * 2)
    radius = np.hypot(*points.T)
    found = Grid(AXES, points).contour(cls_of(np.maximum(0.9 - radius, 0.55 - abs(radius - 2.6))), 0.95)
    assert all(line.is_closed for line in found.lines)
    for line, expected in zip(sorted(found.lines, key=lambda line: max(line.x)), [0.9, 2.05, 3.15], strict=True):
        assert np.hypot(line.x, line.y) == pytest.approx(expected, abs=0.015)
    assert area(found.outlines) == pytest.approx(math.pi * (0.9**2 + 3.15**2 - 2.05**2), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_region_agrees_with_every_point_whatever_the_units(seed):
    random = np.random.default_rng(seed)
    points = lattice(range(7), range(7)) + random.uniform(-0.3, 0.3, (49, 2))
    cls = random.choice([0, 0.001, 0.04, 0.06, 0.5, 1], 49)
    found = Grid(AXES, points).contour(cls, 0.95)
    inner = np.flatnonzero((abs(points - 3) < 2.5).all(axis=1))
    assert [covers(found.outlines, *points[i]) for i in inner] == (cls[inner] < 0.05).tolist()
    assert area(Grid(AXES, points * [1000, 1]).contour(cls, 0.95).outlines) == pytest.approx(
        1000 * area(found.outlines)
    )


def test_nothing_is_excluded_in_a_bay_or_a_gap_of_the_grid():
    square = lattice(range(12), range(12))
    bent = square[square.min(axis=1) <= 2]
    found = Grid(AXES, bent).contour(np.zeros(len(bent)), 0.95)
    assert found.lines == []
    assert covers(found.outlines, 1, 10)
    assert not covers(found.outlines, 5, 5)
    apart = square[abs(square[:, 0] - 5.5) > 2]
    assert area(Grid(AXES, apart).contour(np.zeros(len(apart)), 0.95).outlines) == pytest.approx(2 * 3 * 11)


def test_a_grid_may_be_much_finer_along_one_axis():
    points = lattice([0, 1, 2], range(40))
    assert area(Grid(AXES, points).outline(np.ones(len(points), dtype=bool))) == pytest.approx(2 * 39)


def test_a_point_without_a_value_leaves_a_hole():
    points = lattice(range(5), range(5))
    cls = np.where((points == 2).all(axis=1), np.nan, 0.0)
    found = Grid(AXES, points).contour(cls, 0.95)
    assert found.points == 24
    assert not covers(found.outlines, 2.2, 2.1)
    assert covers(found.outlines, 0.5, 0.4)


def test_the_region_stops_at_a_boundary():
    points = lattice(range(9), range(9))
    straight = Grid(AXES, points, lambda x, y: x - y)
    assert area(straight.contour(np.zeros(81), 0.95).outlines) == pytest.approx(32)
    (line,) = straight.boundary_lines()
    assert line.x == pytest.approx(line.y)
    curved = Grid(AXES, points, lambda x, y: np.hypot(x, y) - 2.5).contour(np.zeros(81), 0.95)
    angles = np.linspace(0.05, 1.5, 30)
    assert not any(covers(curved.outlines, 2.48 * np.cos(angle), 2.48 * np.sin(angle)) for angle in angles)
    assert covers(curved.outlines, 3, 3.2)


def test_a_logarithmic_axis_is_interpolated_in_the_logarithm():
    points = lattice([1, 2, 3], [1e-4, 1e-2, 1])
    grid = Grid((AXES[0], Axis("g", "g", is_log=True)), points)
    (line,) = grid.contour(cls_of(np.log10(points[:, 1] / 1e-3)), 0.95).lines
    assert line.y == pytest.approx([1e-3] * len(line.y))


def test_points_on_a_line_are_refused():
    with pytest.raises(InputError, match="not on one line"):
        Grid(AXES, np.array([[0.0, 1], [1, 3], [2, 5]]))


def test_ranges_end_where_the_logarithm_of_the_ratio_is_zero():
    found = excluded_ranges([100, 200, 300, 400, 500, 600], [0.1, 0.5, 2, 8, 0.5, None])
    assert found == [Range(100, pytest.approx(250), True, False), Range(pytest.approx(475), 500, False, True)]
    assert excluded_ranges([1, 100], [2, 0.5], is_log=True) == [Range(pytest.approx(10), 100, False, True)]
    assert excluded_ranges([1, 2], [1.0, math.inf]) == []


def test_a_cliff_along_the_boundary_gives_no_staircase():
    points = np.array([(x, x - splitting) for x in (200, 300, 400, 500) for splitting in (10, 40, 70, 100, 150)], float)
    cls = np.where(points[:, 0] - points[:, 1] > 80, 1e-4, 0.6)
    (line,) = Grid(AXES, points, lambda x, y: x - y).contour(cls, 0.95).lines
    assert np.ptp(np.subtract(line.x, line.y)) < 1e-9
