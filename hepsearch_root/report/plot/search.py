"""Figures of the frequentist search: CLs, the test statistics, the power, and the intervals."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.curve_results import Histograms, PowerCurve
from hepsearch_root.procedures.search_results import SearchResult, UpperLimit
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.spans import Span, draw_spans
from hepsearch_root.report.words.phrases import number, percent

CLS_POINTS = 200

LEAST_CLS = 1e-30
"""Stands for a CLs of 0, far below the axis."""

_STATISTICS = {"q0": "$q_0$", "q~": r"$\tilde{q}_\mu$", "count": "Events in the bins with signal"}


@figure_of_result
def cls(result: Any, ax: Axes | None = None) -> Figure:
    """CLs against mu, observed and with the bands expected without a signal.

    Examples
    --------
    >>> result = hs.limit(n=2, b=3, curves=True)
    >>> figure = hs.plot.cls(result)
    """
    limit: UpperLimit = style.part(result, "upper_limit")
    style.part(result, "curves")
    ax = style.axes(ax)
    curve = limit.curve
    finite = [mu for mu in (limit.observed or 0.0, *limit.expected) if mu < math.inf]
    reach = min(1.15 * max(finite, default=0.0) or math.inf, curve.mu[-1])
    mus = np.union1d(np.linspace(0, reach, CLS_POINTS), [mu for mu in finite if mu <= reach])
    observed = None if curve.observed is None else _smooth(curve.mu, curve.observed, mus)
    entries = bands(ax, mus, observed, [_smooth(curve.mu, band, mus) for band in curve.expected])
    entries.append((ax.axhline(1 - limit.cl, color=style.RED, linewidth=1), f"{percent(limit.cl)} CL"))
    ax.set_xlim(0, reach)
    ax.set_yscale("log")
    ax.set_ylim((1 - limit.cl) / 20, 4)
    style.legend(ax, entries, ncols=3, loc="upper center")
    seen = "" if limit.observed is None else f"{number(limit.observed)} observed, "
    title = f"Upper limit: {seen}{number(limit.median)} expected"
    return style.label(ax, style.mu_label(result.model), r"CL$_\mathrm{s}$", title)


def _smooth(computed_at: Sequence[float], cls: Sequence[float], mus: Array) -> Array:
    """CLs between the points where it was computed, by a monotone cubic in its logarithm, which cannot overshoot."""
    logs = np.log(np.maximum(cls, LEAST_CLS))
    known = np.isfinite(logs)
    if known.sum() < 2:
        return np.full(len(mus), np.nan)
    return np.exp(PchipInterpolator(np.array(computed_at)[known], logs[known], extrapolate=False)(mus))


def bands(ax: Axes, x: ArrayLike, observed: ArrayLike | None, expected: ArrayLike) -> style.Entries:
    """Draw an observed curve over the five expected ones, and return the entries of the legend."""
    rows = np.asarray(expected, dtype=float)
    outer = ax.fill_between(x, rows[0], rows[4], color=style.OUTER_BAND, linewidth=0)
    inner = ax.fill_between(x, rows[1], rows[3], color=style.INNER_BAND, linewidth=0)
    entries: style.Entries = [(ax.plot(x, rows[2], "--", color="black")[0], "expected")]
    if observed is not None:
        entries.insert(0, (ax.plot(x, observed, color="black")[0], "observed"))
    return [*entries, (inner, r"expected $\pm 1\sigma$"), (outer, r"expected $\pm 2\sigma$")]


@figure_of_result
def discovery_statistic(result: Any, ax: Axes | None = None) -> Figure:
    """The distribution of the discovery test's statistic, without and with a signal.

    Examples
    --------
    >>> result = hs.significance(n=7, b=1.2, curves=True)
    >>> figure = hs.plot.discovery_statistic(result)
    """
    found = style.part(result, "curves.discovery_statistic")
    return _histograms(found, ax, style.symbol(result.model), f"Discovery test ({result.method.engine})")


@figure_of_result
def limit_statistic(result: Any, ax: Axes | None = None) -> Figure:
    """The distribution of the limit's statistic at the limit, without and with that signal.

    Examples
    --------
    >>> result = hs.limit(n=2, b=3, curves=True)
    >>> figure = hs.plot.limit_statistic(result)
    """
    found = style.part(result, "curves.limit_statistic")
    poi = style.symbol(result.model)
    return _histograms(found, ax, poi, f"Test of {poi} = {number(found.mu)}, at the limit ({result.method.engine})")


def _histograms(found: Histograms, ax: Axes | None, poi: str, title: str) -> Figure:
    ax = style.axes(ax)
    entries = style.Entries()
    negated = found.statistic == "opposite" or (found.statistic == "count" and found.threshold is None)
    sign = -1 if negated else 1
    edges = sign * np.array(found.edges)
    curves = (
        (found.background, style.BLUE, "background only"),
        (found.signal, style.RED, f"{poi} = {number(found.mu)}"),
    )
    for values, colour, name in curves:
        shape = ax.stairs(values, edges, fill=True, facecolor=(colour, 0.25), edgecolor=colour, linewidth=1.3)
        entries.append((shape, name))
    for values, colour in zip(found.asymptotic or (), (style.BLUE, style.RED), strict=False):
        (line,) = ax.plot((edges[1:] + edges[:-1]) / 2, np.where(np.array(values) > 0, values, np.nan), ":", c=colour)
        if colour == style.BLUE:
            entries.append((line, "asymptotic"))
    for value, dashes, name in (found.observed, "-", "observed"), (found.threshold, "--", "discovery threshold"):
        if value is not None and math.isfinite(value):
            entries.append((ax.axvline(sign * value, ymax=0.82, color="black", linestyle=dashes), name))
    smallest = min(value for value in (*found.background, *found.signal, 1e-3) if value > 0)
    bottom = max(smallest / 2, 1e-9 if found.threshold is not None else 1e-4)
    ax.set_yscale("log")
    ax.set_ylim(bottom, bottom**-0.25)
    style.ticks_up_to_1(ax)
    ax.set_xlim(edges.min(), edges.max())
    style.legend(ax, entries, ncols=3, loc="upper center")
    return style.label(ax, _STATISTICS.get(found.statistic, "Test statistic"), "Probability / bin", title)


@figure_of_result
def power(result: Any, ax: Axes | None = None) -> Figure:
    """The probability of a discovery against mu, with the sensitivity region. It takes a result of `power` too.

    Examples
    --------
    >>> result = hs.power(n=7, b=1.2)
    >>> figure = hs.plot.power(result)
    """
    if isinstance(result, SearchResult):
        curve: PowerCurve = style.part(result, "curves.power")
        level = result.levels.cl
        edge = style.part(result, "sensitivity.edge")
        title = rf"Power of the test at {result.levels.discovery_z:g}$\sigma$"
    else:
        curve = PowerCurve(style.part(result, "mu"), style.part(result, "power"))
        level = result.cl
        edge = result.edge
        title = rf"Power of the test at $\alpha$ = {result.alpha:.3g}"
    ax = style.axes(ax)
    entries: style.Entries = [(ax.plot(curve.mu, curve.power, color="black")[0], "power")]
    entries.append((ax.axhline(level, color=style.RED, linewidth=1), percent(level)))
    if edge < curve.mu[-1]:
        region = ax.axvspan(edge, curve.mu[-1], color=style.INNER_BAND, linewidth=0)
        entries.append((region, rf"sensitivity region, {style.symbol(result.model)} $\geq$ {number(edge)}"))
    ax.set_xlim(curve.mu[0], curve.mu[-1])
    ax.set_ylim(0, 1.02)
    style.legend(ax, entries, loc="upper left", bbox_to_anchor=(0, level - 0.03))
    return style.label(ax, style.mu_label(result.model), "Probability of a discovery", title)


@figure_of_result
def intervals(result: Any, ax: Axes | None = None) -> Figure:
    """The limit and the interval of a search, each beside the one conditional on the outcome of the test.

    Examples
    --------
    >>> result = hs.search(n=7, b=1.2)
    >>> figure = hs.plot.intervals(result)
    """
    limit = style.part(result, "upper_limit.observed", "it is blinded")
    found = style.part(result, "interval")
    level = percent(result.upper_limit.cl)
    given = result.upper_limit.conditional
    upper = [Span(f"{level} CLs limit", result.upper_limit.allowed or ((0.0, limit),), "upper")]
    if given is not None:
        upper.append(Span("given no discovery", ((0.0, given),), "upper", conditional=True))
    both = [Span(f"{percent(found.cl)} interval", found.unconditional.pieces)]
    if found.conditional is not None:
        both.append(Span("given the discovery", found.conditional.pieces, conditional=True))
    spans = both + upper if result.discovery and result.discovery.claimed else upper + both
    ax = draw_spans(ax, spans, result.fit.mu_hat, style.estimate_symbol(result.model))
    return style.label(ax, style.mu_label(result.model), title="Unconditional and conditional results")
