"""A scan's contours, excluded ranges and limits on the cross-section, for ROOT and for HEPData."""

from collections.abc import Iterator, Sequence

from hepsearch_root.frequentist.exclusion.results import CURVES, ExcludedRegion, Line
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.procedures.search_results import Bands
from hepsearch_root.report.exports.contents import band_values
from hepsearch_root.report.exports.hepdata import BAND_TITLES, MC, titled
from hepsearch_root.report.exports.root_objects import Placed, band_graphs, tree_of
from hepsearch_root.results import Table
from hepsearch_root.results.exports import Column, DataTable, Graph


def root_objects(result: ScanResult) -> Placed:
    if result.cross_section_unit and len(result.axes) == 1:
        yield from _cross_section_graphs(result)
    if rows := _ranges(result):
        columns = ("curve", "lower", "upper", "lower_is_open", "upper_is_open")
        yield "excluded_ranges", tree_of(Table(f"Excluded ranges of {result.axis}", columns, rows))
    if result.excluded_region:
        yield from _contour_graphs(result, result.excluded_region)


def _ranges(result: ScanResult) -> list[tuple[str, float, float, bool, bool]]:
    curves = (result.excluded_ranges or {}).items()
    return [(key, x.lower, x.upper, x.lower_is_open, x.upper_is_open) for key, ranges in curves for x in ranges]


def _cross_section_graphs(result: ScanResult) -> Placed:
    points = sorted(result.channels, key=lambda point: point.position or 0.0)
    x = [point.position or 0.0 for point in points]
    y_title = f"cross-section [{result.cross_section_unit}]"
    limits = [[value for value, _ in band_values(point.cross_section_limit)] for point in points]
    observed, *expected = zip(*limits, strict=True)
    yield from band_graphs("cross_section", result.axis, y_title, x, observed, expected)
    for name, key in ("theory", "value"), ("theory_down", "down"), ("theory_up", "up"):
        values = [getattr(point.cross_section, key, None) for point in points]
        yield f"cross_section/{name}", Graph(name.replace("_", " "), result.axis, y_title, x, values)


def _contour_graphs(result: ScanResult, region: ExcludedRegion) -> Placed:
    """A graph for each piece of a line, and one to fill for each area."""
    x_title, y_title = (axis.title for axis in result.axes)

    def pieces(name: str, title: str, lines: Sequence[Line]) -> Placed:
        for index, line in enumerate(lines):
            yield f"contours/{name}_{index}", Graph(title, x_title, y_title, line.x, line.y)

    for key, contour in region.contours.items():
        yield from pieces(key, f"{100 * result.method.cl:g}% CL contour, {CURVES[key]}", contour.lines)
    yield from pieces("boundary", f"edge of {region.boundary}", region.boundary_lines)
    areas = {"band_1sigma": ("expected, within 1 sigma", region.band()), "grid": ("area of the grid", region.grid)}
    if observed := region.contours.get("observed"):
        areas["excluded"] = "excluded", observed.outlines
    for name, (title, outlines) in areas.items():
        if outlines:
            polygon = _as_one_polygon(outlines)
            yield f"contours/{name}", Graph(title, x_title, y_title, polygon.x, polygon.y)


def _as_one_polygon(outlines: Sequence[Line]) -> Line:
    """Each outline is reached from the first point and left the same way, along a bridge without area."""
    x: list[float] = []
    y: list[float] = []
    for line in outlines:
        x += [*line.x, outlines[0].x[0]]
        y += [*line.y, outlines[0].y[0]]
    return Line(x, y)


def cls_columns(result: ScanResult) -> list[Column]:
    points = result.channels
    columns = _band_columns("CLs", "", [point.cls for point in points], {})
    varied = {
        "observed_theory_down": [point.cls_theory_down for point in points],
        "observed_theory_up": [point.cls_theory_up for point in points],
    }
    return columns + [Column("CLs", values, qualifiers={"Curve": CURVES[key]}) for key, values in varied.items()]


def cross_section_columns(result: ScanResult) -> list[Column]:
    unit = result.cross_section_unit
    limits = [point.cross_section_limit for point in result.channels]
    columns = _band_columns("upper limit", unit, limits, {"CL": f"{100 * result.method.cl:g}%"})
    for title, key in ("theory", "value"), ("theory -1 sigma", "down"), ("theory +1 sigma", "up"):
        values = [getattr(point.cross_section, key, None) for point in result.channels]
        columns.append(Column("cross-section", values, unit, qualifiers={"Curve": title}))
    return columns


def _band_columns(name: str, unit: str, found: Sequence[Bands | None], qualifiers: dict[str, str]) -> list[Column]:
    columns = []
    for title, pairs in zip(BAND_TITLES, zip(*map(band_values, found), strict=True), strict=True):
        values, errors = zip(*pairs, strict=True)
        columns.append(Column(name, values, unit, {MC: errors}, {"Curve": title, **qualifiers}))
    return columns


def hepdata_tables(result: ScanResult) -> Iterator[DataTable]:
    """The excluded ranges; or a table for each piece of each contour, since HEPData would join them."""
    level = f"{100 * result.method.cl:g}%"
    axes = [titled(axis.title, axis.name) for axis in result.axes]
    if rows := _ranges(result):
        ((name, unit),) = axes
        keys, lower, upper, lower_is_open, upper_is_open = zip(*rows, strict=True)
        ends = [
            Column(f"{name} from", lower, unit),
            Column(f"{name} to", upper, unit),
            Column("the limits begin there", lower_is_open),
            Column("the limits end there", upper_is_open),
        ]
        curves = Column("curve", [CURVES[key] for key in keys])
        yield DataTable("excluded ranges", f"The ranges that are excluded at {level} CL.", [curves], ends)
    contours = result.excluded_region.contours if result.excluded_region else {}
    for key, contour in contours.items():
        (x_name, x_unit), (y_name, y_unit) = axes
        for number, line in enumerate(contour.lines, start=1):
            description = f"The exclusion contour at {level} CL: {CURVES[key]}, piece {number} of {len(contour.lines)}."
            x = Column(x_name, line.x, x_unit)
            y = Column(y_name, line.y, y_unit, qualifiers={"Curve": CURVES[key], "CL": level})
            yield DataTable(f"contour {key} {number}", description, [x], [y])
