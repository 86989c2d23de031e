"""Figures of `compare` and `rank`: one row for each method or selection."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepsearch_root.procedures.comparison.results import IntervalRow, PValueRow
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.spans import Span, draw_spans
from hepsearch_root.report.words.phrases import percent, probability

_BOUNDS = {None: ("o", "="), "upper": (">", "<"), "lower": ("<", r"$\geq$")}


@figure_of_result
def p_values(result: Any, ax: Axes | None = None) -> Figure:
    """The significance by each method. A triangle marks a bound, or a value that is off the scale.

    Examples
    --------
    >>> result = hs.compare(n=7, m=4, tau=3, method=["conditioning", "plug_in"])
    >>> figure = hs.plot.p_values(result)
    """
    rows: dict[str, PValueRow] = {name: row for name, row in style.part(result, "p_values").items() if not row.reason}
    ax = style.rows(ax, list(rows), pitch=0.3)
    finite = [row.z for row in rows.values() if row.z is not None and math.isfinite(row.z)]
    low = min([*finite, 0.0])
    high = max([*finite, 1.0])
    width = high - low
    low -= 0.04 * width
    high += 0.08 * width
    for place, row in enumerate(rows.values()):
        z = row.z or 0.0
        (marker, sign) = _BOUNDS[row.bound]
        if math.isinf(z):
            marker = ">" if z > 0 else "<"
            z = high if z > 0 else low
        ax.errorbar(z, place, xerr=row.z_error or None, fmt=marker, color=style.BLUE, clip_on=False)
        words = f"p {sign} {probability(row.p or 0.0, row.log10_p)}"
        ax.annotate(words, (1.03, place), xycoords=ax.get_yaxis_transform(), va="center", fontsize="small")
    ax.grid(axis="y", color="0.9")
    ax.set_xlim(low, high)
    return style.label(ax, "Significance Z [standard deviations]", title="Significance by method")


@figure_of_result
def selections(result: Any, ax: Axes | None = None, *, most: int = 25) -> Figure:
    """The sensitivity regions of the `most` best selections.

    Examples
    --------
    >>> analysis = hs.Analysis(
    ...     files="events.root",
    ...     channels=["SR"],
    ...     blind=True,
    ...     samples={"top": {"tree": "top"}, "stop": {"tree": "stop", "signal": True}},
    ... )
    >>> result = hs.rank(analysis, ["met > 100", "met > 200"], engine="asymptotic")
    >>> figure = hs.plot.selections(result)
    """
    ranked = [each for each in style.part(result, "selections") if each.rank][:most]
    spans = [Span(each.name, [(each.edge, math.inf)] if each.edge < math.inf else [], "lower") for each in ranked]
    title = rf"Discovered at {result.discovery_z:g}$\sigma$ with {percent(result.power)} power"
    return style.label(draw_spans(ax, spans), style.mu_label(result.model), title=title)


@figure_of_result
def confidence_sets(result: Any, ax: Axes | None = None) -> Figure:
    """The interval or limit by each method.

    Examples
    --------
    >>> result = hs.compare(n=7, b=1.2, method=["central", "upper"])
    >>> figure = hs.plot.confidence_sets(result)
    """
    rows: dict[str, IntervalRow] = style.part(result, "interval_details")
    ordered = sorted(rows.items(), key=lambda item: ("interval", "upper", "lower").index(item[1].shape))
    spans = [Span(name, row.pieces or (), row.shape, bool(row.given)) for name, row in ordered if not row.reason]
    given = "".join({f", given {row.given}" for row in rows.values() if row.given})
    title = f"{percent(result.cl)} CL sets by method{given}"
    return style.label(draw_spans(ax, spans), style.mu_label(result.model), title=title)
