"""Figures of a combination: a row for each input, and one for the whole."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepsearch_root.procedures.combination import Combination, Standing
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.words.phrases import percent, probability

WIDEST_LINEAR = 20
"""Limits that differ by a larger factor get a logarithmic axis."""


@figure_of_result
def combined_fits(result: Combination, ax: Axes | None = None) -> Figure:
    """The best fit of each input with its interval, over a band for the combination's.

    Examples
    --------
    >>> counts = {"ee": hs.counting(9, b=3, name="ee"), "mm": hs.counting(5, b=4, name="mm")}
    >>> result = hs.combine(counts).comparison
    >>> figure = hs.plot.combined_fits(result)
    """
    ax, rows = _rows(result, ax, spare=0)
    for place, row in enumerate(rows):
        if row.mu_hat is None or row.mu_interval is None:
            ax.text(
                0.5,
                place,
                "no fit" if row.reason else "blinded",
                transform=ax.get_yaxis_transform(),
                ha="center",
                va="center",
            )
            continue
        colour = style.RED if row is result.combined else "black"
        ax.hlines(place, *style.numbers(row.mu_interval), color=colour, linewidth=1.2)
        ax.plot(row.mu_hat, place, "o", color=colour, markersize=5)
    if (interval := result.combined.mu_interval) and np.isfinite(interval).all():
        ax.axvspan(*interval, color=style.INNER_BAND, linewidth=0, zorder=0)
    ax.axvline(0, color="black", linewidth=0.7, linestyle=":")
    title = "Best fits"
    if result.compatibility:
        title += f"; compatibility p = {probability(result.compatibility.p)}"
    return style.label(ax, style.mu_label(result.model), title=title)


@figure_of_result
def combined_limits(result: Combination, ax: Axes | None = None) -> Figure:
    """The observed and the median expected limit of each input, and of the combination.

    Examples
    --------
    >>> counts = {"ee": hs.counting(9, b=3, name="ee"), "mm": hs.counting(5, b=4, name="mm")}
    >>> result = hs.combine(counts).comparison
    >>> figure = hs.plot.combined_limits(result)
    """
    ax, rows = _rows(result, ax, spare=1)
    places = np.arange(len(rows))
    expected = style.numbers(row.expected_limit for row in rows)
    observed = style.numbers(row.limit for row in rows)
    entries: style.Entries = [(ax.barh(places, np.nan_to_num(expected), 0.5, color=style.OUTER_BAND), "expected")]
    if np.isfinite(observed).any():
        entries.append((ax.plot(observed, places, "o", color="black", markersize=5)[0], "observed"))
    drawn = expected[expected > 0]
    if len(drawn) and drawn.max() > WIDEST_LINEAR * drawn.min():
        ax.set_xscale("log")
        ax.set_xlim(left=np.nanmin([*drawn, *observed[observed > 0]]) / 3)
    else:
        ax.set_xlim(left=0)
    style.legend(ax, entries, ncols=2)
    return style.label(ax, style.mu_label(result.model), title=f"Upper limits at {percent(result.cl)} CL")


def _rows(result: Combination, ax: Axes | None, spare: int) -> tuple[Axes, list[Standing]]:
    rows = [*style.part(result, "alone"), result.combined]
    ax = style.rows(ax, [row.name for row in rows], spare=spare, pitch=0.4)
    ax.axhline(len(rows) - 1.5, color="black", linewidth=0.7)
    return ax, rows
