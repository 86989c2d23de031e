"""A scan as ROOT objects and as HEPData tables."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.report.exports import contents, exclusion
from hepsearch_root.report.exports.contents import Number
from hepsearch_root.report.exports.hepdata import BAND_TITLES, MC, numbers_table, titled
from hepsearch_root.report.exports.root_objects import Placed, band_graphs, free_name, limit_tree, summary_tree, tree_of
from hepsearch_root.report.listings.scan import every_number
from hepsearch_root.report.words.phrases import effect
from hepsearch_root.results import Cell, Table
from hepsearch_root.results.exports import Column, DataTable, Graph


def root_objects(result: ScanResult, mh: float | None) -> Placed:
    yield from summary_tree(_numbers(result))
    points = result.channels
    placed = all(point.position is not None and math.isfinite(point.position) for point in points)
    positions = [float(point.position or 0.0) if placed else float(i) for i, point in enumerate(points)]
    where: dict[str, Sequence[Cell]] = {"mh": positions if placed or mh is None else [mh] * len(points)}
    taken: set[str] = set()
    for name in dict.fromkeys(name for point in points for name in point.coordinates):
        where[free_name(f"at_{name}", taken)] = [point.coordinates.get(name) for point in points]
    yield from limit_tree([point.upper_limit for point in points], result.method.cl, where)

    table = every_number(result)
    renamed = {
        f"expected_{quantity}_{band:+d}": f"{quantity}_{name}"
        for quantity in ("limit", "cls", "cross_section_limit")
        for band, name in zip(BANDS, contents.EXPECTED, strict=True)
    }
    yield "points", tree_of(Table("The points of the scan", [renamed.get(x, x) for x in table.columns], table.rows))

    x = sorted(positions)
    x_title = (result.axis or "position") if placed else "point"
    points = [points[i] for i in np.argsort(positions, kind="stable").tolist()]
    has_bounds = any(point.is_bound for point in points)
    bounds = " (upper bounds where no toy reached the observation)" if has_bounds else ""
    for name, key, title in (
        ("local_p", "p", "local p-value" + bounds),
        ("local_z", "z", "local significance" + bounds.replace("upper", "lower")),
        ("global_p", "global_p", "global p-value"),
        ("mu_hat", "mu_hat", "best-fit signal strength"),
        ("edge", "edge", "sensitivity edge"),
        ("log10_b10", "log10_b10", "log10 of the Bayes factor for a signal"),
    ):
        yield f"scan/{name}", Graph(title, x_title, name, x, [getattr(point, key) for point in points])
    observed, *expected = zip(*([x for x, _ in contents.band_values(p.upper_limit)] for p in points), strict=True)
    y_title = f"{100 * result.method.cl:g}% CLs limit" + (f" [{result.unit}]" if result.unit else "")
    yield from band_graphs("limits", x_title, y_title, x, observed, expected)
    yield from exclusion.root_objects(result)


def hepdata_tables(result: ScanResult) -> Iterator[DataTable]:
    yield from numbers_table(_numbers(result), result.model)
    points = result.channels
    unit = result.unit

    def of(key: str) -> list[Any]:
        return [getattr(point, key) for point in points]

    def table(name: str, description: str, columns: Sequence[Column]) -> Iterator[DataTable]:
        if filled := [column for column in columns if any(cell is not None for cell in column.values)]:
            yield DataTable(name, description, _scan_axes(result), filled)

    limits = []
    bands = zip(*(contents.band_values(point.upper_limit) for point in points), strict=True)
    for title, pairs in zip(BAND_TITLES, bands, strict=True):
        values, errors = zip(*pairs, strict=True)
        qualifiers = {"Limit": title, "CL": f"{100 * result.method.cl:g}%"}
        limits.append(Column("upper limit", values, unit, {MC: errors}, qualifiers))
    limits.append(Column("best fit", of("mu_hat"), unit, {"fit": of("mu_error")}))
    signed = [(fit.mu_hat, fit.mu_error) if fit else (None, None) for fit in of("signed")]
    limits.append(Column("signed best fit", [x for x, _ in signed], unit, {"fit": [error for _, error in signed]}))
    limits.append(Column("sensitivity edge", of("edge"), unit, {MC: of("edge_error")}))
    yield from table("scan limits", "CLs upper limits on the signal strength, at each point of the scan.", limits)
    tests = [
        Column("local p-value", of("p")),
        Column("p is an upper bound", [point.is_bound or None for point in points]),
        Column("local significance", of("z"), errors={MC: of("z_error")}),
        Column("global p-value", of("global_p")),
        Column("global significance", of("global_z")),
        Column("log10 of the Bayes factor for a signal", of("log10_b10")),
        Column("probability of being the one signal", of("exclusive")),
        Column("probability of having a signal", of("inclusion")),
    ]
    yield from table("scan significance", "The evidence for a signal, at each point of the scan.", tests)
    yield from table(
        "scan cls", "CLs for the theory's signal, at each point of the scan.", exclusion.cls_columns(result)
    )
    description = "CLs upper limits on the cross-section, and the theory's, at each point of the scan."
    yield from table("cross-section limits", description, exclusion.cross_section_columns(result))
    yield from exclusion.hepdata_tables(result)


def _scan_axes(result: ScanResult) -> list[Column]:
    """The coordinates or the position where they tell the points apart, and else the names too."""
    points = result.channels
    (name, unit) = titled(result.axis, "position")
    keys = dict.fromkeys(key for point in points for key in point.coordinates)
    titles = {axis.name: titled(axis.title, axis.name) for axis in result.axes}
    axes = []
    for key in keys:
        title, units = titles.get(key, (key, ""))
        axes.append(Column(title, [point.coordinates.get(key) for point in points], units))
    if not axes and all(point.position is not None for point in points):
        axes = [Column(name, [point.position for point in points], unit)]
    places: set[tuple[Cell, ...]] = set(zip(*(axis.values for axis in axes), strict=True))
    return axes if len(places) == len(points) else [Column("point", [point.name for point in points]), *axes]


def _numbers(result: ScanResult) -> Iterator[Number]:
    if best := result.discovery:
        largest = f"the largest {effect(result.model)}"
        yield Number("position", f"position of {largest}", best.position)
        yield Number("local_p", f"local p-value of {largest} ({best.name})", best.local_p)
        yield Number("local_z", "local significance Z", best.local_z)
        yield Number("global_p", f"global p-value ({best.method})", best.p, best.p_error)
        yield Number("global_z", "global significance Z", best.z, best.z_error)
        yield Number("trials_factor", "trials factor", best.trials_factor)
    if none := result.no_signal:
        yield Number("no_signal_exclusive", "probability of no signal, given at most one", none.exclusive)
        yield Number("no_signal_independent", "probability of no signal, given independent ones", none.independent)
