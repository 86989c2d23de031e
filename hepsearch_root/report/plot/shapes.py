"""The figures of a resonance search: a fit as smooth curves, and the spurious signal."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import ChannelYields
from hepsearch_root.procedures.diagnostics.shape_results import ShapeFit
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.yields import poisson_errors
from hepsearch_root.report.words.phrases import unit_of_axis

LOGARITHMIC_FROM = 100
"""A spectrum that falls by more than this factor is drawn on a logarithmic scale."""

LEGEND_ROOM = 1.3
MARKER: dict[str, Any] = {"fmt": "o", "color": "black", "markersize": 3, "linewidth": 0.8}


@figure_of_result
def shape_fit(result: Any, ax: Axes | None = None, *, channel: str | None = None) -> Figure:
    """The data of a channel with densities, its fit as smooth curves, and below them both less the background.

    Without a `channel`, it is the first that has a density. Fine bins are shown several together.

    Examples
    --------
    >>> qcd = {"function": {"form": "exp_polynomial", "degree": 1}, "yields": [900, 690, 545, 440, 360, 300]}
    >>> channels = {"m": {"edges": [10, 11, 12, 13, 14, 15, 16]}}
    >>> analysis = hs.Analysis(channels=channels, samples={"qcd": qcd}, data={"yields": qcd["yields"]})
    >>> result = hs.fit(analysis, background_only=True)
    >>> figure = hs.plot.shape_fit(result)
    """
    shown, fit = _channel(result, channel)
    edges = np.array(fit.edges)
    widths = np.diff(edges)
    centres = edges[:-1] + widths / 2
    is_even = np.allclose(widths, widths[0], atol=0)
    unit = widths[0] if is_even else 1.0
    counts = style.numbers(fit.observed)
    observed = counts * unit / widths
    bars = poisson_errors(counts) * unit / widths
    background = unit * np.array(fit.background_curve)
    total = unit * np.array(fit.total_curve)

    ax = style.axes(ax, 5.4)
    panel = style.lower_panel(ax)
    entries: style.Entries = [
        (ax.errorbar(centres, observed, bars, **MARKER), result.provenance.data_name_in(shown.name))
    ]
    panel.errorbar(centres, observed - np.array(fit.background) * unit / widths, bars, **MARKER)
    if not np.array_equal(total, background):
        entries.append((ax.plot(fit.x, total, color=style.RED)[0], "signal + background"))
        panel.plot(fit.x, total - background, color=style.RED)
    entries.append((ax.plot(fit.x, background, color=style.BLUE, linestyle="--")[0], "background"))
    panel.axhline(0, color=style.BLUE, linestyle="--")
    if fit.background_errors is not None:
        errors = np.interp(fit.x, centres, np.array(fit.background_errors) * unit / widths)
        band = panel.fill_between(fit.x, -errors, errors, color=style.OUTER_BAND, linewidth=0, zorder=0)
        entries.append((band, "background uncertainty"))
    if (hidden := np.flatnonzero(np.isnan(counts))).size:
        for each in ax, panel:
            window = each.axvspan(edges[hidden[0]], edges[hidden[-1] + 1], color="0.92", linewidth=0, zorder=-1)
        entries.append((window, "blinded"))

    style.legend(ax, entries)
    _scale(ax, total, np.nanmax([*(observed + bars[1]), *total]), observed, result.model.style.y_scale)
    panel.set_xlim(edges[0], edges[-1])
    panel.yaxis.set_major_locator(MaxNLocator(4))
    title = result.model.style.axis_label or shown.label or "Observable"
    style.label(panel, style.label_text(title, result.model))
    panel.set_ylabel("Data \N{MINUS SIGN} bkg.", loc="center")
    axis_unit = style.text(unit_of_axis(title))
    per = f"{unit:.3g}{axis_unit}" if is_even else axis_unit.strip() or "unit"
    return style.label(ax, y=f"Events / {per}", title=style.name_text(shown.name))


def _channel(result: Any, name: str | None) -> tuple[ChannelYields, ShapeFit]:
    found = {each.name: (each, each.shape_fit) for each in style.part(result, "diagnostics.yields") if each.shape_fit}
    if not found:
        raise InputError("this result has no fitted channel with a density to draw")
    if name is not None and name not in found:
        raise InputError(f"there is no channel '{name}' with a density. {suggest(str(name), found)}")
    return found[name or next(iter(found))]


def _scale(ax: Axes, curve: Array, top: float, observed: Array, y_scale: str) -> None:
    is_steep = curve.min() > 0 and curve.max() > LOGARITHMIC_FROM * curve.min()
    if y_scale == "log" or (y_scale == "auto" and is_steep):
        bottom = max(min([curve.min(), *observed[observed > 0]]) / 3, 1e-9 * top)
        ax.set_yscale("log")
        ax.set_ylim(bottom, bottom * (top / bottom) ** LEGEND_ROOM)
    else:
        ax.set_ylim(0, LEGEND_ROOM * top)


@figure_of_result
def spurious_signal(result: Any, ax: Axes | None = None) -> Figure:
    """The spurious signal of each channel over its statistical error, against mass.

    Examples
    --------
    >>> qcd = {"function": {"form": "exp_polynomial", "degree": 1}, "yields": [900, 690, 545, 440, 360, 300]}
    >>> channels = {"m": {"edges": [10, 11, 12, 13, 14, 15, 16]}}
    >>> analysis = hs.Analysis(channels=channels, samples={"qcd": qcd}, blind=True)
    >>> result = hs.spurious(analysis, masses="12:14:1", resolution=0.5)
    >>> figure = hs.plot.spurious_signal(result)
    """
    channels = style.part(result, "channels")
    tolerated = style.part(result, "tolerated")
    ax = style.axes(ax)
    entries: style.Entries = []
    for each, colour in zip(channels, itertools.cycle(style.BACKGROUNDS)):
        (line,) = ax.plot(each.masses, np.divide(each.events, each.errors), color=colour, marker="o", markersize=3)
        entries.append((line, style.name_text(each.channel)))
    entries.append((ax.axhspan(-tolerated, tolerated, color="0.92", linewidth=0, zorder=0), "tolerated"))
    ax.axhline(0, color="black", linewidth=0.7)
    reach = max(tolerated, *(each.largest_ratio for each in channels))
    ax.set_ylim(-LEGEND_ROOM * reach, LEGEND_ROOM**2 * reach)
    style.legend(ax, entries, ncols=3)
    return style.label(
        ax,
        style.label_text(result.model.style.axis_label or result.axis, result.model),
        "Spurious signal / statistical error",
        "Spurious-signal test",
    )
