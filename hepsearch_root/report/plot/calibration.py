"""Figures of repeated experiments: the confidence belt, p0 against p1, the size of a test, and coverage."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepsearch_root.frequentist.settings import check_choice
from hepsearch_root.procedures.bayes.results import BayesLimitResult
from hepsearch_root.procedures.calibration.results import Belt, Calibration, Coverage, PValueCurve
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.words.constructions import ORDERINGS
from hepsearch_root.report.words.phrases import interval, number, percent

_SUBSETS = {"overall": "overall", "given_discovery": "given a discovery", "given_no_discovery": "given no discovery"}


@figure_of_result
def belt(result: Belt, ax: Axes | None = None) -> Figure:
    """The accepted values of the observable at each mu, and the set of mu that the observation gives.

    Examples
    --------
    >>> result = hs.belt(n=7, b=1.2, ordering="central", mu=[1, 5, 9])
    >>> figure = hs.plot.belt(result)
    """
    lower, upper = (np.array(style.part(result, side)) for side in ("lower", "upper"))
    ax = style.axes(ax)
    half = 0.5 if result.observable == "count" else 0.0
    right = 1.05 * np.nanmax([*style.numbers([*lower, *upper, result.observed]), 1e-9]) + half
    ends = lower - half, np.minimum(upper + half, right)
    band = ax.fill_betweenx(result.mu, *ends, step="mid" if half else None, color=style.OUTER_BAND, linewidth=0)
    entries: style.Entries = [(band, "accepted")]
    if result.observed is not None and result.interval is not None:
        entries.append((ax.axvline(result.observed, color="black", linestyle="--", linewidth=1), "observed"))
        pieces = np.minimum(np.reshape(result.interval.pieces, (-1, 2)), max(result.mu)).T
        bar = ax.vlines([result.observed] * pieces.shape[1], *pieces, color=style.RED, linewidth=3, zorder=3)
        entries.append((bar, f"{style.symbol(result.model)}: {interval(result.interval)}"))
    ax.set_xlim(min(-half, lower.min()), right)
    ax.set_ylim(0, max(result.mu) or 1.0)
    if half:
        style.name_columns(ax, None)
    style.legend(ax, entries, loc="lower right", frameon=True, framealpha=1)
    given = f", given {result.given}" if result.given else ""
    x = "Events observed" if half else style.with_unit(f"Best fit of {style.symbol(result.model)}", result.model)
    title = f"{percent(result.cl)} CL belt, {ORDERINGS[result.ordering].split()[0]} ordering{given}"
    return style.label(ax, x, style.mu_label(result.model), title)


@figure_of_result
def p0_p1(result: Any, ax: Axes | None = None) -> Figure:
    """The p-value of a signal against that of the background, over all values of the statistic.

    Examples
    --------
    >>> result = hs.power(n=7, b=1.2, alternative=5)
    >>> figure = hs.plot.p0_p1(result)
    """
    curve: PValueCurve = style.part(result, "p0_p1")
    ax = style.axes(ax)
    entries = [(ax.loglog(curve.p0, curve.p1, ".-", color="black", markersize=3)[0], "possible outcomes")]
    entries.append((ax.axvline(result.alpha, color=style.RED, linewidth=1), r"discovery: $p_0 \leq \alpha$"))
    entries.append(
        (ax.axhline(1 - result.cl, color=style.BLUE, linewidth=1), rf"exclusion: $p_1 \leq$ {1 - result.cl:g}")
    )
    if curve.observed_p0 and curve.observed_p1:
        entries.append((ax.plot(curve.observed_p0, curve.observed_p1, "o", color=style.AMBER)[0], "observed"))
    style.legend(ax, entries, loc="lower left", frameon=True, framealpha=1)
    names = r"$p_0$, of the background", r"$p_1$, of the signal"
    title = f"Separation of {style.symbol(result.model)} = {number(curve.mu)} from the background"
    return style.label(ax, *names, title)


@figure_of_result
def size(result: Calibration, ax: Axes | None = None) -> Figure:
    """The rate of false rejections over the level of the test. Above 1, the p-value is liberal.

    Examples
    --------
    >>> result = hs.calibrate(n=7, b=1.2, method="asymptotic")
    >>> figure = hs.plot.size(result)
    """
    sizes = np.array(style.part(result, "size"))
    alpha = np.array(style.part(result, "alpha"))
    ax = style.axes(ax)
    errors = result.size_errors and np.array(result.size_errors) / alpha
    points = ax.errorbar(alpha, sizes / alpha, errors, fmt="o-", color="black", markersize=4, linewidth=1)
    top = 1.3 * max(1.0, (sizes / alpha + (0 if errors is None else errors)).max())
    entries = [(points, result.name), (ax.axhspan(1, top, color=style.RED, alpha=0.12, linewidth=0), "liberal")]
    ax.set_xscale("log")
    ax.set_ylim(0, top)
    style.legend(ax, entries, ncols=2)
    names = r"Level $\alpha$", r"$P(p \leq \alpha\,|\,\mathrm{background})\;/\;\alpha$"
    return style.label(ax, *names, f"Calibration of the p-value: {result.verdict}")


@figure_of_result
def coverage(result: Coverage | BayesLimitResult, ax: Axes | None = None, *, subset: str = "overall") -> Figure:
    """Coverage against the true signal. `subset` is "overall", "given_discovery" or "given_no_discovery".

    Examples
    --------
    >>> result = hs.coverage(n=7, b=1.2, method="central", mu=[1, 5])
    >>> figure = hs.plot.coverage(result)
    """
    if isinstance(result, BayesLimitResult):
        return _limit_coverage(result, ax)
    style.part(result, "claimed")
    check_choice("subset", subset, tuple(_SUBSETS))
    ax = style.axes(ax)
    entries = []
    for (name, curve), colour in zip(result.curves.items(), (style.BLUE, style.AMBER), strict=False):
        values = style.numbers(getattr(curve, subset))
        errors = getattr(curve, f"{subset}_errors")
        entries.append((ax.plot(result.mu, values, ".-" if len(values) < 30 else "-", color=colour)[0], name))
        if errors:
            widths = style.numbers(errors)
            ax.fill_between(result.mu, values - widths, values + widths, color=colour, alpha=0.25, linewidth=0)
    stated = result.claimed if subset == "overall" else [getattr(result, f"cl_{subset}")] * len(result.mu)
    entries.append((ax.plot(result.mu, stated, "--", color="black", linewidth=1)[0], "level stated"))
    return _coverage_frame(ax, entries, result.model, f"Coverage, {_SUBSETS[subset]}")


def _limit_coverage(result: BayesLimitResult, ax: Axes | None) -> Figure:
    mean = style.part(result, "averaged", "the counts are too large")
    ax = style.axes(ax)
    entries = [
        (ax.plot(each.s, each.coverage, color=colour, linewidth=1)[0], f"b = {each.b:.3g}")
        for each, colour in zip(result.pointwise, style.BACKGROUNDS, strict=False)
    ]
    entries.insert(0, (ax.plot(mean.s, mean.coverage, color="black")[0], "averaged over b"))
    entries.append((ax.axhline(result.cl, color="black", linestyle="--", linewidth=1), "level stated"))
    return _coverage_frame(ax, entries, result.model, f"Coverage of the upper limit (prior: {result.prior})")


def _coverage_frame(ax: Axes, entries: style.Entries, model: ModelSummary, title: str) -> Figure:
    bottom = min(ax.dataLim.y0, 0.95)
    depth = 1 - bottom
    ax.set_ylim(bottom - 0.05 * depth, 1 + 0.08 * depth * (1 + -(-len(entries) // 3)))
    ax.set_yticks([tick for tick in ax.get_yticks() if ax.get_ylim()[0] <= tick <= 1 + 1e-9])
    ax.margins(x=0)
    style.legend(ax, entries, ncols=3, loc="upper center")
    return style.label(ax, "True " + style.mu_label(model).replace("Signal", "signal", 1), "Coverage", title)
