"""What a scan excludes: ranges of one parameter, or a region of a plane."""

from dataclasses import dataclass
from itertools import pairwise

from hepsearch_root.results import Result

LARGEST_Z = 5.0
"""Significances count up to this size. Toys can give CLs = 0, and one far point must not push the contour outward."""

CURVES = {
    "observed": "observed",
    "observed_theory_down": "observed, theory -1 sigma",
    "observed_theory_up": "observed, theory +1 sigma",
    "expected": "expected",
    "expected_m1": "expected -1 sigma",
    "expected_p1": "expected +1 sigma",
}
"""The key and the title of each way to exclude. As for limits, the data at -1 sigma exclude more than the median."""


@dataclass(frozen=True)
class Axis:
    """A parameter of the scan, with its `title`, which may be LaTeX. If it `is_log`, so is the interpolation."""

    name: str
    title: str
    is_log: bool = False
    is_latex: bool = False


@dataclass(frozen=True)
class Line:
    """Points that are joined by straight lines. A closed line ends at its first point."""

    x: list[float]
    y: list[float]

    @property
    def is_closed(self) -> bool:
        return self.x[0] == self.x[-1] and self.y[0] == self.y[-1]

    @property
    def is_clockwise(self) -> bool:
        corners = pairwise(zip(self.x, self.y, strict=True))
        return sum(x * next_y - next_x * y for (x, y), (next_x, next_y) in corners) < 0


@dataclass(frozen=True)
class Contour:
    """`lines` are where CLs is at its level. One that is not closed ends where the grid does.

    `outlines` enclose what is excluded, along those lines and the edge of the grid. They run anticlockwise, and
    clockwise around a hole. `points` counts the points of the grid that are excluded.
    """

    lines: list[Line]
    outlines: list[Line]
    points: int

    def extent(self) -> tuple[float, float, float, float] | None:
        """The lowest and the highest x of what is excluded, and those of y."""
        x = [value for line in self.outlines for value in line.x]
        y = [value for line in self.outlines for value in line.y]
        return (min(x), max(x), min(y), max(y)) if x else None


@dataclass(frozen=True, repr=False)
class ExcludedRegion(Result):
    """The `contours` in a plane, under those keys of `CURVES` that the scan has.

    `grid` encloses the area in which `points` points allow interpolation. Nothing is known outside it. `boundary` is
    the condition under which the model exists, and `boundary_lines` are where that ends.
    """

    contours: dict[str, Contour]
    grid: list[Line]
    points: int
    boundary: str | None
    boundary_lines: list[Line]

    def band(self) -> list[Line]:
        """The outlines of what is excluded at -1 sigma, but not at +1 sigma."""
        holes = [Line(line.x[::-1], line.y[::-1]) for line in self.contours["expected_p1"].outlines]
        return [*self.contours["expected_m1"].outlines, *holes]


@dataclass(frozen=True)
class Range:
    """Excluded values of a parameter. An end that `is_open` is one beyond which there is no limit to compare."""

    lower: float
    upper: float
    lower_is_open: bool
    upper_is_open: bool
