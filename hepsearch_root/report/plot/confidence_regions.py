"""The figures of several parameters of interest."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepsearch_root.procedures.contour.results import ChannelCompatibility, ContourResult, Regions
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.outlines import draw_lines, fill_outlines
from hepsearch_root.report.words.phrases import percent, probability

COLOURS = (style.INNER_BAND, style.OUTER_BAND, "#d5ecfb", "#e3e3e3", "#f2f2f2")
"""From the innermost region outward."""

MARGIN = 0.06
LEGEND_ROOM = 0.28
"""As shares of the regions' extent."""


@figure_of_result
def contour(result: ContourResult, ax: Axes | None = None) -> Figure:
    """The confidence regions of two parameters. Beside regions from toys, those of Wilks's theorem are dashed.

    Examples
    --------
    >>> counts = {"ee": hs.counting(9, b=3, name="ee"), "mm": hs.counting(5, b=4, name="mm")}
    >>> result = hs.contour(hs.combine(counts), per_channel=True, engine="asymptotic")
    >>> figure = hs.plot.contour(result)
    """
    found: Regions = style.part(result, "regions")
    ax = style.axes(ax)
    entries: style.Entries = []
    for region, colour in reversed(list(zip(found.levels, COLOURS, strict=False))):
        entries.insert(0, (fill_outlines(ax, region.lines, colour), f"{percent(region.cl)} CL"))
        draw_lines(ax, region.lines, {"color": "black", "linewidth": 0.8})
    if by_formula := [line for region in found.levels for line in region.asymptotic or ()]:
        look = {"color": style.RED, "linewidth": 1.0, "linestyle": "--"}
        entries.append((draw_lines(ax, by_formula, look), "Wilks's theorem"))
    if not result.model.blinded:
        best = [result.fit.parameters[name].value for name in (found.x, found.y)]
        entries.append((ax.plot(*best, "P", color="black", markersize=7)[0], "best fit"))
    (left, bottom) = ax.dataLim.min
    (width, height) = ax.dataLim.size
    ax.set_xlim(left - MARGIN * width, left + (1 + MARGIN) * width)
    ax.set_ylim(bottom - MARGIN * height, bottom + (1 + LEGEND_ROOM) * height)
    style.legend(ax, entries, ncols=2)
    title = f"Expected for {style.name_text(found.x)} = 0" if result.model.blinded else "Confidence regions"
    return style.label(ax, style.name_text(found.x), style.name_text(found.y), title)


@figure_of_result
def channel_strengths(result: ContourResult, ax: Axes | None = None) -> Figure:
    """Each channel's signal strength with its MINOS interval, over the band of the common one.

    Examples
    --------
    >>> result = hs.contour("h4l/analysis.yml", per_channel=True, engine="asymptotic")
    >>> figure = hs.plot.channel_strengths(result)
    """
    found: ChannelCompatibility = style.part(result, "compatibility", "ask for one parameter per channel")
    ax = style.rows(ax, [name.removeprefix(f"{found.poi}_") for name in found.parameters], pitch=0.35)
    if found.common_interval:
        ax.axvspan(*found.common_interval, color=style.INNER_BAND, linewidth=0)
    ax.axvline(found.common, color="black", linewidth=0.7, linestyle=":")
    fitted = [result.fit.parameters[name] for name in found.parameters]
    values = np.array([parameter.value for parameter in fitted])
    ends = np.array([parameter.minos or (np.nan, np.nan) for parameter in fitted]).T
    ax.errorbar(values, range(len(values)), xerr=np.abs(ends - values), fmt="o", color="black", markersize=4)
    title = f"Compatibility: p {'<' if found.is_bound else '='} {probability(found.p)}"
    return style.label(ax, style.name_text(found.poi), title=title)
