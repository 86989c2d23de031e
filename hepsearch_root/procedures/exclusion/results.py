"""What a scan excludes: ranges of one parameter, or a region of a plane."""

from dataclasses import dataclass

from hepsearch_root.results import Result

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
    """A parameter of the scan, with its `title` for figures. If it `is_log`, its logarithm is interpolated in."""

    name: str
    title: str
    is_log: bool = False


@dataclass(frozen=True)
class Line:
    """Points that are joined by straight lines. A closed line ends at its first point."""

    x: list[float]
    y: list[float]

    @property
    def is_closed(self) -> bool:
        return self.x[0] == self.x[-1] and self.y[0] == self.y[-1]


@dataclass(frozen=True)
class Contour:
    """`lines` are where CLs is at its level. One that is not closed ends where the grid does.

    `outlines` enclose what is excluded, along those lines and the edge of the grid. They run anticlockwise, and
    clockwise around a hole. `points` counts the points of the grid that are excluded.
    """

    lines: list[Line]
    outlines: list[Line]
    points: int


@dataclass(frozen=True, repr=False)
class ExcludedRegion(Result):
    """The `contours` in a plane, under those keys of `CURVES` that the scan has.

    `grid` encloses the area in which `points` points allow interpolation. Nothing is known outside it. `boundary` is
    the condition under which the model exists, and `boundary_lines` are where that ends.
    """

    x: Axis
    y: Axis
    contours: dict[str, Contour]
    grid: list[Line]
    points: int
    boundary: str | None
    boundary_lines: list[Line]


@dataclass(frozen=True)
class Range:
    """Excluded values of a parameter. An end that `is_open` is one beyond which there is no limit to compare."""

    lower: float
    upper: float
    lower_is_open: bool
    upper_is_open: bool


@dataclass(frozen=True, repr=False)
class ExcludedRanges(Result):
    """The `ranges` of one parameter, under those keys of `CURVES` that the scan has."""

    axis: Axis
    ranges: dict[str, list[Range]]
