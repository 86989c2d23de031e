"""The figure of model-independent limits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepsearch_root.procedures.exclusion.model_independent import ModelIndependentResult
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.search import bands
from hepsearch_root.report.words.phrases import percent

WIDEST_LINEAR_RANGE = 20.0
"""Limits that differ by more than this factor get a logarithmic axis."""


@figure_of_result
def region_limits(result: ModelIndependentResult, ax: Axes | None = None) -> Figure:
    """Each signal region's limit with its bands: on the visible cross-section, or without a luminosity, in events.

    Examples
    --------
    >>> result = hs.model_independent(n=0, b=3, luminosity=140)
    >>> figure = hs.plot.region_limits(result)
    """
    regions = style.part(result, "regions")
    names = [region.name for region in regions]
    ax = style.axes(ax, fitted=style.slanted(names))
    style.name_columns(ax, names)
    limits = [region.visible_cross_section or region.s95 for region in regions]
    table = style.numbers([x.observed, *x.expected] if x else [None] * 6 for x in limits).T
    columns = np.arange(len(regions))
    sides = (-0.4, 0.4, np.nan)
    entries = bands(ax, np.add.outer(columns, sides).ravel(), None, table[1:].repeat(len(sides), axis=1))
    if not np.isnan(table[0]).all():
        entries.insert(0, (ax.plot(columns, table[0], "o", color="black", markersize=4)[0], "observed"))
    ax.set_xlim(-0.5, len(regions) - 0.5)
    high = np.nanmax(table, initial=0.0) or 1.0
    low = np.nanmin(table, initial=high)
    if 0 < WIDEST_LINEAR_RANGE * low < high:
        ax.set_yscale("log")
        ax.set_ylim(low / 1.5, high * (high / low) ** 0.25)
    else:
        ax.set_ylim(0, 1.25 * high)
    style.legend(ax, entries, ncols=2, loc="upper center")
    quantity = r"$\sigma_\mathrm{vis}$ [fb]" if result.luminosity else "signal events"
    title = f"Model-independent {percent(result.cl)} CLs limits"
    return style.label(ax, "Signal region", f"Upper limit on {quantity}", title)
