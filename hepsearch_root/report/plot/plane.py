"""Figures of a scan over a plane of two parameters: the exclusion contours, and maps of the points' numbers."""

import math
import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from hepsearch_root.errors import InputError
from hepsearch_root.frequentist.exclusion.results import Axis, ExcludedRegion
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.outlines import draw_lines, fill_outlines
from hepsearch_root.report.words.phrases import effect, percent, share, sigmas

OBSERVED: dict[str, Any] = {"color": style.RED, "linewidth": 2.0}
THEORY: dict[str, Any] = {"color": style.RED, "linewidth": 1.0, "linestyle": ":"}
EXPECTED: dict[str, Any] = {"color": "black", "linewidth": 1.3, "linestyle": "--"}
BOUNDARY: dict[str, Any] = {"color": "0.45", "linewidth": 0.9, "linestyle": "-."}
EXCLUDED = "#bd1f0114"
"""The observed line's red, nearly transparent."""

MARGIN = 0.03
LEGEND_ROOM = 0.3
"""Around the grid, and above it, as shares of its range."""

MOST_DECADES = 4
"""The colours of limits span no more, so that a point without sensitivity does not wash out the others."""


def is_plane(result: Any) -> bool:
    return isinstance(result, ScanResult) and len(result.axes) == 2


def limited_quantity(result: ScanResult) -> str:
    if result.cross_section_unit:
        return rf"$\sigma$ [{style.text(result.cross_section_unit)}]"
    return style.with_unit(style.symbol(result.model), result.model)


@figure_of_result
def exclusion(result: ScanResult, ax: Axes | None = None) -> Figure:
    """The observed contour with the theory's error, and the expected one with its band. What is excluded is shaded.

    Examples
    --------
    >>> signals = {
    ...     f"X_{m}_{n}": {"yields": [3000 / (m + n)], "coordinates": {"m": m, "n": n}}
    ...     for m in (100, 400)
    ...     for n in (0, 50)
    ... }
    >>> samples = {"top": {"yields": [50]}}
    >>> analysis = hs.Analysis(channels=["SR"], data={"yields": [52]}, samples=samples, signals=signals)
    >>> result = hs.scan(analysis, engine="asymptotic", bayes="none", global_toys=0)
    >>> figure = hs.plot.exclusion(result)
    """
    region: ExcludedRegion = style.part(result, "excluded_region", "it needs CLs over a plane of two parameters")
    contours = region.contours
    ax = _plane(result, style.axes(ax))
    entries = style.Entries()

    band = fill_outlines(ax, region.band(), style.INNER_BAND)
    shade = fill_outlines(ax, (contours.get("observed") or contours["expected"]).outlines, EXCLUDED)
    if "observed" in contours:
        entries.append((draw_lines(ax, contours["observed"].lines, OBSERVED), "observed"))
    if "observed_theory_up" in contours:
        varied = [*contours["observed_theory_down"].lines, *contours["observed_theory_up"].lines]
        entries.append((draw_lines(ax, varied, THEORY), r"observed $\pm 1\sigma_\mathrm{theory}$"))
    expected = draw_lines(ax, contours["expected"].lines, EXPECTED)
    entries.append(((band, expected), r"expected $\pm 1\sigma_\mathrm{exp}$"))
    entries.append((shade, "excluded" if "observed" in contours else "expected to be excluded"))

    x, y = _places(result)
    has_cls = np.array([point.cls is not None for point in result.channels])
    entries.append((ax.plot(x[has_cls], y[has_cls], ".", color="0.45", markersize=2.5)[0], "signal points"))
    if not has_cls.all():
        entries.append((ax.plot(x[~has_cls], y[~has_cls], "x", color="0.3", markersize=4)[0], "no result"))
    entries += _boundary(ax, region)
    style.legend(ax, entries, ncols=2, loc="upper left")
    return _label(result, ax, f"Exclusion at {percent(result.method.cl)} CL")


def limits(result: ScanResult, ax: Axes | None) -> Figure:
    """Each point's observed limit, or the expected one if it is blinded, under the contours."""
    found = [point.cross_section_limit or point.upper_limit for point in result.channels]
    values = style.numbers(x.observed if x else None for x in found)
    kind = "Observed"
    if np.isnan(values).all():
        values = style.numbers(x.median if x else None for x in found)
        kind = "Expected"
    if np.isnan(values).all():
        raise InputError("this scan has no finite limits to draw")
    lowest = np.nanmin(values)
    colours = LogNorm(lowest, min(np.nanmax(values), lowest * 10**MOST_DECADES))
    ax = _map(result, ax, values, colours, f"{kind} upper limit on {limited_quantity(result)}")
    if region := result.excluded_region:
        entries = style.Entries()
        for key, look in ("observed", OBSERVED), ("expected", EXPECTED):
            if key in region.contours:
                entries.append((draw_lines(ax, region.contours[key].lines, look), f"{key} contour"))
        style.legend(ax, [*entries, *_boundary(ax, region)], loc="upper left")
    return _label(result, ax, f"{percent(result.method.cl)} CLs upper limits")


