"""A result as ROOT objects, under the names that Combine's users look for."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Yield
from hepsearch_root.procedures.search_results import EXPECTED_TITLES, Bands
from hepsearch_root.report.exports import contents
from hepsearch_root.report.listings import regions
from hepsearch_root.results import Cell, Table
from hepsearch_root.results.exports import BinAxis, Binned, Branches, Graph, RootObject

Placed = Iterator[tuple[str, RootObject]]

COMBINE_QUANTILES = (0.025, 0.16, 0.5, 0.84, 0.975)
"""Scripts pick a band by these values of `quantileExpected`. The branch `quantile` has the true ones."""


def free_name(text: str, taken: set[str]) -> str:
    """The text as a name for ROOT, with a number added if it is taken. The name is then taken too."""
    wanted = re.sub(r"\W", "_", text) or "name"
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(name)
    return name


def column(cells: Iterable[Cell]) -> np.ndarray:
    """Numbers, with NaN for a missing one; or text, if any cell is."""
    cells = list(cells)
    if any(isinstance(cell, str) for cell in cells):
        return np.array(["" if cell is None else str(cell) for cell in cells])
    return np.array(cells, dtype=np.float64)


def tree_of(table: Table) -> Branches:
    taken: set[str] = set()
    columns = zip(table.columns, zip(*table.rows, strict=True), strict=True)
    return Branches(table.title, {free_name(name, taken): column(cells) for name, cells in columns})


def summary_tree(numbers: Iterable[contents.Number]) -> Placed:
    columns = {}
    for number in numbers:
        if number.value is None:
            continue
        columns[number.key] = column([number.value])
        if number.error is not None:
            columns[f"{number.key}_mc_error"] = column([number.error])
    if columns:
        yield "summary", Branches("The result's numbers", columns)


def of_search(result: Any, mh: float | None) -> Placed:
    """For a search, or one of its parts."""
    poi = result.model.poi
    yield from summary_tree(contents.search_numbers(result))
    if limit := getattr(result, "upper_limit", None):
        yield from limit_tree([limit], limit.cl, {"mh": [mh or 0.0]})
    if curve := contents.cls_curve(result):
        yield from band_graphs("cls", poi, "CLs", curve.mu, curve.observed, curve.expected)
    if (curves := getattr(result, "curves", None)) and (power := curves.power):
        yield "power", Graph("Probability of a discovery", poi, "power", power.mu, power.power)
    if found := getattr(result, "diagnostics", None):
        if curve_of_fit := found.profile:
            title = "Profile likelihood"
            if curve_of_fit.expected:
                title += " of the background-only Asimov data"
            yield "profile", Graph(title, poi, "-2 ln(likelihood ratio)", curve_of_fit.mu, curve_of_fit.t)
        if found.regions:
            yield "regions", tree_of(regions.comparison(found, result.provenance.data_name))
        yield from _parameters(result.fit, bool(result.model.blinded) and not result.model.is_background_only)
        taken: set[str] = set()
        for channel in found.yields:
            yield from _shapes(channel, free_name(channel.name, taken), result)


def limit_tree(limits: Sequence[Bands | None], cl: float, where: Mapping[str, Sequence[Cell]]) -> Placed:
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
        columns |= {name: column(cells)[points] for name, cells in where.items()}
        yield "limit", Branches(f"{100 * cl:g}% CLs limits", columns)


def band_graphs(
    folder: str,
    x_title: str,
    y_title: str,
    x: Sequence[float],
    observed: Sequence[float | None] | None,
    expected: Sequence[Sequence[float | None]],
) -> Placed:
    if observed is not None:
        yield f"{folder}/observed", Graph("observed", x_title, y_title, x, observed)
    for name, title, values in zip(contents.EXPECTED, EXPECTED_TITLES, expected, strict=True):
        yield f"{folder}/{name}", Graph(title, x_title, y_title, x, values)
    for width in 1, 2:  # uproot cannot write a TGraphAsymmErrors, so a band is an outline, to draw with "F"
        outline = [*expected[BANDS.index(-width)], *expected[BANDS.index(width)][::-1]]
        title = f"expected, within {width} sigma"
        yield f"{folder}/band_{width}sigma", Graph(title, x_title, y_title, [*x, *x[::-1]], outline)


def _parameters(fit: Fit, blinded: bool) -> Placed:
    note = " (blinded: Asimov data stand in)" if blinded else ""
    rows = [(name, x.value, x.error, x.fixed, x.at_bound) for name, x in fit.parameters.items()]
    yield "parameters", tree_of(Table("Best fit" + note, ("name", "value", "error", "fixed", "at_bound"), rows))
    if len(fit.covered) and np.isfinite(fit.covariance).all():
        names = list(fit.parameters)
        errors = np.sqrt(np.diag(fit.covariance))
        axis = BinAxis(np.arange(len(errors) + 1.0), labels=tuple(names[i] for i in fit.covered))
        for name, matrix in ("covariance", fit.covariance), ("correlation", fit.covariance / np.outer(errors, errors)):
            yield name, Binned(f"Post-fit {name}{note}", (axis, axis), matrix, np.zeros_like(matrix))


def _shapes(channel: ChannelYields, folder: str, result: Any) -> Placed:
    axes = (_axis(channel),)

    def histogram(name: str, part: Yield, stage: contents.Stage) -> Binned:
        # With no variances, ROOT would show the square roots of the contents.
        errors = np.zeros(len(part.values)) if part.errors is None else np.array(part.errors)
        title = f"{name} in {channel.name}, {stage.title}"
        if part.errors is None:
            title += " (no errors are known)"
        return Binned(title, axes, np.array(part.values), errors**2)

    for stage in contents.stages(channel, result.model):
        place = f"shapes_{stage.key}/{folder}"
        taken = {"data", "total", "total_background"}
        for name, part in stage.prediction.samples.items():
            yield f"{place}/{free_name(name, taken)}", histogram(name, part, stage)
        yield f"{place}/total_background", histogram("Background", stage.prediction.background, stage)
        yield f"{place}/total", histogram("Signal and background", stage.prediction.total, stage)
        if channel.observed is not None:
            counts = np.array(channel.observed)
            yield f"{place}/data", Binned(f"Data in {channel.name}", axes, counts, counts)


def _axis(channel: ChannelYields) -> BinAxis:
    numbered = np.arange(len(channel.pre_fit.total.values) + 1.0)
    labels = channel.bin_labels
    edges = numbered if channel.edges is None else np.array(channel.edges)
    if not np.isfinite(edges).all():  # ROOT cannot draw an open bin
        labels = labels or [f"[{low:g}, {high:g})" for low, high in pairwise(edges)]
        edges = numbered
    return BinAxis(edges, channel.label, tuple(labels) if labels else None)
