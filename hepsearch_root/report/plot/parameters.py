"""Figures of the fit: the profile likelihood, pulls, impacts, the split of the error, and correlations."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import Correlations, Impact, Impacts, ProfileCurve, Pull
from hepsearch_root.report.listings.fit import breakdown
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.words.phrases import measurement, number

NO_COVARIANCE = "its Hessian is singular"
NOTABLE = 0.2
"""Among many parameters, one of a single bin is shown only if it is pulled or narrowed by more than this."""
PULL = r"$(\hat\theta - \theta_0)\,/\,\Delta\theta$"


@figure_of_result
def profile(result: Any, ax: Axes | None = None) -> Figure:
    """The profile likelihood ratio against mu.

    Examples
    --------
    >>> result = hs.fit(n=7, b=1.2, b_error=0.3)
    >>> figure = hs.plot.profile(result)
    """
    curve: ProfileCurve = style.part(result, "diagnostics.profile")
    ax = style.axes(ax)
    ax.plot(curve.mu, curve.t, color="black", linestyle="--" if curve.expected else "-")
    ax.set_xlim(curve.mu[0], curve.mu[-1])
    ax.set_ylim(0, min(1.08 * max((t for t in curve.t if np.isfinite(t)), default=1.0), 50) or 1.0)
    for z in range(1, int(ax.get_ylim()[1] ** 0.5) + 1):
        style.sigma_line(ax, z * z, z)
    title = "Profile likelihood, expected without a signal" if curve.expected else "Profile likelihood"
    return style.label(ax, style.mu_label(result.model), r"$-2\,\ln\lambda$", title)


@figure_of_result
def pulls(result: Any, ax: Axes | None = None, *, most: int = 30) -> Figure:
    """Pulls and constraints. Of more than `most` parameters, those that the fit moves or narrows the most.

    Examples
    --------
    >>> result = hs.fit(n=7, b=1.2, b_error=0.3)
    >>> figure = hs.plot.pulls(result)
    """
    every: list[Pull] = style.part(result, "diagnostics.pulls")
    ranked = sorted(every, key=lambda x: -_effect(x) / (1 + x.per_bin))
    shown = ([x for x in ranked if not x.per_bin or _effect(x) > NOTABLE] or ranked) if len(every) > most else ranked
    shown = sorted(shown[:most], key=lambda x: (x.per_bin, re.sub(r"\d+", lambda n: n[0].zfill(8), x.name)))
    ax = style.rows(ax, [each.name for each in shown], pitch=0.2)
    ax.axvspan(-2, 2, color=style.OUTER_BAND, linewidth=0)
    ax.axvspan(-1, 1, color=style.INNER_BAND, linewidth=0)
    ax.axvline(0, color="black", linewidth=0.7, linestyle=":")
    values, errors = np.array([(x.pull, x.constraint or 0.0) for x in shown]).reshape(-1, 2).T
    ax.errorbar(values, range(len(shown)), xerr=errors, fmt="o", color="black", markersize=4, linewidth=1.2)
    reach = max(2.5, 1.05 * (np.abs(values) + errors).max(initial=0))
    ax.set_xlim(-reach, reach)
    title = "Pulls (blinded)" if result.model.blinded else "Pulls"
    title += _of(len(shown), len(every), "most affected")
    return style.label(ax, PULL, title=title)


@figure_of_result
def impacts(result: Any, ax: Axes | None = None, *, most: int = 20) -> Figure:
    """The ranking: the `most` parameters with the largest impact on mu, as bars, with their pulls drawn over them.

    Examples
    --------
    >>> result = hs.fit(n=7, b=1.2, b_error=0.3)
    >>> figure = hs.plot.impacts(result, most=10)
    """
    found: Impacts = style.part(result, "diagnostics.impacts", NO_COVARIANCE)
    shown = found.ranking[:most]
    ax = style.rows(ax, [each.name for each in shown], spare=2.6, pitch=0.28, margins=1.6)
    over = ax.twiny()
    entries = _draw_impacts(ax, shown) + _draw_pulls(over, shown, result)
    ax.xaxis.set(ticks_position="top", label_position="top")
    over.xaxis.set(ticks_position="bottom", label_position="bottom")
    over.tick_params(which="both", direction="in")
    over.set_xlabel(PULL, loc="right")
    style.legend(over, entries, ncols=3, loc="upper center")
    source = "refits" if any(each.refitted for each in shown) else "covariance"
    title = f"Impacts by {source}" + _of(len(shown), len(found.ranking), "largest")
    return style.label(ax, _axis(f"Shift of {style.estimate_symbol(result.model)}", result, found), title=title)


def _draw_impacts(ax: Axes, shown: list[Impact]) -> style.Entries:
    """Each side has half of a row, so that neither hides the other if both shift the same way."""
    entries: style.Entries = []
    for side, sign, offset, colour in ("up", "+", -0.2, style.OUTER_BAND), ("down", "-", 0.2, style.INNER_BAND):
        after = np.array([getattr(each, side) for each in shown], dtype=float)
        before = np.array([getattr(each, f"pre_fit_{side}") for each in shown], dtype=float)
        edge = style.BLUE if side == "up" else style.AMBER
        places = np.arange(len(shown), dtype=np.float64) + offset
        _draw_bars(ax, places, after, facecolor=colour, edgecolor="none")
        _draw_bars(ax, places, before, facecolor="none", edgecolor=edge)
        entries.append((Patch(color=colour), rf"$\hat\theta {sign} \Delta\hat\theta$"))
        entries.append((Patch(fill=False, edgecolor=edge), rf"$\hat\theta {sign} \Delta\theta$ (pre-fit)"))
    after_fit = np.nanmax([0.0, *(each.size for each in shown)])
    before_fit = np.nanmax([0.0, *(abs(x or 0.0) for each in shown for x in (each.pre_fit_up, each.pre_fit_down))])
    reach = 1.08 * min(max(after_fit, before_fit), 4 * after_fit) or 1.0  # pre-fit bars may run off the scale
    ax.set_xlim(-reach, reach)
    ax.xaxis.set_major_locator(MaxNLocator(5, symmetric=True))
    return entries


def _draw_bars(ax: Axes, places: Array, lengths: Array, **look: Any) -> None:
    """Bars from 0, as one collection, which is drawn several times faster than a patch for each."""
    known = np.isfinite(lengths)
    pairs = zip(lengths[known], places[known], strict=True)
    corners = [[(0, y - 0.19), (x, y - 0.19), (x, y + 0.19), (0, y + 0.19)] for x, y in pairs]
    ax.add_collection(PolyCollection(corners, **look), autolim=False)


def _draw_pulls(ax: Axes, shown: list[Impact], result: Any) -> style.Entries:
    """A free parameter has no pull. Its fitted value is written in its row."""
    by_name = {pull.name: pull for pull in result.diagnostics.pulls}
    rows = [row for row, each in enumerate(shown) if each.name in by_name]
    values = np.array([by_name[shown[row].name].pull for row in rows])
    errors = np.array([by_name[shown[row].name].constraint or 0.0 for row in rows])
    reach = max(2.2, 1.05 * (np.abs(values) + errors).max(initial=0))
    ax.vlines([-1, 1], -0.6, len(shown), color="0.3", linewidth=0.7, linestyles="--")
    ax.vlines(0, -0.6, len(shown), color="0.3", linewidth=0.7)
    points = ax.errorbar(values, rows, xerr=errors, fmt="o", color="black", markersize=4, linewidth=1.2)
    ax.set_xlim(-reach, reach)
    for row, each in enumerate(shown):
        fitted = result.fit.parameters[each.name]
        if each.name not in by_name and fitted.error:
            words = measurement(fitted.value, fitted.error, fitted.error).replace("+-", "\N{PLUS-MINUS SIGN}")
            ax.text(0.98 * reach, row, f"free: {words}", ha="right", va="center", fontsize="x-small")
    return [(points, "pull")] if rows else []


@figure_of_result
def uncertainties(result: Any, ax: Axes | None = None) -> Figure:
    """The error of mu, by source.

    Examples
    --------
    >>> result = hs.fit(n=7, b=1.2, b_error=0.3)
    >>> figure = hs.plot.uncertainties(result)
    """
    found: Impacts = style.part(result, "diagnostics.impacts", NO_COVARIANCE)
    names, sizes = zip(*breakdown(found, result.model.poi).rows, strict=True)
    ax = style.rows(ax, [str(name) for name in names], pitch=0.35)
    colours = [style.GREY, style.BLUE, style.BLUE, *[style.AMBER] * len(found.groups)]
    ax.bar_label(
        ax.barh(range(len(names)), np.array(sizes), 0.7, color=colours), fmt=lambda size: number(size, 2), padding=3
    )
    ax.set_xlim(0, 1.18 * found.error)
    return style.label(
        ax, _axis(f"Uncertainty of {style.symbol(result.model)}", result, found), title="Sources of uncertainty"
    )


@figure_of_result
def correlations(result: Any, ax: Axes | None = None, *, most: int = 14) -> Figure:
    """The correlations among mu and the parameters most strongly correlated with any other, `most` in all.

    Examples
    --------
    >>> result = hs.fit(n=7, b=1.2, b_error=0.3)
    >>> figure = hs.plot.correlations(result)
    """
    found: Correlations = style.part(result, "diagnostics.correlations", NO_COVARIANCE)
    matrix = np.array(found.matrix).reshape(len(found.names), len(found.names))
    strength = np.abs(matrix - np.eye(len(matrix))).max(axis=0, initial=0)
    strength += [name == result.model.poi for name in found.names]
    kept = np.sort(np.argsort(-strength, kind="stable")[:most])
    names = [style.name_text(found.names[i], 26) for i in kept]
    matrix = matrix[np.ix_(kept, kept)]
    ax = style.axes(ax, min(2.5 + 0.3 * len(names), 5.6), fitted=True)
    mesh = ax.pcolormesh(*[np.arange(len(names))] * 2, matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    size = "x-small" if len(names) > 8 else "medium"
    for (row, column), value in np.ndenumerate(matrix):
        if row != column and abs(value) >= 0.05:
            colour = "white" if abs(value) > 0.6 else "black"
            ax.text(column, row, f"{100 * value:.0f}", ha="center", va="center", fontsize=size, color=colour)
    ax.set_xticks(range(len(names)), names, fontsize="small", rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(which="both", length=0)
    ax.figure.colorbar(mesh, ax=ax, label="Correlation [%]", format=lambda x, _: f"{100 * x:.0f}", pad=0.02)
    return style.label(ax, title="Strongest correlations" if len(kept) < len(found.names) else "Correlations")


def _effect(pull: Pull) -> float:
    return abs(pull.pull) + abs(1 - (pull.constraint or 1))


def _of(shown: int, every: int, which: str) -> str:
    return f": the {shown} {which} of {every:,}" if shown < every else ""


def _axis(name: str, result: Any, found: Impacts) -> str:
    title = style.with_unit(name, result.model)
    if found.dataset == "Asimov":
        title += f", in Asimov data with {style.symbol(result.model)} = {found.mu:.3g}"
    return title
