"""A result as ROOT objects, under the names that Combine's users look for."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from hepsearch_root.api.export import contents
from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.io.histograms import Axis, Histogram, from_values
from hepsearch_root.io.result_files import Branches, Graph, RootObject
from hepsearch_root.io.roofit.flat import free_name
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Yield
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.procedures.search_results import Bands, FitResult, LimitResult, SearchResult, SignificanceResult
from hepsearch_root.report.names import file_stems
from hepsearch_root.results import Cell, Result, Table

Placed = Iterator[tuple[str, RootObject]]

COMBINE_QUANTILES = (0.025, 0.16, 0.5, 0.84, 0.975)
"""Scripts pick a band by these values of `quantileExpected`. The branch `quantile` has the true ones."""


def root_objects(result: Result, mh: float | None) -> dict[str, RootObject]:
    """Each object by its path. `mh` is the mass of limits that have no position of their own."""
    if isinstance(result, ScanResult):
        return dict([*_summary(result), *_scan(result, mh)])
    if isinstance(result, FitResult | SignificanceResult | LimitResult | SearchResult):
        return dict([*_summary(result), *_search(result, mh or 0.0)])
    tables = [table for table in result.tables() if table.rows]
    return {f"tables/{name}": _tree_of(x) for name, x in zip(file_stems(x.title for x in tables), tables, strict=True)}


def _name(text: str, taken: set[str]) -> str:
    return free_name(re.sub(r"\W", "_", text) or "name", taken)


def _column(cells: Iterable[Cell]) -> np.ndarray:
    """Numbers, with NaN for a missing one; or text, if any cell is."""
    cells = list(cells)
    if any(isinstance(cell, str) for cell in cells):
        return np.array(["" if cell is None else str(cell) for cell in cells])
    return np.array(cells, dtype=np.float64)


def _tree_of(table: Table) -> Branches:
    taken: set[str] = set()
    columns = zip(table.columns, zip(*table.rows, strict=True), strict=True)
    return Branches(table.title, {_name(name, taken): _column(cells) for name, cells in columns})


def _summary(result: Result) -> Placed:
    columns = {}
    for number in contents.numbers(result):
        columns[number.key] = _column([number.value])
        if number.error is not None:
            columns[f"{number.key}_mc_error"] = _column([number.error])
    if columns:
        yield "summary", Branches("The result's numbers", columns)


def _search(result: Any, mh: float) -> Placed:
    if limit := getattr(result, "upper_limit", None):
        yield from _limit_tree([limit], limit.cl, {"mh": [mh]})
    if curve := contents.cls_curve(result):
        yield from _band_graphs("cls", "mu", "CLs", curve.mu, curve.observed, curve.expected)
    if (curves := getattr(result, "curves", None)) and (power := curves.power):
        yield "power", Graph("Probability of a discovery", "mu", "power", power.mu, power.power)
    if found := getattr(result, "diagnostics", None):
        title = "Profile likelihood" + " of the background-only Asimov data" * found.profile.expected
        yield "profile", Graph(title, "mu", "-2 ln(likelihood ratio)", found.profile.mu, found.profile.t)
        yield from _parameters(result.fit, bool(result.workspace.blinded))
        taken: set[str] = set()
        for channel in found.yields:
            yield from _shapes(channel, _name(channel.name, taken), bool(result.workspace.blinded))


def _limit_tree(limits: Sequence[Bands | None], cl: float, where: Mapping[str, Sequence[Cell]]) -> Placed:
    """For each point, the expected limits from the lowest up, and then the observed one."""
    kinds = [(-1.0, -1.0), *zip(COMBINE_QUANTILES, special.ndtr(BANDS).tolist(), strict=True)]
    rows = []
    for point, limit in enumerate(limits):
        observed, *expected = zip(contents.band_values(limit), kinds, strict=True)
        rows += [(x, error or 0.0, *kind, point) for (x, error), kind in (*expected, observed) if x is not None]
    if rows:
        values, errors, labels, quantiles, points = map(np.array, zip(*rows, strict=True))
        columns = {"limit": values, "limitErr": errors, "quantileExpected": labels.astype(np.float32)}
        columns |= {"quantile": quantiles, "iPoint": points.astype(np.int32)}
        columns |= {name: _column(cells)[points] for name, cells in where.items()}
        yield "limit", Branches(f"{100 * cl:g}% CLs limits", columns)


def _band_graphs(
    folder: str,
    x_title: str,
    y_title: str,
    x: Sequence[float],
    observed: Sequence[float | None] | None,
    expected: Sequence[Sequence[float | None]],
) -> Placed:
    if observed is not None:
        yield f"{folder}/observed", Graph("observed", x_title, y_title, x, observed)
    for name, title, values in zip(contents.EXPECTED, contents.EXPECTED_TITLES, expected, strict=True):
        yield f"{folder}/{name}", Graph(title, x_title, y_title, x, values)
    for width in 1, 2:  # uproot cannot write a TGraphAsymmErrors, so a band is an outline, to draw with "F"
        outline = [*expected[BANDS.index(-width)], *expected[BANDS.index(width)][::-1]]
        title = f"expected, within {width} sigma"
        yield f"{folder}/band_{width}sigma", Graph(title, x_title, y_title, [*x, *x[::-1]], outline)


def _parameters(fit: Fit, blinded: bool) -> Placed:
    note = " (blinded: Asimov data stand in)" * blinded
    rows = [(name, x.value, x.error, x.fixed, x.at_bound) for name, x in fit.parameters.items()]
    yield "parameters", _tree_of(Table("Best fit" + note, ("name", "value", "error", "fixed", "at_bound"), rows))
    if len(fit.covered) and np.isfinite(fit.covariance).all():
        names, errors = list(fit.parameters), np.sqrt(np.diag(fit.covariance))
        axis = Axis(np.arange(len(errors) + 1.0), labels=tuple(names[i] for i in fit.covered))
        for name, matrix in ("covariance", fit.covariance), ("correlation", fit.covariance / np.outer(errors, errors)):
            yield name, from_values((axis, axis), matrix, np.zeros_like(matrix), f"Post-fit {name}{note}")


def _shapes(channel: ChannelYields, folder: str, blinded: bool) -> Placed:
    axes = (_axis(channel),)

    def histogram(name: str, part: Yield, stage: contents.Stage) -> Histogram:
        # With no variances, ROOT would show the square roots of the contents.
        errors = np.zeros(len(part.values)) if part.errors is None else np.array(part.errors)
        title = f"{name} in {channel.name}, {stage.title}" + " (no errors are known)" * (part.errors is None)
        return from_values(axes, np.array(part.values), errors**2, title)

    for stage in contents.stages(channel, blinded):
        place, taken = f"shapes_{stage.key}/{folder}", {"data", "total", "total_background"}
        for name, part in stage.prediction.samples.items():
            yield f"{place}/{_name(name, taken)}", histogram(name, part, stage)
        yield f"{place}/total_background", histogram("Background", stage.prediction.background, stage)
        yield f"{place}/total", histogram("Signal and background", stage.prediction.total, stage)
        if channel.observed is not None:
            counts = np.array(channel.observed)
            yield f"{place}/data", from_values(axes, counts, counts, f"Data in {channel.name}")


def _axis(channel: ChannelYields) -> Axis:
    numbered, labels = np.arange(len(channel.pre_fit.total.values) + 1.0), channel.bin_labels
    edges = numbered if channel.edges is None else np.array(channel.edges)
    if not np.isfinite(edges).all():  # ROOT cannot draw an open bin
        labels = labels or [f"[{low:g}, {high:g})" for low, high in pairwise(edges)]
        edges = numbered
    return Axis(edges, channel.label, tuple(labels) if labels else None)


def _scan(result: ScanResult, mh: float | None) -> Placed:
    points = result.channels
    placed = all(point.position is not None and math.isfinite(point.position) for point in points)
    positions = [float(point.position or 0.0) if placed else float(i) for i, point in enumerate(points)]
    where: dict[str, Sequence[Cell]] = {"mh": positions if placed or mh is None else [mh] * len(points)}
    taken: set[str] = set()
    for name in dict.fromkeys(name for point in points for name in point.coordinates):
        where[_name(f"at_{name}", taken)] = [point.coordinates.get(name) for point in points]
    yield from _limit_tree([point.upper_limit for point in points], result.method.cl, where)

    table = result.full_table()
    renamed = {
        f"expected_limit_{band:+d}": f"limit_{name}" for band, name in zip(BANDS, contents.EXPECTED, strict=True)
    }
    yield "points", _tree_of(Table("The points of the scan", [renamed.get(x, x) for x in table.columns], table.rows))

    x, order = sorted(positions), np.argsort(positions, kind="stable").tolist()
    x_title, points = (result.axis or "position") if placed else "point", [points[i] for i in order]
    bounds = " (upper bounds where no toy reached the observation)" * any(point.is_bound for point in points)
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
    yield from _band_graphs("limits", x_title, y_title, x, observed, expected)