def significances(result: ScanResult, ax: Axes | None) -> Figure:
    """The local significance of each point. A deficit has the colour of 0."""
    found = style.part(result, "discovery", "it is blinded")
    values = np.array([point.z for point in result.channels], dtype=float).clip(min=0)
    highest = values[np.isfinite(values)].max(initial=1.0)
    ax = _map(result, ax, values.clip(max=highest), Normalize(0, highest), r"Local significance [$\sigma$]")
    x, y = _places(result)
    best = [point.name for point in result.channels].index(found.name)
    ring = ax.plot(x[best], y[best], "o", color=style.RED, markersize=12, fillstyle="none")[0]
    words = rf"{sigmas(max(found.local_z, 0))}$\sigma$ local"
    if found.z > 0:
        bound = " (Bonferroni)" if found.method == "bonferroni" else ""
        words += rf", {sigmas(found.z)}$\sigma$ global{bound}"
    style.legend(ax, [(ring, words)], loc="upper left")
    return _label(result, ax, f"Largest {effect(result.model)}: {style.name_text(found.name)}")


def posteriors(result: ScanResult, ax: Axes | None) -> Figure:
    """The posterior probability that each point is the one signal."""
    none = style.part(result, "no_signal", "it has no Bayes factors")
    values = style.numbers(point.exclusive for point in result.channels)
    ax = _map(result, ax, values, Normalize(0, np.nanmax(values)), "Posterior probability of a signal")
    return _label(result, ax, f"At most one signal (none: {share(none.exclusive)})")


def _places(result: ScanResult) -> list[Array]:
    return [style.numbers(point.coordinates[axis.name] for point in result.channels) for axis in result.axes]


def _plane(result: ScanResult, ax: Axes) -> Axes:
    """The axes with the scales and the ranges of the grid, and room for a legend."""
    x_axis, y_axis = result.axes
    x, y = _places(result)
    ax.set_xscale("log" if x_axis.is_log else "linear")
    ax.set_yscale("log" if y_axis.is_log else "linear")
    ax.set_xlim(_span(x_axis, x, MARGIN))
    ax.set_ylim(_span(y_axis, y, LEGEND_ROOM))
    ax.minorticks_on()
    return ax


def _span(axis: Axis, values: Array, room_above: float) -> tuple[float, float]:
    straight = np.log(values) if axis.is_log else values
    lower = straight.min() - MARGIN * np.ptp(straight)
    upper = straight.max() + room_above * np.ptp(straight)
    return (math.exp(lower), math.exp(upper)) if axis.is_log else (lower, upper)


def _label(result: ScanResult, ax: Axes, title: str) -> Figure:
    x_title, y_title = (style.label_text(axis.title, result.model) for axis in result.axes)
    return style.label(ax, x_title, y_title, title)


def _map(result: ScanResult, ax: Axes | None, values: Array, colours: Normalize, title: str) -> Axes:
    """A dot in the colour of each value, or a cross where there is none. Nothing is interpolated."""
    ax = _plane(result, style.axes(ax, fitted=True))
    x, y = _places(result)
    is_known = ~np.isnan(values)
    size = min(45.0, 12_000 / len(values))
    dots = ax.scatter(x[is_known], y[is_known], size, values[is_known], cmap="viridis", norm=colours, linewidths=0)
    ax.plot(x[~is_known], y[~is_known], "x", color="0.3", markersize=4)
    is_cut = np.nanmax(values) > (colours.vmax or math.inf)
    ax.figure.colorbar(dots, ax=ax, pad=0.02, extend="max" if is_cut else "neither").set_label(title, loc="top")
    return ax


def _boundary(ax: Axes, region: ExcludedRegion) -> style.Entries:
    """Draw the boundary up to where the legend begins."""
    if region.boundary is None:
        return []
    grid_height = (1 + 2 * MARGIN) / (1 + MARGIN + LEGEND_ROOM)
    for line in region.boundary_lines:
        (drawn,) = ax.plot(line.x, line.y, **BOUNDARY)
        drawn.set_clip_path(Path.unit_rectangle().transformed(Affine2D().scale(1, grid_height)), ax.transAxes)
    return [(Line2D([], [], **BOUNDARY), style.name_text(re.sub("[<>]=?", "=", region.boundary)))]
